"""Environment variables that hold credentials are withheld from sandboxed programs."""

import pytest

from otto.core.gates import ApprovalDecision
from tests.execution.sandbox.home_helpers import put, results_sent_to_model, run_turn
from tests.support.asking import bash
from tests.support.vendor import Call, Say

pytestmark = pytest.mark.slow

# It prints backwards, so that masking can't be the reason why a value is missing.
PRINT_ENVIRONMENT = "env | rev"
TOKEN, PASSWORD = "q7Zx91LmT4vB8sKd2", "u8Hq2Wn5Rt7Y"


@pytest.fixture(autouse=True)
def credentials(confined):
    url = f"postgres://app:{PASSWORD}@db/app"
    confined.env |= {"GITHUB_TOKEN": TOKEN, "DATABASE_URL": url, "EDITOR_THEME": "dark"}


def leaked_values(text):
    return [value for value in (TOKEN, PASSWORD) if value[::-1] in text]


async def test_no_tool_passes_credential_variables_on(confined):
    walk = {
        "kind": "cli",
        "target": f"{PRINT_ENVIRONMENT} | grep -e NEKOT -e LRU_ESA -e EMEHT",
        "steps": [{"do": "run"}],
    }
    python = Call("execute_python", {"code": "import os; print(str(dict(os.environ))[::-1])"})
    results = await results_sent_to_model(
        confined, PRINT_ENVIRONMENT, bash(PRINT_ENVIRONMENT, background=True), python, Call("exercise", walk)
    )
    assert all("krad" in text and not leaked_values(text) for text in results)


def test_credential_variables_cannot_be_read_from_another_process(confined):
    command = "cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n' | grep -a -e ^GITHUB_T -e ^EDITOR_T | rev"
    confined.connect().vendor.script(Say(calls=[bash(command)]), Say("Done."))
    confined.run("run", "go")
    (result,) = confined.vendor.requests[-1].results
    assert "krad" in result and not leaked_values(result)


async def test_pass_env_passes_what_it_lists_but_never_ottos_own_keys(confined):
    put(confined.home / "config.toml", 'pass_env = ["github_*", "MISTRAL_API_KEY"]')
    confined.env["MISTRAL_API_KEY"] = "k3Jd8Lq0Zp4Xv7Nb"
    shown, failed = await results_sent_to_model(confined, PRINT_ENVIRONMENT, "printenv MISTRAL_API_KEY")
    assert leaked_values(shown) == [TOKEN] and "YEK_IPA_LARTSIM" not in shown
    assert "Otto's own keys" in failed and "pass_env" not in failed


async def test_a_command_outside_the_sandbox_gets_credential_variables(confined):
    events = await run_turn(
        confined, bash('test -n "$GITHUB_TOKEN"', outside=True), answer=ApprovalDecision("once")
    )
    assert events.of("tool_result")[0]["summary"] == "exit 0"


async def test_a_failure_from_a_withheld_variable_is_explained_to_the_model_and_the_user(confined):
    put(confined.workspace / "app.py", "import os\nos.environ['DATABASE_URL']")
    walk = Call("exercise", {"kind": "cli", "target": "python3 app.py", "steps": [{"do": "run", "code": 0}]})
    python = Call("execute_python", {"code": "import app"})
    calls = (
        'test -n "$DATABASE_URL"',
        "python3 app.py",
        "echo 'HTTP 401: Bad credentials'; false",
        walk,
        python,
    )
    events = await run_turn(confined, *calls, "echo $GITHUB_TOKEN", "echo token; false")
    for text, result in zip(events.sent[:5], events.of("tool_result"), strict=False):
        assert (
            "`pass_env`" in text and "DATABASE_URL" in text and "withholds DATABASE_URL" in result["summary"]
        )
    assert "GITHUB_TOKEN" in events.sent[5] and "The sandbox" not in events.sent[6]


async def test_git_still_runs_when_one_of_its_settings_is_withheld(confined):
    keys = {"GIT_CONFIG_KEY_0": f"url.https://me:{PASSWORD}@h/.insteadOf", "GIT_CONFIG_KEY_1": "a.b"}
    confined.env |= keys | {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_VALUE_0": "h:", "GIT_CONFIG_VALUE_1": "kept"}
    assert await results_sent_to_model(confined, "git config a.b") == ["kept"]
