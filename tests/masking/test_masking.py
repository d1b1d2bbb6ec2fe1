"""Which text is masked as a secret, and which is left alone."""

import base64
import json
import random
import re
import string
import uuid
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import pytest

from otto import masking
from otto.masking.finding import MASK
from otto.masking.known_secrets import SecretValues
from otto.masking.masker import mask, mask_entry
from otto.masking.stream import MaskingStream
from otto.masking.variables import secrets_in_variables
from tests.support.secrets import GITHUB, KEY_LINES, PASSWORD, STRIPE, key_lines, pem, token

HEX = "0123456789abcdef"
JWT = ".".join([token("eyJ", 30), token("eyJ", 60), token(size=43)])


def known(**variables):
    return SecretValues(secrets_in_variables(variables.items(), in_env_file=True))


@pytest.mark.parametrize(
    "secret",
    [
        GITHUB,
        STRIPE,
        JWT,
        token("ghp_", 30),
        token("github_pat_", 82),
        token("AKIA", 16, letters=string.ascii_uppercase + "234567"),
        token("AIza", 35),
        token("sk-ant-api03-", 93) + "AA",
        token("sk-", 32, letters=HEX),
        token("xoxb-1234567890-1234567890123-", 24),
        token("npm_", 36),
        token("hf_", 34, letters=string.ascii_letters),
        base64.b64encode(pem(KEY_LINES).encode()).decode(),
    ],
    ids=lambda secret: secret[:8],
)
@pytest.mark.parametrize("form", ["{}", "use {}.", '"a\\n{}\\n"', "+{}\n", "?t%3D{}&a", "\x1b[31m{}\x1b[0m"])
def test_a_token_is_recognised_by_its_shape(secret, form):
    assert mask(form.format(secret), ()) == form.format(MASK)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("postgres://app:{}@db:5432/app", PASSWORD),
        ("redis://:{}@cache", "hunter2"),
        ("smtp://me@example.com:{}@mail.example.com:587", PASSWORD),
        ("mysql://app:{}@db/app", "p@ss:w0rd"),
        ("amqp://app:{}@queue/", "a8/Kq2+Zx9/w"),
        ('"https:\\/\\/me:{}@host"', PASSWORD),
        ("https://{}@git.example.com/a.git", token()),
        ("jdbc:mysql://db/app?user=app&password={}&ssl=true", PASSWORD),
        ("https://hooks.slack.com/services/{}", token("T0123ABCD/B0123ABCD/", 24)),
        ("3\tSESSION_SECRET={}\n", token("$#", 30)),
        ('{{"client_secret": "{}"}}', token()),
        ("> Authorization: Bearer {}\r\n", token()),
        ("https://conda.example.com/t/{}/ours", token("an-", 24)),
        ("deploy --token {} --now", token()),
        ("ENV API_KEY {}\n", token()),
        ('API_KEY: str = "{}"', token()),
        ("os.getenv('API_KEY', '{}')", token()),
        ("<password>{}</password>", token()),
        ('<add key="ApiKey" value="{}" />', token()),
        ("- name: DB_PASSWORD\n  value: {}\n", token()),
        ("aws_secret_access_key = {}", token("/+", 38)),
    ],
)
def test_a_secret_is_recognised_by_its_context(form, secret):
    assert mask(form.format(secret), ()) == form.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://postgres:postgres@localhost/app and http://user:password@host",
        "postgres://app:${DB_PASSWORD}@db f'redis://:{password}@{host}' mysql://%s:%s@%s",
        "http://localhost:3000/@vite/client docker://node:18-alpine@sha256:abc ssh://git@host:a/b@v1",
        "STRIPE_KEY=sk_test_xxxxxxxxxxxxxxxxxxxxxxxx\nAPI_KEY=your-api-key-goes-here",
        "sk_test_yourStripeKeyHere sk-ecdsa-sha2-nistp256-cert-v01 npm_config_registry_mirror_url",
        'api_key = os.environ["API_KEY"]\nTOKEN = "[a-zA-Z_][a-zA-Z0-9_-]*"\npassword = hashPassword2(p)',
        f'{{"next_page_token": "{token()}", "cache_key": "{token(letters=HEX)}"}}',
        f'commit {token(size=40, letters=HEX)} "token": "{uuid.UUID(int=7**45)}"',
        f'"integrity": "sha512-{token("BSA", 30)}+{token(size=52)}=="',
        'if line == "-----BEGIN PRIVATE KEY-----":\n    return parsePrivateKeyFromLines\n',
        pem(key_lines(1), "CERTIFICATE"),
        f"Drop the token {token(size=40, letters=HEX)} added",
        "CK_TOKEN_INFO_PTR p11_kit_uri_get_token_info (uri);",
    ],
)
def test_code_hashes_and_examples_are_left_alone(text):
    assert mask(text, ()) == text


@pytest.mark.parametrize("prefix", ["", "12\t", "certs/a.pem:12:", "certs/a.pem-12-", "+", "-", "    ", "# "])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("lines", [KEY_LINES, key_lines(2, 400, 70)])
def test_a_private_key_is_masked_line_by_line_and_so_is_either_end(prefix, ending, lines):
    whole, shown = (pem(body).splitlines() for body in (lines, [MASK] * len(lines)))
    for part in (slice(None), slice(4), slice(-4, None)):
        text, wanted = ("".join(prefix + row + ending for row in rows[part]) for rows in (whole, shown))
        assert mask(f"{text}done", ()) == f"{wanted}done"


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda key: key.replace("\n", " "),
        lambda key: " +\n".join(json.dumps(line) for line in key.splitlines(keepends=True)),
        lambda key: key.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: DES-CBC,0A\n\n", 1),
    ],
)
def test_a_private_key_is_masked_however_it_is_written(written):
    shown = mask(written(pem(KEY_LINES)), ())
    assert not any(line in shown for line in KEY_LINES) and "END RSA PRIVATE KEY" in shown


@pytest.mark.parametrize(
    "form",
    [
        pem(["Comment: ours", "", "{}"], "PGP PRIVATE KEY BLOCK"),
        pem(["{}"], "OPENSSH PRIVATE KEY"),
        "PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 25\n{}\n",
    ],
)
def test_each_form_of_private_key_is_masked(form):
    assert mask(form.format("\n".join(KEY_LINES)), ()) == form.format("\n".join([MASK] * len(KEY_LINES)))


def test_any_part_of_a_known_key_is_masked():
    secrets = known(SIGNING=pem(KEY_LINES))
    text = f"7:{KEY_LINES[6]}\n+{KEY_LINES[7]}\n{KEY_LINES[8][:30]}\n{KEY_LINES[9][30:]}\n{KEY_LINES[-1]}"
    assert mask(text, secrets) == f"7:{MASK}\n+{MASK}\n{MASK}\n{MASK}\n{MASK}"


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda value: json.dumps(value)[1:-1],
        lambda value: json.dumps(json.dumps(value)[1:-1])[1:-1],
        lambda value: repr(value)[1:-1],
        lambda value: quote(value, safe=""),
        lambda value: f"{value[:3]}\x1b[01;31m\x1b[K{value[3:]}",
        "\0".join,
    ],
)
def test_a_known_value_is_masked_however_it_is_escaped(written):
    value = 'pä"ss\\w/rd 9'
    assert mask(f"<{written(value)}>", known(DB_PASSWORD=value)) == f"<{MASK}>"


def test_a_known_value_is_masked_where_it_was_cut_off():
    assert mask(f"{token()[:20]} and {token()[:12]}…", [token()]) == f"{MASK} and {MASK}…"


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("it's-a-s3cret", "it'\\''s-a-s3cret"),
        ("it's-a-s3cret", "it\\'s-a-s3cret"),
        ('pa$$w0rd"x y', 'pa\\$\\$w0rd\\"x y'),
        ("pa$w0rd (x)", "pa\\$w0rd\\ \\(x\\)"),
        ("pa$w0rd", "pa$$w0rd"),
        ("p&ss<w0rd", "p&amp;ss&lt;w0rd"),
    ],
)
def test_a_known_value_is_masked_as_shells_compose_and_xml_quote_it(value, written):
    assert mask(f"({written})", known(DB_PASSWORD=value)) == f"({MASK})"


@pytest.mark.parametrize("cut", ["", "\n", "'\r\n", "...", "****"])
@pytest.mark.parametrize("value", [token(), PASSWORD, "swordfish"])
def test_the_start_of_a_known_value_is_masked_after_its_name(value, cut):
    assert mask(f"DB_PASSWORD='{value[:7]}{cut}", known(DB_PASSWORD=value)) == f"DB_PASSWORD='{MASK}{cut}"


def test_the_end_of_a_known_random_value_is_masked():
    assert mask(f"x {token()[-20:]}\n", known(API_KEY=token())) == f"x {MASK}\n"


def test_an_example_that_starts_like_a_known_value_stays_visible():
    text = "STRIPE_KEY=sk_live_...\nSTRIPE_KEY=sk_live_your_key\nDB_PASSWORD=postgres\n"
    assert mask(text, known(STRIPE_KEY=STRIPE, DB_PASSWORD="postgres2024")) == text


@pytest.mark.parametrize("word", ["anything", "postgres", "password", "development", "changeme", "your-key"])
def test_a_placeholder_is_never_masked(word):
    text = f"DB_PASSWORD={word} db://app:{word}@host, said {word}"
    assert mask(text, known(DB_PASSWORD=word, URL=f"db://app:{word}@host")) == text


@pytest.mark.parametrize("weak", ["swordfish", "4821", "pw1", "test_password"])
def test_a_weak_password_is_masked_only_where_it_stands_as_that_password(weak):
    secrets = known(DB_PASSWORD=weak, URL=f"db://app:{weak}@host")
    form = "DB_PASSWORD={0} db://app:{0}@host, said {1}"
    assert mask(form.format(weak, weak), secrets) == form.format(MASK, weak)


def test_a_short_password_is_masked_only_where_it_stands_alone():
    assert mask("abc123 fabc1234", known(DB_PASSWORD="abc123")) == f"{MASK} fabc1234"


def test_splitting_a_stream_or_masking_twice_gives_the_same_result():
    secrets = known(DB_PASSWORD="two words 9", SIGNING=pem(key_lines(3)))
    parts = [GITHUB, JWT, "two words 9", "two words", pem(KEY_LINES), key_lines(3)[4], "plain", "...", "é"]
    parts += [f"db://a:{PASSWORD}@h", f'api_key = "{token()}"', f"\x1b[1m{STRIPE[:9]}\x1b[0m{STRIPE[9:]}"]
    chance = random.Random(0)
    for _ in range(40):
        text = "".join(part + chance.choice([" ", "\n"]) for part in chance.choices(parts, k=6))
        cuts = [0, *sorted(chance.choices(range(len(text)), k=30)), len(text)]
        stream = MaskingStream(secrets)
        shown = "".join(stream.feed(text[start:end]) for start, end in pairwise(cuts))
        assert shown + stream.flush() == mask(text, secrets) == mask(mask(text, secrets), secrets)


def test_a_secret_in_one_endless_line_is_masked_at_every_offset():
    for lead in range(8150, 8250, 7):
        text = "a," * (lead // 2) + GITHUB + ",b" * 12_000
        stream = MaskingStream(())
        shown = stream.feed(text[:16_400]) + stream.feed(text[16_400:])
        assert shown and shown + stream.flush() == text.replace(GITHUB, MASK)


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    ["ey-", "eyJaaaaaaaaaaaaaaaaaaaa.", "sk-", "xapp-1-", "key", "token='", "://a:", "://@", "\x1b[", "pat."],
)
def test_a_megabyte_of_near_misses_comes_back_whole(unit):
    # A pattern that takes quadratic time would run into the suite's timeout.
    text = unit * (2**20 // len(unit))
    assert mask(f"{text} {GITHUB}", ()).endswith(f" {MASK}")


def test_every_published_shape_compiles_and_is_credited():
    data = json.loads(Path(masking.__file__).with_name("shapes.json").read_text())
    assert len([re.compile(shape["pattern"]) for shape in data["shapes"]]) > 150
    assert "Betterleaks" in data["source"]
    assert "MIT License" in Path(masking.__file__).with_name("shapes.LICENSE").read_text()


def test_an_entry_keeps_its_structural_fields_but_not_a_calls_arguments_of_the_same_names():
    structure = {"id": GITHUB, "files": [{"path": GITHUB}], "changed": [GITHUB], "seen": {GITHUB: GITHUB}}
    body = structure | {"text": GITHUB, "arguments": {"path": GITHUB, "id": [GITHUB]}}
    assert mask_entry(body, ()) == structure | {"text": MASK, "arguments": {"path": MASK, "id": [MASK]}}


@pytest.mark.parametrize("form", ['{"auths": {"example.com": {"auth": "%s"}}}', "_auth=%s", "auth: '%s'"])
def test_an_encoded_user_and_password_are_masked_and_other_values_of_auth_are_not(form):
    encoded = base64.b64encode(b"deploy:horse battery").decode()
    assert mask(form % encoded, ()) == form % MASK
    for harmless in ("required", "BasicAuthentication", base64.b64encode(b"no colon in here").decode()):
        assert mask(form % harmless, ()) == form % harmless
