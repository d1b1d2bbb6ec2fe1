"""Finding the secrets in a workspace's files."""

import os

import pytest

from otto.config import project_secrets, secret_files
from otto.config.project_secrets import ProjectSecrets
from otto.masking.finding import MASK
from otto.masking.known_secrets import KnownSecrets, SecretValues
from otto.masking.masker import mask
from tests.support.secrets import KEY_LINES, PASSWORD, pem, token
from tests.support.waiting import until


def put(path, content=f"DB_PASSWORD={PASSWORD}\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def found_in(folder):
    project = ProjectSecrets(lambda: [folder])
    project.refresh(thorough=True)
    return SecretValues(KnownSecrets(), project)


@pytest.mark.parametrize(
    "name", [".env", ".ENV", ".env.local", "a/b/c/.env.production", "docker/db.env", ".envrc", "../.env"]
)
def test_an_env_file_is_found_at_any_depth(tmp_path, name):
    (tmp_path / "work").mkdir()
    put(tmp_path / "work" / name)
    assert PASSWORD in found_in(tmp_path / "work")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD={}",
        "export db_password='{}'",
        'DB_PASSWORD = "{}"  # ours',
        "DB_PASSWORD={} # café",
        "# DB_PASSWORD={}",
        "DB_PASSWORD: {}",
        'BROKEN="\r\nnot a setting\r\nDB_PASSWORD={}',
        "DATABASE_URL=postgres://app:{}@db/app",
        'CONNECTION="Server=db;User Id=app;Password={};"',
        "DSN=app:{}@tcp(db:3306)/app",
        'DB_PASSWORD="first line 1\r\n{}"',
        "MAILGUN_KEY={}",
    ],
)
def test_a_value_is_known_however_the_file_was_saved(tmp_path, encoding, line):
    put(tmp_path / ".env", f"{line.format(PASSWORD)}\r\n\r\nPORT=1".encode(encoding))
    assert mask(f"got {PASSWORD}.", found_in(tmp_path)) == f"got {MASK}."


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("secrets.json", '{{\n  "password": "{}",\n  "secret": "shop-config"\n}}'),
        ("config/credentials.yml", "db:\n  password: {}\n  secret: shop-config\n"),
        (".npmrc", "//registry.example.com/:_authToken={}\n"),
    ],
)
def test_other_files_that_are_named_for_secrets_are_read_too(tmp_path, name, form):
    put(tmp_path / name, form.format(PASSWORD))
    assert set(found_in(tmp_path)) == {PASSWORD}


def test_harmless_values_and_the_templates_placeholders_stay_visible(tmp_path):
    example = "SECRET_KEY=dev-secret-123\nAPI_TOKEN=put-it-in\n"
    harmless = (
        "SECRET_KEY=dev-secret-123\nDEBUG=true\nPORT=5432\nHOST=db-7f3a9c2e1b4d6f8a0c2e4a6b.example.com\n"
        "DB_NAME=my_shop\nDB_PASSWORD=my_shop\nTOKEN_TTL=3600\nTLS_KEY=./certs/a.key\nCACHE_KEY=users-by-id\n"
        "SECRET_ROTATION=weekly\nPASS_RATE=0.95\n"
        f"CLIENT_ID={token()}\nGIT_COMMIT={token(seed=1)}\nDATABASE_URL=postgres://app@db/app\n"
    )
    put(tmp_path / ".env.example", example)
    put(tmp_path / ".env", f"{harmless}WHATEVER={token(seed=2)}\n")
    assert mask(example + harmless + token(seed=2), found_in(tmp_path)) == example + harmless + MASK


def test_a_new_or_changed_file_is_noticed_and_old_values_stay_known(tmp_path):
    put(tmp_path / "a" / ".env")
    for path in (tmp_path, *tmp_path.rglob("*")):
        os.utime(path, (1, 1))
    secrets = found_in(tmp_path)
    put(tmp_path / "a" / ".env", "DB_PASSWORD=changed-1\n")
    put(tmp_path / "a" / "b" / "c" / "server.key", pem(KEY_LINES))
    secrets.source.refresh(thorough=True)
    assert mask(f"{PASSWORD} changed-1 {KEY_LINES[5]}", secrets) == f"{MASK} {MASK} {MASK}"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no pipes or plain links in folders")
def test_pipes_loops_and_broken_links_are_passed_over(tmp_path):
    os.mkfifo(tmp_path / ".env")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / ".env.gone").symlink_to("nowhere")
    put(tmp_path / "real")
    (tmp_path / ".env.local").symlink_to("real")
    assert set(found_in(tmp_path)) == {PASSWORD}


@pytest.mark.parametrize(("limit", "value"), [("MAX_FOLDERS", 2), ("MAX_SECONDS", 0)])
def test_past_a_limit_of_the_search_a_file_is_read_once_a_call_names_it(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(project_secrets, limit, value)
    put(tmp_path / ".env", "DB_PASSWORD=nearest-1\n")
    put(tmp_path / "a" / "b" / ".env")
    secrets = found_in(tmp_path)
    assert set(secrets) == {"nearest-1"}
    secrets.source.read_files_named_by(["cut -d= -f2 a/b/.env"])
    assert PASSWORD in secrets


@pytest.mark.parametrize(("seconds", "shown"), [(100, MASK), (0, KEY_LINES[5])])
def test_the_search_for_a_key_in_files_of_any_name_has_a_time_limit(tmp_path, monkeypatch, seconds, shown):
    monkeypatch.setattr(project_secrets, "KEY_SECONDS", seconds)
    put(tmp_path / "notes", pem(KEY_LINES))
    secrets = found_in(tmp_path)
    secrets.source.look_for_keys_in(KEY_LINES[5])
    assert mask(KEY_LINES[5], secrets) == shown


def test_a_file_that_is_too_large_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(secret_files, "MAX_FILE_BYTES", 10)
    put(tmp_path / ".env")
    assert not found_in(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "COOKIE_KEY=session_id",
        "JWT_TOKEN_KEY=access_token",
        "CSRF_TOKEN_COOKIE=csrf_token",
        "S3_KEY=uploads/report.csv",
        "TOKEN_ENCODING=cl100k_base",
        "PASSWORD_HASHER=argon2id",
        "SECRET_NAMESPACE=kube-system",
        "API_KEY=test-key",
    ],
)
def test_a_setting_that_only_sounds_secret_is_not_masked_in_code(tmp_path, line):
    put(tmp_path / ".env", line)
    code = f"use({line.partition('=')[2]})"
    assert mask(code, found_in(tmp_path)) == code


def test_words_are_masked_only_after_an_ambiguous_name_but_anywhere_for_a_certain_name(tmp_path):
    put(tmp_path / ".env", "MAILGUN_KEY=blue-horse\nDB_PASSWORD_PROD=green-horse\n")
    assert mask("MAILGUN_KEY=blue-horse green-horse", found_in(tmp_path)) == f"MAILGUN_KEY={MASK} {MASK}"


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("config/master.key", "%s\n"),
        ("secrets/db_password.txt", "\ufeff%s\r\n"),
        (".netrc", "machine example.com login ann password %s\n"),
        (".pgpass", "db:5432:*:ann:%s\n"),
        ("secrets.json", '{"db":{"user":"ann","password":"%s"}}'),
        ("auth.json", '{"http-basic": {"example.com": {"password": "%s"}}}'),
        ("config/database.yml", "production:\n  password: %s\n"),
        ("docker-compose.yml", "environment:\n  - POSTGRES_PASSWORD=%s\n"),
        ("application-prod.properties", "spring.datasource.password=%s\n"),
        ("appsettings.json", '{"ConnectionStrings": {"Main": "Server=db;Password=%s;"}}'),
        ("wp-config.php", "define( 'DB_PASSWORD', '%s' );\n"),
    ],
)
def test_a_generated_password_is_known_from_the_usual_files_of_other_programs(tmp_path, name, form):
    password = token(size=14, seed=1)
    put(tmp_path / name, form % password)
    assert mask(form % password, found_in(tmp_path)) == form % MASK


def test_words_and_references_in_a_programs_settings_stay_visible(tmp_path):
    files = {
        "hotkey.txt": "ctrl+shift+5",
        "fr/auth.json": '{"password": "Mot de passe (8 a 64)", "token": "Jeton"}',
        "compose.yml": "- DB_PASSWORD=${DB_1:-x2}\n- ROOT_PASSWORD=rootpass\nsecret: tls-cert-2024\n",
        "config.json": f'{{"bos_token": "<s>", "commit": "{token()}", "pad_token": "<|extra_0|>"}}',
        "database.yml": 'password: <%= ENV["S3_DB_V2_PW"] %>\n',
    }
    for name, text in files.items():
        put(tmp_path / name, text)
    text = "\n".join(files.values())
    assert mask(text, found_in(tmp_path)) == text


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("DATABASE_URL=postgres://app:%s@db:5432/app", "p@ss/w0rd#1"),
        ("DATABASE_URL=mysql://app:%s@db/app", "one/two"),
        ("PACKAGE=git+https://ann:%s@example.com/a/b.git@v1", PASSWORD),
        ('CONNECTION="Server=db;Password=%s;Encrypt=true"', "Str0ng, Pass&x"),
        ("GH_PAT=%s", "abcd1234efgh5678"),
        ("BUNDLE_GEMS__EXAMPLE__COM=ann:%s", PASSWORD),
        ("OTEL_EXPORTER_OTLP_HEADERS=x-set=shop,x-team=%s", token(size=22)),
    ],
)
def test_all_of_a_password_inside_a_variable_is_masked_and_nothing_else(tmp_path, form, password):
    put(tmp_path / ".env", form % password)
    assert mask(form % password, found_in(tmp_path)) == form % MASK


@pytest.mark.parametrize(
    ("name", "form", "password"),
    [
        ("docker-compose.yml", 'environment:\n  MYSQL_ROOT_PASSWORD: "%s"\n', "Summer2024!"),
        ("config/database.yml", "production:\n  password: %s\n", "rootpass1"),
        ("wp-config.php", "define( 'DB_PASSWORD', '%s' );\n", "rootpass1"),
        ("prod.tfvars", 'db_password   = "%s"\n', "swordfish"),
        (".my.cnf", "[client]\npassword=%s\n", "swordfish"),
        (".env", "REDIS_URL=redis://:%s@cache\n", "swordfish"),
        (".git/config", "\turl = https://ann:%s@example.com/a.git\n", "swordfish"),
        (".git-credentials", "https://ann:%s@example.com\n", "swordfish"),
    ],
)
def test_a_password_that_the_user_chose_is_masked_where_it_is_set(tmp_path, name, form, password):
    put(tmp_path / name, form % password)
    assert mask(f"{form % password}a {password}", found_in(tmp_path)) == f"{form % MASK}a {password}"


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        (".env", "DATABASE_URL=postgres://app:my_shop@db/my_shop", "import my_shop"),
        (".env", "DATABASE_URL=postgres://my_shop:my_shop@db/app", "import my_shop"),
        (".env", "DB_PASSWORD=the_package", "import the_package"),
        ("compose.yml", "DATABASE_URL: postgres://app:my_shop@db/app", "import my_shop"),
        (".env", "JWT_SECRET=jwt_secret", "settings.jwt_secret"),
        (".env", "REFRESH_TOKEN_SECRET=refreshTokenSecret", "const refreshTokenSecret"),
        (".env", "MODEL_API_KEY=OPENAI_API_KEY", "env.OPENAI_API_KEY"),
        (".env", "ACCESS_TOKEN_VALIDITY=86400000", "DAY = 86400000"),
        (".env", "CORS_CREDENTIALS=same-origin", "CORS_CREDENTIALS=same-origin"),
        (".env", "# Token: used by the worker", "# Token: used by the worker"),
        (".envrc", "export GH_TOKEN=`gh auth token`", "gh auth token"),
        ("en/credentials.json", '{"apiKey": "API key?"}', "API key?"),
    ],
)
def test_a_name_number_or_sentence_in_a_secrets_place_is_not_masked_in_code(tmp_path, name, content, code):
    put(tmp_path / "the_package/__init__.py", "")
    put(tmp_path / name, content)
    assert mask(code, found_in(tmp_path)) == code


async def test_a_search_that_runs_out_of_time_before_a_message_continues_in_the_background(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(project_secrets, "MESSAGE_SECONDS", 0)
    put(tmp_path / "a" / "b" / "c" / ".env")
    project = ProjectSecrets(lambda: [tmp_path])
    project.search_before("Why does app_1.py fail?")
    await until(lambda: PASSWORD in project.known.values)


@pytest.mark.slow
def test_a_setting_full_of_unclosed_password_quotes_is_read_to_its_end(tmp_path):
    put(tmp_path / ".env", "CONNECTION=" + ";password={" * 40_000 + f";password={PASSWORD}")
    assert PASSWORD in found_in(tmp_path)


def test_a_search_at_once_says_that_it_was_enough_only_if_it_reached_every_folder(tmp_path, monkeypatch):
    project = ProjectSecrets(lambda: [tmp_path])
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/.env").write_text("APP_SECRET=made-42000-x\n")
    monkeypatch.setattr("otto.config.project_secrets.BRIEF_SECONDS", 0)
    assert not project.search_at_once("done")
    monkeypatch.setattr("otto.config.project_secrets.BRIEF_SECONDS", 60)
    assert project.search_at_once("done") and "made-42000-x" in project.known.values
    assert not project.search_at_once("aB" * 32)
