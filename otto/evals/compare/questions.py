"""A file of questions, as tasks: one JSON object a line, or one JSON list."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from pydantic import Field

from otto.core.errors import ConfigError
from otto.core.text import one_line, well_formed
from otto.evals.benchmark import Task
from otto.evals.compare.answers import INSTRUCTION, plain
from otto.evals.compare.validation import Form, filled

MAX_BYTES, MAX_QUESTIONS = 64 * 2**20, 20_000

Answers = str | int | float | list[str | int | float]
_ANSWERS = "text, a number, or a list of them"


class Question(Form):
    id: str | int | None = Field(None, description="text or a whole number")
    question: str = Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", description="text that is not empty")
    answer: Answers = Field(description=_ANSWERS)
    outdated: Answers = Field([], description=_ANSWERS)
    stratum: str = Field("", description="text")
    requires: str | list[str] = Field([], description="a feature's name, or a list of them")
    files: dict[str, str] = Field({}, description="an object of file names and their text")
    seconds: float | None = Field(None, ge=1, le=1e7, description="a number from 1 to 10,000,000")


def read_questions(file: Path) -> list[Task]:
    tasks = []
    for number, (where, record) in enumerate(_records(file), 1):
        if number > MAX_QUESTIONS:
            raise ConfigError(f"{file} holds over {MAX_QUESTIONS:,} questions. Run them in parts.")
        tasks.append(_task(filled(Question, record, where), f"{file.stem}-{number}", where))
    if not tasks:
        raise ConfigError(f'{file} holds no question. Write a line such as {{"question": …, "answer": …}}.')
    return tasks


def is_question(task: Task) -> bool:
    return "answers" in task.data


def lay_out(task: Task, workspace: Path) -> None:
    for name, text in task.data["files"].items():
        (file := workspace / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(well_formed(text).encode())


def _records(file: Path) -> Iterator[tuple[str, object]]:
    try:
        with file.open("rb") as source:
            data = source.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{file} is over {MAX_BYTES >> 20} MB. Run it in parts.")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{file} can't be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if text.lstrip().startswith("["):
        listed = _parsed(text, str(file))
        assert isinstance(listed, list)
        yield from ((f"{file}, question {number}", record) for number, record in enumerate(listed, 1))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield (where := f"{file}, line {number}"), _parsed(line, where)


def _parsed(text: str, where: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{where}: not valid JSON ({one_line(str(error))}). Correct it.") from None


def _task(question: Question, name: str, where: str) -> Task:
    answers, outdated = _listed(question.answer), _listed(question.outdated)
    if not answers or not all(map(plain, [*answers, *outdated])):
        raise ConfigError(f"{where}: an answer is empty. Write it.")
    if set(map(plain, answers)) & set(map(plain, outdated)):
        raise ConfigError(f"{where}: an answer is both current and outdated. Keep it in one list.")
    for file in question.files:
        windows = PureWindowsPath(file)
        if windows.anchor or ".." in windows.parts or not PurePosixPath(file).parts or "\0" in file:
            raise ConfigError(f"{where}: the file `{one_line(file, 80)}` must be a path in the workspace.")
    requires = [question.requires] if isinstance(question.requires, str) else question.requires
    data = {
        "answers": answers,
        "outdated": outdated,
        "requires": sorted({feature.strip().lower() for feature in requires} - {""}),
        "files": question.files,
    }
    prompt = f"{question.question.strip()}\n\n{INSTRUCTION}"
    name = name if question.id is None else str(question.id)
    return Task(name, prompt, data, question.stratum.strip(), seconds=question.seconds)


def _listed(given: Answers) -> list[str]:
    return [str(each) for each in (given if isinstance(given, list) else [given])]
