"""A tool that shows a part of a file masks it as the whole file would be."""

import base64
import random

import pytest

from otto.core.messages import ModelRef
from tests.support.asking import attended, outcomes
from tests.support.vendor import Call
from tests.support.world import KEY, MODELS

BODY = base64.b64encode(random.Random(14).randbytes(48 * 40)).decode()
KEY_LINES = [BODY[at : at + 64] for at in range(0, len(BODY), 64)]
PEM = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END " + "PRIVATE KEY-----"])
SOURCE = f'def load():\n    return """\n{PEM}\n"""\n'


async def run_with_secret(world, *calls):
    """All that the model and the screen got, from calls in a session that knows `KEY`."""
    world.env["ANTHROPIC_API_KEY"] = KEY
    (world.home / "config.toml").write_text('embedder = "off"\n')
    events = await attended(world, calls, permissions="auto", model=ModelRef.parse(MODELS["chat"]))
    return events, world.vendor.requests[-1].all_text + str(events)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "call",
    [
        Call("read_file", {"path": "keys.py", "start_line": 20, "end_line": 22}),
        Call("search_files", {"pattern": "^[A-M].{63}$"}),
        Call("edit_file", {"path": "keys.py", "old": '-----END KEY-----\n"""\nx\ny\nz', "new": ""}),
        Call("edit_file", {"path": "keys.py", "old": "-----END", "new": "-----END "}),
        Call("rag", {"query": "end private key"}),
    ],
    ids=["lines", "search", "nearest", "diff", "rag"],
)
async def test_a_part_of_a_private_key_is_masked(world, call, encoding):
    (world.workspace / "keys.py").write_text(SOURCE, encoding)
    _, text = await run_with_secret(world, call)
    assert "keys.py" in text and not any(line[:20] in text for line in KEY_LINES)


@pytest.mark.parametrize(
    ("call", "before"),
    [
        (Call("search_files", {"pattern": "^x"}), 285),
        (Call("edit_file", {"path": "f.py", "old": "x = 'missing'", "new": ""}), 285),
        (Call("edit_file", {"path": "f.py", "old": "y = 1", "new": "y = 2"}), 9985),
    ],
    ids=["search", "nearest", "diff"],
)
async def test_a_line_is_masked_before_it_is_cut(world, call, before):
    (world.workspace / "f.py").write_text("x = '".ljust(before - 1, ".") + f" {KEY} and more'\ny = 1\n")
    _, text = await run_with_secret(world, call)
    assert "[secret]" in text and KEY[:12] not in text


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
async def test_changing_a_masked_file_keeps_its_secrets(world, encoding):
    file, rest = world.workspace / "settings", f"# Größe\nKEY={KEY}\n{PEM}\n"
    file.write_bytes(f"MODE=1\n{rest}".encode(encoding))
    masked = rest.replace(KEY, "[secret]").replace("\n".join(KEY_LINES), "\n".join(["[secret]"] * 40))
    events, _ = await run_with_secret(
        world,
        Call("read_file", {"path": "settings"}),
        Call("edit_file", {"path": "settings", "old": f"MODE=1\n{masked}", "new": f"MODE=2\n{masked}"}),
        Call("write_file", {"path": "settings", "content": f"MODE=3\n{masked}"}),
    )
    assert outcomes(events) == ["ok"] * 3 and file.read_bytes() == f"MODE=3\n{rest}".encode(encoding)
