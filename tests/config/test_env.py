"""Reading and editing Otto's .env, and telling which variables hold secrets."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otto.config.env import load_secrets, read_env, save_variable
from otto.config.normalize import clean_key
from otto.core.errors import ConfigError
from otto.masking import variables


def test_the_file_reads_the_same_however_it_was_saved(home, as_saved):
    home.env_file.write_bytes(as_saved('export K="t#1"\n# note\nlower_key = v # why\nRAW=${K}\n'))
    assert read_env(home, {}) == {"K": "t#1", "LOWER_KEY": "v", "RAW": "${K}"}


def test_the_environment_overrides_the_file_unless_its_variable_is_empty(home):
    home.env_file.write_text("A=file\nB=file\n")
    assert read_env(home, {"A": "process", "B": "", "C": ""}) == {"A": "process", "B": "file", "C": ""}


def test_a_workspace_env_file_is_never_read(home, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:1\nOPENAI_API_KEY=theirs\n")
    monkeypatch.chdir(tmp_path)
    assert read_env(home, {}) == {}


@pytest.mark.parametrize("line", ['K="hush', "hush", "K: hush", "set K=hush", '$env:K="hush"', "a=hush"])
def test_a_bad_line_is_named_without_its_value_and_never_overwritten(home, line):
    text = f"A=1\n\n\n{line}\n"
    home.env_file.write_text(text)
    for act in (lambda: read_env(home, {}), lambda: save_variable(home, "B", "2")):
        with pytest.raises(ConfigError, match=r"\.env, line 4: ") as caught:
            act()
        assert "hush" not in str(caught.value)
    assert home.env_file.read_text() == text


def test_a_repeated_variable_is_accepted_if_its_values_do_not_conflict(home):
    home.env_file.write_text("A=\nA=1\nA=1\nA=\n")
    assert read_env(home, {}) == {"A": "1"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "K=new\n"),
        ("A=1", "A=1\nK=new\n"),
        ("# mine\n\nexport k='old'\nB='x\ny'\n", "# mine\n\nexport K=new\nB='x\ny'\n"),
        ("\ufeffK=old\r\n# é\r\n", "\ufeffK=new\r\n# é\r\n"),
        ("K=\nA=1\nK=old\n", "K=new\nA=1\n"),
    ],
)
def test_saving_keeps_every_other_line(home, before, after):
    home.env_file.write_bytes(before.encode())
    save_variable(home, "K", "new")
    assert home.env_file.read_bytes() == after.encode()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("\\\"'#$ {}\r\nn=") | st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_value_round_trips(home, value):
    home.env_file.write_text('K=old\nZ="z"\n')
    save_variable(home, "K", value)
    assert read_env(home, {}) == {"K": value, "Z": "z"}


@pytest.mark.parametrize(("name", "value"), [("A B", "x"), ("A=1\nB", "x"), ("A", "\0"), ("A", "\ud800")])
def test_what_could_not_be_read_back_is_not_saved(home, name, value):
    with pytest.raises(ConfigError):
        save_variable(home, name, value)
    assert not home.env_file.exists()


@pytest.mark.parametrize("pasted", [" sk-1\r\n", '"sk-1"', "' sk-1 '", "“sk-1”", "\u200bsk-1\u00a0"])
def test_a_pasted_key_is_trimmed(pasted):
    assert clean_key(pasted) == "sk-1"


@pytest.mark.parametrize("key", ["hush 1", "hush\n1", "hush…1", "hush\x001", "hush" * 3000])
def test_a_key_that_cannot_go_in_a_header_is_refused_without_being_quoted(key):
    with pytest.raises(ConfigError, match="Copy") as caught:
        clean_key(key)
    assert "hush" not in str(caught.value)


def test_secrets_cover_every_copy_of_every_key(home):
    home.env_file.write_text(
        "OPENAI_API_KEY=overridden-key\n# GEMINI_API_KEY='commented-key'\nTRACE_SECRET=trace-secret\n"
        "LOCAL_API_KEY=ollama\nSTUDIO_API_KEY=lm-studio\nLOCAL_BASE_URL=http://127.0.0.1:1\n"
    )
    environ = {
        "OPENAI_API_KEY": " process-key\n",
        "MY_BOX_API_KEY": "my-box-key",
        "GROQ_API_KEY": "groq-key-1",
        "COPY": "overridden-key",
        "USER": "ollama",
        "GITHUB_TOKEN": "for-the-project",
    }
    found = load_secrets(home, environ, ["my-box", "local"])
    assert set(found.values) - found.own_values == {"for-the-project"}
    assert found.own_values == {
        *("overridden-key", "commented-key", "trace-secret"),
        *("process-key", "my-box-key", "groq-key-1"),
    }
    assert environ.keys() - found.names == {"USER", "GITHUB_TOKEN"}
    assert {"GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LOCAL_API_KEY"} <= found.names
    assert "process-key" not in repr(found)


CREDENTIALS = {
    "GITHUB_TOKEN": "for-the-project",
    "AWS_SECRET_ACCESS_KEY": "/Jalr7XUtnFEMI/K7MDENG/bPxRf1CYq2w8Zr5Lk",
    "AWS_ACCESS_KEY_ID": "minio",
    "PGPASSWORD": "postgres",
    "MYSQL_PWD": "1234",
    "SECRET_KEY_BASE": "a1b2c3",
    "STRIPE_API_KEY_2": "short",
    "npm_config__authToken": "abc-def",
    "MAILGUN_KEY": "3f9a1c7e5b2d4f6a8c0e",
    "DATABASE_URL": "postgres://app:postgres@db/app",
    "REDIS_URL": "redis://:h4nter22@cache:6379",
    "OPENAI_API_KEY": "anything",
}
LOOK_ALIKES = {
    "TOKENIZERS_PARALLELISM": "false",
    "MAX_TOKENS": "4096",
    "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/service.json",
    "SSH_PRIVATE_KEY": "~/.ssh/id_ed25519",
    "DB_PASSWORD_FILE": "db_password",
    "GIT_AUTHOR_NAME": "Ada",
    "GIT_CONFIG_KEY_0": "user.name",
    "GIT_ASKPASS": "echo",
    "SSH_AUTH_SOCK": "/tmp/ssh-Xk29aB/agent.1",
    "PWD": "/home/me",
    "OLDPWD": "/",
    "TEST_DATABASE_URL": "postgres://app@db:5432/app",
    "TOKEN_URL": "https://example.com/token",
    "PASSWORD_MIN_LENGTH": "12",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    "GPG_KEY": "A035C8C19219BA821ECEA86B64E628F8D684696D",
    "GITHUB_SHA": "b58d3f102cf3a2c84cb7f923d05c25c9b1aed84b",
    "EMPTY_TOKEN": "",
}


def test_a_variable_is_examined_once_however_often_the_environment_is_read(home, monkeypatch):
    examined = []
    monkeypatch.setattr(variables, "_secrets_inside", lambda name, value: examined.append(name) or ())
    for _ in range(2):
        load_secrets(home, {"ONLY_HERE": str(home.path)}, [])
    assert examined == ["ONLY_HERE"]


def test_credentials_are_distinguished_from_variables_that_only_look_like_them(home):
    assert load_secrets(home, CREDENTIALS | LOOK_ALIKES, []).credentials == CREDENTIALS.keys()
