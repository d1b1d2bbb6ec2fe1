"""A gate that holds an answer once if it claims work that no call did, or pastes a file it never wrote."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from otto.core.entries import Entry, this_turn
from otto.core.gates import Gate, Hold, was_held_this_turn
from otto.core.lazy_regex import lazy_compile
from otto.core.steps import Step, current_criteria, steps_since, task_steps
from otto.core.text import one_line

KEY = "claimed_action"

_MAX_SENTENCE_CHARS = 400
_MIN_PASTED_LINES = 2
_SUFFIXES = (
    "py pyi js mjs cjs jsx ts tsx go rs java kt c h cc cpp hpp cs rb php swift sh bash ps1 sql html css "
    "scss vue json yaml yml toml ini cfg conf xml md rst txt csv tsv env lock tf lua"
)
_FILE_NAME = lazy_compile(
    rf"(?<![\w./-])(?!(?:node|next|vue|react|three|d3)\.js)"
    rf"(?:[\w./-]{{1,200}}\.(?:{_SUFFIXES.replace(' ', '|')})"
    r"|(?:Make|Docker)file)(?![\w(]|\.\w)",
    re.IGNORECASE,
)
_FIRST_PERSON = r"(?:^[\W\d]*|\b(?:I|we)(?:['’]ve| have)? (?:just |now |also |then |already |successfully )*)"
_CHANGE_VERBS = (
    "created|wrote|written|saved|updated|edited|modified|added|fixed|deleted|removed|changed|renamed"
)
_CLAIMS_WRITE = lazy_compile(
    rf"{_FIRST_PERSON}(?:{_CHANGE_VERBS})\b"
    rf"|\b(?:has|have) (?:now )?been (?:successfully )?(?:{_CHANGE_VERBS})\b",
    re.IGNORECASE,
)
_CLAIMS_RUN = lazy_compile(
    rf"{_FIRST_PERSON}(?:re-?)?(?:ran|executed)\b(?! (?:into|out|across|through))"
    r"|\b(?:I|we)(?:['’]ve| have) run\b(?! (?:into|out))"
    r"|\btests? (?:now |all |still )*(?:pass(?:ed|es)?|(?:is|are) (?:now |all )*(?:passing|green))\b",
    re.IGNORECASE,
)
# A sentence with any of these words is not a plain claim about this turn.
_HEDGE = lazy_compile(
    r"n['’]t\b|\?|\b(?:not|no|never|nothing|without|if|once|when|whether|until|unless|should|would|will|could"
    r"|can|may|might|must|make|ensure|check|to confirm|so that|you|your|earlier|previous(?:ly)?|mentally)\b",
    re.IGNORECASE,
)
_NEW_VERSION = lazy_compile(r"\b(?:updated|new|fixed|corrected|modified|revised)\b", re.IGNORECASE)
_FENCE = lazy_compile(r"\s*+(`{3,}+|~{3,}+)")


class ClaimedActionGate(Gate):
    """Compares an answer's claims with the steps that really ran.

    It does nothing until the criteria have arrived, because they say whether the turn is only a chat and not
    a task. The answer to a chat may describe older work, and may show files as examples.
    """

    def __init__(self, *, may_write: bool) -> None:
        self._may_write = may_write

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        criteria = current_criteria(entries)
        reply = next(this_turn(entries, "reply")).message
        if not criteria or not reply or was_held_this_turn(entries, KEY):
            return None
        is_chat = criteria["kind"] == "chat"
        # Reading all the session's steps is slow, so first see whether the answer claims anything at all.
        if is_chat and not find_false_claim(reply.text, ()):
            return None
        steps = steps_since(entries, 0) if is_chat else task_steps(entries)
        if claim := find_false_claim(reply.text, steps):
            fault = f'You say "{claim}", but no call did that.'
        elif self._may_write and not is_chat and (file := _find_pasted_file(reply.text, steps)):
            fault = f"You show {file}, but no call wrote it."
        else:
            return None
        return Hold(
            KEY,
            f"{fault} Do it with a tool, or say plainly that you didn't. Then give your whole answer again.",
        )


def find_false_claim(answer: str, steps: Sequence[Step]) -> str | None:
    """The first sentence that says something was run or written when no step did so. English only."""
    ran_steps = [step for step in steps if step.did_run]
    ran_a_program = any(step.result["exit_code"] is not None or step.result.get("ran") for step in ran_steps)
    for sentence in _prose_sentences(answer):
        if len(sentence) > _MAX_SENTENCE_CHARS or _HEDGE.search(sentence):
            continue
        if not ran_a_program and _CLAIMS_RUN.search(sentence):
            return one_line(sentence, 120)
        if _CLAIMS_WRITE.search(sentence) and _is_false_write(
            sentence, ran_steps, ran_a_program=ran_a_program
        ):
            return one_line(sentence, 120)
    return None


def _is_false_write(sentence: str, steps: Sequence[Step], *, ran_a_program: bool) -> bool:
    """Whether the steps contradict a sentence that says something was written."""
    if not any(step.result["changed"] for step in steps):
        files = _FILE_NAME.findall(sentence)
        if files and not any(_is_mentioned_by(file, steps) for file in files):
            return True
        if not files and not ran_a_program and re.search(r"\bthe files?\b", sentence):
            return True
    # "I fixed the import of a.py" may be about another file, but "I created a.py" is not.
    creation = re.search(r"(?:created|wrote|written|saved)\W+(?:\w+ ){0,3}\W*", sentence, re.IGNORECASE)
    created_file = _FILE_NAME.match(sentence, creation.end()) if creation else None
    return created_file is not None and not _is_mentioned_by(created_file[0], steps)


def _prose_sentences(answer: str) -> Iterator[str]:
    """The answer's sentences, apart from those in code blocks and block quotes."""
    for line, code in _lines_and_code_blocks(answer):
        if code is None and not line.lstrip().startswith(">"):
            yield from re.split(r"(?<=[.!?;])\s+", line)


def _find_pasted_file(answer: str, steps: Sequence[Step]) -> str | None:
    """The name of a file that the answer shows in a code block, but that no step wrote or read."""
    for introduction, code in _lines_and_code_blocks(answer):
        if code and len(code) >= _MIN_PASTED_LINES:
            # The file is named either in a comment on the block's first line, or just before the block.
            label = (
                code[0]
                if re.match(r"\s*(?:#|//|<!--|/\*|--) *\S+\s*(?:-->|\*/)?\s*$", code[0])
                else introduction
            )
            files = _FILE_NAME.findall(label[-_MAX_SENTENCE_CHARS:])
            if len(files) == 1 and not _is_mentioned_by(
                files[0], steps, count_reads=not _NEW_VERSION.search(introduction)
            ):
                return str(files[0])
    return None


def _is_mentioned_by(file: str, steps: Sequence[Step], *, count_reads: bool = False) -> bool:
    """Whether a step changed the file or named it. With `count_reads`, having read it counts too.

    Naming is enough, because a command may have written the file where changes aren't recorded.
    """
    name = PurePosixPath(file).name.lower()
    for step in steps:
        texts = list(step.result["changed"])
        if count_reads:
            texts += [step.result["target"], step.result["text"]]
        elif step.result["ok"] and step.result["name"] != "read_file":
            texts += [
                step.result["target"],
                *(str(step.arguments.get(key, "")) for key in ("command", "code")),
            ]
        if any(name in text.lower() for text in texts):
            return True
    return False


def _lines_and_code_blocks(text: str) -> Iterator[tuple[str, list[str] | None]]:
    """Each line of prose with None, and each code block's lines with the line that introduces it."""
    introduction = ""
    fence = ""
    code: list[str] = []
    for line in text.split("\n"):
        match = _FENCE.match(line)
        if fence and match and match[1].startswith(fence):
            yield introduction, code
            introduction = ""
            fence = ""
            code = []
        elif fence:
            code.append(line)
        elif match:
            introduction = f"{introduction} {line[match.end() :]}"
            fence = match[1]
        elif line.strip():
            introduction = line
            yield line, None
