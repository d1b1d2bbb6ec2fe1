"""A reply that claims what no call did, or that pastes a file instead of writing it, is nudged once."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold, was_held_this_turn
from otto.core.lazy_regex import lazy_compile
from otto.core.steps import Step, current_criteria, steps_since, task_steps
from otto.core.text import one_line

KEY = "claimed_action"

_LONGEST_SENTENCE = 400
_LEAST_PASTE = 2
_SUFFIXES = (
    "py pyi js mjs cjs jsx ts tsx go rs java kt c h cc cpp hpp cs rb php swift sh bash ps1 sql html css "
    "scss vue json yaml yml toml ini cfg conf xml md rst txt csv tsv env lock tf lua"
)
_FILE = lazy_compile(
    rf"(?<![\w./-])(?!(?:node|next|vue|react|three|d3)\.js)"
    rf"(?:[\w./-]{{1,200}}\.(?:{_SUFFIXES.replace(' ', '|')})"
    r"|(?:Make|Docker)file)(?![\w(]|\.\w)",
    re.IGNORECASE,
)
_I = r"(?:^[\W\d]*|\b(?:I|we)(?:['’]ve| have)? (?:just |now |also |then |already |successfully )*)"
_CHANGED = "created|wrote|written|saved|updated|edited|modified|added|fixed|deleted|removed|changed|renamed"
_WROTE = lazy_compile(
    rf"{_I}(?:{_CHANGED})\b|\b(?:has|have) (?:now )?been (?:successfully )?(?:{_CHANGED})\b", re.IGNORECASE
)
_RAN = lazy_compile(
    rf"{_I}(?:re-?)?(?:ran|executed)\b(?! (?:into|out|across|through))|\b(?:I|we)(?:['’]ve| have) run\b"
    r"(?! (?:into|out))"
    r"|\btests? (?:now |all |still )*(?:pass(?:ed|es)?|(?:is|are) (?:now |all )*(?:passing|green))\b",
    re.IGNORECASE,
)
_DOUBT = lazy_compile(
    r"n['’]t\b|\?|\b(?:not|no|never|nothing|without|if|once|when|whether|until|unless|should|would|will|could"
    r"|can|may|might|must|make|ensure|check|to confirm|so that|you|your|earlier|previous(?:ly)?|mentally)\b",
    re.IGNORECASE,
)
_NEW = lazy_compile(r"\b(?:updated|new|fixed|corrected|modified|revised)\b", re.IGNORECASE)
_FENCE = lazy_compile(r"\s*+(`{3,}+|~{3,}+)")


class ClaimedActionGate(Gate):
    """It waits for the criteria, as a conversation may recap old work and show files as examples."""

    def __init__(self, *, may_write: bool) -> None:
        self._may_write = may_write

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        criteria, reply = current_criteria(entries), next(this_turn(entries, "reply")).message
        if not criteria or not reply or was_held_this_turn(entries, KEY):
            return None
        chat = criteria["kind"] == "chat"
        if chat and not find_false_claim(reply.text, ()):
            return None
        steps = steps_since(entries, 0) if chat else task_steps(entries)
        if claim := find_false_claim(reply.text, steps):
            fault = f'You say "{claim}", but no call did that.'
        elif self._may_write and not chat and (file := _pasted(reply.text, steps)):
            fault = f"You show {file}, but no call wrote it."
        else:
            return None
        return Hold(
            KEY,
            f"{fault} Do it with a tool, or say plainly that you didn't. Then give your whole answer again.",
        )


def find_false_claim(answer: str, steps: Sequence[Step]) -> str | None:
    """The first sentence that says something was run or written when nothing was. It knows only English."""
    done = [step for step in steps if step.did_run]
    executed = any(step.result["exit_code"] is not None or step.result.get("ran") for step in done)
    changed = any(step.result["changed"] for step in done)
    prose = (line for line, code in _lines(answer) if code is None and not line.lstrip().startswith(">"))
    for sentence in (sentence for line in prose for sentence in re.split(r"(?<=[.!?;])\s+", line)):
        if len(sentence) > _LONGEST_SENTENCE or _DOUBT.search(sentence):
            continue
        if not executed and _RAN.search(sentence):
            return one_line(sentence, 120)
        if _WROTE.search(sentence):
            files = _FILE.findall(sentence)
            unnamed = not files and not changed and not executed and re.search(r"\bthe files?\b", sentence)
            if unnamed or (files and not changed and not any(_named(file, done) for file in files)):
                return one_line(sentence, 120)
            # "I fixed the import of a.py" may be about another file, but "I created a.py" is not.
            made = re.search(r"(?:created|wrote|written|saved)\W+(?:\w+ ){0,3}\W*", sentence, re.IGNORECASE)
            if made and (file := _FILE.match(sentence, made.end())) and not _named(file[0], done):
                return one_line(sentence, 120)
    return None


def _pasted(answer: str, steps: Sequence[Step]) -> str | None:
    for lead, code in _lines(answer):
        if code and len(code) >= _LEAST_PASTE:
            label = code[0] if re.match(r"\s*(?:#|//|<!--|/\*|--) *\S+\s*(?:-->|\*/)?\s*$", code[0]) else lead
            files = _FILE.findall(label[-_LONGEST_SENTENCE:])
            if len(files) == 1 and not _named(files[0], steps, reads=not _NEW.search(lead)):
                return str(files[0])
    return None


def _named(file: str, steps: Sequence[Step], *, reads: bool = False) -> bool:
    """A command that names the file may have written it where changes aren't tracked."""
    name = PurePosixPath(file).name.lower()
    for step in steps:
        texts = list(step.result["changed"])
        if reads:
            texts += [step.result["target"], step.result["text"]]
        elif step.result["ok"] and step.result["name"] != "read_file":
            texts += [
                step.result["target"],
                *(str(step.arguments.get(key, "")) for key in ("command", "code")),
            ]
        if any(name in text.lower() for text in texts):
            return True
    return False


def _lines(text: str) -> Iterator[tuple[str, list[str] | None]]:
    """Each line of prose, and each fenced block with the line that leads to it."""
    lead, fence = "", ""
    code: list[str] = []
    for line in text.split("\n"):
        found = _FENCE.match(line)
        if fence and found and found[1].startswith(fence):
            yield lead, code
            lead, fence, code = "", "", []
        elif fence:
            code.append(line)
        elif found:
            lead, fence = f"{lead} {line[found.end() :]}", found[1]
        elif line.strip():
            lead = line
            yield line, None
