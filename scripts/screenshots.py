"""Redraws the pictures in assets/, using the real app and a scripted model: `python -m
scripts.screenshots`.
"""

import asyncio
import os
import queue
import re
import tempfile
from pathlib import Path

from otto.core.messages import ModelRef
from tests.support.chat import open_chat
from tests.support.projects import create_project
from tests.support.proof import Proof, bash, criteria, criterion, mark, verdict
from tests.support.vendor import Call, FakeVendor, Say
from tests.support.world import World

ASSETS = Path(__file__).resolve().parent.parent / "assets"
ANSWER = """Fixed: `add` was **subtracting**. Both checks pass now.

```python
def add(a, b):
    return a + b
```"""

MEAN_PROJECT = {
    # The header would put the temporary folder's name in a picture.
    "pytest.ini": "[pytest]\naddopts = --no-header\n",
    "calc.py": "def mean(xs):\n    return sum(xs) / len(xs)\n",
    "test_calc.py": (
        "from calc import mean\n\n\n"
        "def test_one():\n    assert mean([7]) == 7\n\n\n"
        "def test_two():\n    assert mean([2, 4]) == 3\n\n\n"
        "def test_empty():\n    assert mean([]) == 0\n"
    ),
}


def screen_as_svg(ui):
    # Remove Rich's link to a font on the web. The viewer's own monospace font is good enough.
    return re.sub(r"@font-face \{.*?\}\s*", "", ui.app.export_screenshot(title="otto"), flags=re.DOTALL)


def save_screen(ui, name):
    (ASSETS / f"{name}.svg").write_text(screen_as_svg(ui), encoding="utf-8")


def save_animation(frames, name):
    """Save (SVG, seconds) frames as one looping SVG. A viewer that can't animate shows the last frame."""
    total = sum(seconds for _, seconds in frames)
    elapsed = 0
    parts = []
    for number, (svg, seconds) in enumerate(frames):
        start = 100 * elapsed / total
        elapsed += seconds
        end = 100 * elapsed / total
        steps = f"0% {{opacity: 0}} {start:.2f}% {{opacity: 1}} {end:.2f}%, 100% {{opacity: 0}}"
        opacity = 1 if number == len(frames) - 1 else 0
        style = f"opacity: {opacity}; animation: f{number} {total:.1f}s step-end infinite"
        parts.append(f'<style>@keyframes f{number} {{{steps}}}</style><g style="{style}">{svg}</g>')
    box = re.search(r'viewBox="[^"]+"', frames[0][0])[0]
    text = f'<svg {box} xmlns="http://www.w3.org/2000/svg">{"".join(parts)}</svg>'
    (ASSETS / f"{name}.svg").write_text(re.sub(r"\n\s*", "\n", text), encoding="utf-8")


async def draw_chat_and_approval(world):
    (world.workspace / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (world.workspace / "check.py").write_text(
        "from calc import add\n\nassert add(2, 2) == 4\nassert add(1, 0) == 1\n"
    )
    check = Call("execute_bash", {"command": "python3 check.py"})
    world.connect("anthropic").vendor.script(
        Say(thinking="Run it before reading.", calls=[check, Call("read_file", {"path": "calc.py"})]),
        Say(calls=[Call("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"}), check]),
        Say(ANSWER),
    )
    async with open_chat(world, size=(96, 30), permissions="ask") as ui:
        await ui.say("check.py fails. Find out why, and fix it.")
        await ui.expect("Allow execute_bash")
        await ui.press("a", "enter")
        await ui.expect("return a + b")
        await ui.pilot.pause(0.2)
        save_screen(ui, "approval")
        await ui.press("y", "enter")
        await ui.expect("Both checks")
        await ui.idle()
        await ui.pilot.pause(0.2)
        save_screen(ui, "chat")


async def draw_receipt_and_recording(world):
    """Each of the model's replies waits until the recording's frame before it has been taken."""
    create_project(world, MEAN_PROJECT)
    world.vendor.models = ["claude-sonnet-5-5", "claude-haiku-5-5"]
    edit = {"path": "calc.py", "old": "len(xs)\n", "new": "len(xs) if xs else 0\n"}
    answer = "`mean` divided by the length, which is zero for an empty list. It now returns 0."
    # Each reply is sent once the screen shows its key.
    steps = {
        "says why it crashed": Say(calls=[Call("edit_file", edit)]),
        "if xs else 0": bash("pytest -q"),
        "✓ execute_bash ▸ pytest -q": Say(answer),
    }
    replies = queue.SimpleQueue()
    verdicts = queue.SimpleQueue()
    world.connect("anthropic").vendor.respond = lambda request: replies.get()
    wanted = criteria(
        criterion("fixed", "mean([]) returns 0"),
        criterion("kept", "The other tests still pass"),
        criterion("answer", "The answer says why it crashed"),
    )
    Proof(world, wanted, lambda request: verdicts.get())
    async with open_chat(world, size=(96, 33), permissions="auto") as ui:
        frames = [(screen_as_svg(ui), 1.2)]
        for words in ("mean([]) crashes. ", "Make it return 0, ", "and tell me why it did."):
            await ui.paste(words)
            frames.append((screen_as_svg(ui), 0.5))
        await ui.press("enter")
        for shown, reply in steps.items():
            await ui.expect(shown)
            frames.append((screen_as_svg(ui), 1.3))
            replies.put(reply)
        await ui.expect("Checking")
        frames.append((screen_as_svg(ui), 1.5))
        verdicts.put(verdict(mark("yes", 2), mark("yes", 2), mark("yes")))
        await ui.expect("VERIFIED")
        await ui.idle()
        await ui.pilot.pause(0.2)
        save_screen(ui, "receipt")
        save_animation([*frames, (screen_as_svg(ui), 6)], "recording")
        await ui.press("alt+g")
        await ui.expect("ZeroDivisionError")
        await ui.pilot.pause(0.2)
        save_screen(ui, "runs")


async def draw_setup(world):
    world.vendor.models = ["claude-sonnet-5-5", "claude-haiku-5-5", "gpt-6.2-sol", "gpt-6.3-astra"]
    world.vendor.respond = lambda request: Say("Hi.")
    async with open_chat(world.connect("anthropic").connect("responses"), size=(96, 20), setup=True) as ui:
        await ui.until(lambda: ui.text.count("✓") == 2)
        await ui.press("tab")
        await ui.expect("Accepting lets")
        await ui.pilot.pause(0.2)
        save_screen(ui, "setup")


async def draw_session_browser(world):
    answers = {
        "Why is the upload test flaky?": "It shared a temp folder with the **retry** test.",
        "Add a --dry-run flag": "Added, with a test.",
        "Make the client retry on 503": "It now makes four attempts, and honours `Retry-After`.",
    }
    world.vendor.models = ["claude-sonnet-5-5"]
    for prompt, answer in answers.items():
        world.connect("anthropic").vendor.script(Say(answer, usage=(21_000, 0, 900)))
        await world.turn(prompt)
    async with open_chat(world, size=(96, 20), resume="") as ui:
        await ui.expect("dry-run")
        await ui.press(*"retry")
        await ui.expect("2 of 3")
        await ui.pilot.pause(0.3)
        save_screen(ui, "sessions")


async def draw_usage(world):
    world.connect("anthropic").connect("responses")
    for model, size in (("anthropic:claude-sonnet-5-5", 48_000), ("openai:gpt-6.2-sol", 21_000)):
        steps = (Call("list_files"), Call("execute_bash", {"command": "true"}))
        world.vendor.script(*(Say(calls=[call], usage=(size, size // 2, 700)) for call in steps))
        world.vendor.script(Say("Done.", usage=(size, size - 2000, 400)))
        await world.turn("Tidy the build", model=ModelRef.parse(model))
    async with open_chat(world, size=(96, 26), resume="last", permissions="auto") as ui:
        await ui.press("f4")
        await ui.expect("This session")
        await ui.press("tab")
        await ui.expect("claude-sonnet")
        await ui.pilot.pause(0.3)
        save_screen(ui, "usage")


async def main():
    for draw in (
        draw_chat_and_approval,
        draw_receipt_and_recording,
        draw_setup,
        draw_session_browser,
        draw_usage,
    ):
        with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor:
            world = World(Path(folder), vendor, verify=False, permissions="full")
            os.environ["HOME"] = world.env["HOME"]
            await draw(world)


if __name__ == "__main__":
    asyncio.run(main())
