"""Reading a file of questions as tasks for `otto eval-compare`.

The file has one JSON object on each line, or is one JSON list.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from pydantic import Field

from otto.core.errors import ConfigError
from otto.core.text import one_line, well_formed
from otto.evals.compare.answers import ANSWER_INSTRUCTION, normalize_answer
from otto.evals.compare.validation import UserRecord, validate_record
from otto.evals.task import Task

MAX_BYTES = 64 * 2**20
MAX_QUESTIONS = 20_000

Answers = str | int | float | list[str | int | float]
_ANSWERS_DESCRIPTION = "text, a number, or a list of them"


class QuestionRecord(UserRecord):
    """One question, as the user wrote it. docs/reference/eval-compare.md explains the fields."""

    id: str | int | None = Field(None, description="text or a whole number")
    question: str = Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", description="text that is not empty")
    answer: Answers = Field(description=_ANSWERS_DESCRIPTION)
    outdated: Answers = Field([], description=_ANSWERS_DESCRIPTION)
    stratum: str = Field("", description="text")
    requires: str | list[str] = Field([], description="a feature's name, or a list of them")
    files: dict[str, str] = Field({}, description="an object of file names and their text")
    seconds: float | None = Field(None, ge=1, le=1e7, description="a number from 1 to 10,000,000")


def read_questions(file: Path) -> list[Task]:
    tasks = []
    for number, (location, record) in enumerate(_read_records(file), 1):
        if number > MAX_QUESTIONS:
            raise ConfigError(f"{file} holds over {MAX_QUESTIONS:,} questions. Run them in parts.")
        question = validate_record(QuestionRecord, record, location)
        tasks.append(_to_task(question, f"{file.stem}-{number}", location))
    if not tasks:
        raise ConfigError(f'{file} holds no question. Write a line such as {{"question": …, "answer": …}}.')
    return tasks


def is_question(task: Task) -> bool:
    """Whether the task came from a file of questions, and not from a task folder."""
    return "answers" in task.data


def required_features(task: Task) -> Sequence[str]:
    """The features, such as "web", that an agent must have to be given this task.

    Only a question can require features. A task folder can't.
    """
    features: Sequence[str] = task.data.get("requires", ())
    return features


def write_question_files(task: Task, workspace: Path) -> None:
    for name, text in task.data["files"].items():
        file = workspace / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(well_formed(text).encode())


def _read_records(file: Path) -> Iterator[tuple[str, object]]:
    """Yield each record's location, for error messages, and its JSON value."""
    text = _read_text(file)
    if text.lstrip().startswith("["):
        records = _parse_json(text, str(file))
        assert isinstance(records, list)
        for number, record in enumerate(records, 1):
            yield f"{file}, question {number}", record
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            location = f"{file}, line {number}"
            yield location, _parse_json(line, location)


def _read_text(file: Path) -> str:
    try:
        with file.open("rb") as source:
            data = source.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{file} is over {MAX_BYTES // 2**20} MB. Run it in parts.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{file} can't be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _parse_json(text: str, location: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{location}: not valid JSON ({one_line(str(error))}). Correct it.") from None


def _to_task(question: QuestionRecord, default_id: str, location: str) -> Task:
    answers = _as_texts(question.answer)
    outdated = _as_texts(question.outdated)
    if not answers or not all(map(normalize_answer, [*answers, *outdated])):
        raise ConfigError(f"{location}: an answer is empty. Write it.")
    if set(map(normalize_answer, answers)) & set(map(normalize_answer, outdated)):
        raise ConfigError(f"{location}: an answer is both current and outdated. Keep it in one list.")
    for file in question.files:
        if not _stays_in_workspace(file):
            raise ConfigError(f"{location}: the file `{one_line(file, 80)}` must be a path in the workspace.")
    requires = [question.requires] if isinstance(question.requires, str) else question.requires
    return Task(
        id=default_id if question.id is None else str(question.id),
        prompt=f"{question.question.strip()}\n\n{ANSWER_INSTRUCTION}",
        data={
            "answers": answers,
            "outdated": outdated,
            "requires": sorted({feature.strip().lower() for feature in requires} - {""}),
            "files": question.files,
        },
        stratum=question.stratum.strip(),
        seconds=question.seconds,
    )


def _stays_in_workspace(path: str) -> bool:
    # `PureWindowsPath` accepts both kinds of slash, so it finds an absolute path or a `..` on any system.
    windows_path = PureWindowsPath(path)
    escapes = bool(windows_path.anchor) or ".." in windows_path.parts
    return not escapes and bool(PurePosixPath(path).parts) and "\0" not in path


def _as_texts(answers: Answers) -> list[str]:
    return [str(answer) for answer in answers] if isinstance(answers, list) else [str(answers)]
