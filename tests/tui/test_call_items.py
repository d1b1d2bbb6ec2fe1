"""How tool calls and the user's own `!command` look in the transcript."""

from otto.commands.shell import run_shell_command
from otto.core.entries import ATTACHMENT_TOPIC
from otto.presentation.session_markdown import to_markdown
from otto.tui.transcript.items import CallItem
from otto.tui.transcript.model import TranscriptModel
from tests.tui.test_transcript import RENDERER, cursor_over, screen_lines


async def test_a_shell_command_reads_the_same_live_resumed_and_exported(world):
    live = TranscriptModel()
    async with world.connect().session() as session:
        live.apply({"type": "shell_started", "command": "echo $((6*7))x; exit 3"})
        seen = []

        def emit(event):
            live.apply(event)
            seen.append(screen_lines(live.items[-1]))

        await run_shell_command(session, "echo $((6*7))x; exit 3", emit)
        live.apply({"type": "shell_ended"})
        (resumed,) = TranscriptModel(session.log.entries).items
        exported = "".join(to_markdown(session.runtime.store.archive(session.log.id)))
    assert any("running" in lines[0] and lines[1:] == ["  │ 42x"] for lines in seen)
    assert len(live.items) == 1 and screen_lines(live.items[0]) == screen_lines(resumed)
    assert screen_lines(resumed)[0].startswith("✗ ! ▾ echo") and screen_lines(resumed)[1] == "  │ 42x"
    assert "```sh\necho $((6*7))x; exit 3\n```\n\n```text\n42x\n```" in exported


def test_a_long_shell_output_folds_to_its_end():
    transcript, lines = TranscriptModel(), "\n".join(map(str, range(100)))
    transcript.apply(
        {
            "type": "note",
            "topic": ATTACHMENT_TOPIC,
            "command": "seq",
            "content": lines,
            "about": "exit 0",
            "exit_code": 0,
        }
    )
    assert screen_lines(transcript.items[0])[-2:] == ["  │ 99", "  … 100 lines in all ▸"]


def test_a_step_unfolds_to_what_it_was_asked():
    python = CallItem("execute_python", "", {"code": "import os\nfor x in y:\n    pass"})
    server = CallItem("mcp__files__move_file", "", {"source": "a\x1b[2J", "to": ["b", {"c": 1}]})
    python.open = server.open = True
    assert "for x in y: ⏎ pass" in screen_lines(python)[0] and screen_lines(python)[3] == "       pass"
    keyword = next(part for part in list(cursor_over(python).backward())[3][1].strip if part.text == "import")
    assert keyword.style.color == RENDERER.styles["secondary"].color
    assert "files › move_file ▾ source=a" in screen_lines(server)[0]
    assert [line.strip() for line in screen_lines(server)[1:5]] == [
        "source: a\\x1b[2J",
        "to:",
        "- b",
        '- {"c": 1}',
    ]
