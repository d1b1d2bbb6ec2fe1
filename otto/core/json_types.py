"""The JSON values that entries and events are made of: messages, file changes, marks and so on.

Building these classes takes time, so import this module only under `TYPE_CHECKING`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from otto.core.statuses import CallOutcome

# To mypy these are plain types. The string in each `Annotated` names a check in
# `otto.sessions.json_validator`, which the value must pass when a session is imported.
Count = Annotated[int, "count"]
PositiveCount = Annotated[int, "positive count"]
Amount = Annotated[float, "amount"]
CountPair = Annotated[list[Count], "pair"]
FolderPath = Annotated[str, "folder path"]
ModelName = Annotated[str, "model name"]


class UsageJson(TypedDict):
    """Token counts. `input_tokens` includes both cache counts, and `output_tokens` includes thinking."""

    input_tokens: Count
    cache_read_tokens: Count
    cache_write_tokens: Count
    output_tokens: Count


class CostJson(TypedDict):
    """A cost in dollars, or None if it isn't known."""

    cost: Amount | None
    # Whether the true cost may be higher.
    cost_partial: bool


class ToolSpecJson(TypedDict):
    """A tool as it is described to the model. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


# What a vendor sent with a block and wants back unchanged, such as a signature.
NativeJson = Annotated[Mapping[str, Any], "vendor data"]


class StoredText(TypedDict):
    """A block of a model's answer or of its reasoning."""

    type: Literal["text", "thinking"]
    text: str
    native: NotRequired[NativeJson | None]


class StoredToolCall(TypedDict):
    """A block in which the model calls a tool."""

    type: Literal["tool_call"]
    id: str
    name: str
    arguments: NotRequired[Mapping[str, Any]]
    # The arguments as the model wrote them, if they were not a JSON object.
    malformed: NotRequired[str | None]
    native: NotRequired[NativeJson | None]


class StoredImage(TypedDict):
    """A block that holds an image which the model made."""

    type: Literal["image"]
    media_type: str
    base64: str


class StoredOpaque(TypedDict):
    """A block that only its own vendor understands."""

    type: Literal["opaque"]
    native: NativeJson


StoredBlock = Annotated[StoredText | StoredToolCall | StoredImage | StoredOpaque, "tagged by type"]


class StoredMessage(TypedDict):
    """A reply's `Message` as the log stores it."""

    role: Literal["assistant"]
    blocks: list[StoredBlock]
    origin: Literal["person", "model", "tool", "harness"]
    model: ModelName | None
    # A fingerprint of everything that the model had been sent when it wrote this message.
    prefix: str | None


class AttachedImage(TypedDict):
    """An image that the user attached to a message."""

    media_type: Annotated[str, "image type"]
    base64: Annotated[str, "base64"]


class FileState(TypedDict):
    """What is at a path at one moment."""

    kind: Literal["file", "link", "folder"]
    # The SHA-256 of the content. It is None for a folder, and for content that was not saved.
    digest: Annotated[str, "sha256"] | None
    mode: Count
    size: Count


# `from` is a Python keyword, so it can't be declared in a class body.
_MovedFrom = TypedDict("_MovedFrom", {"from": NotRequired[str]})


class FileChange(_MovedFrom):
    """How one path changed.

    `before` or `after` is None if nothing was at the path then. `from` is a moved file's old path.
    """

    path: str
    before: FileState | None
    after: FileState | None
    # True if Otto can't tell whether its command or someone else made the change.
    unsure: NotRequired[bool]
    # Whether git ignores the path.
    ignored: NotRequired[bool]
    # Whether a background job made the change, rather than the call that it is recorded with.
    background: NotRequired[bool]
    # This is set if the file was moved here. It says whether the file came from inside or from outside the
    # places that undo saves.
    moved: NotRequired[Literal["", "inside", "outside"]]
    inode: NotRequired[int]


class RunsLaterFile(TypedDict):
    """A changed file that another program may run later, such as a git hook."""

    path: str
    # What sort of file it is, in words for the user.
    kind: str
    # "set_aside" means that Otto took the change back until the user approves it. "approved" means that the
    # user did so, and "stays" that Otto left the change in place.
    state: Literal["set_aside", "approved", "stays"]
    # The file that holds the content which was set aside.
    copy: NotRequired[str]


class FileChangeFields(TypedDict, total=False):
    """The fields in which a `tool_result` or a `notice` records changes to files. Empty ones are left out."""

    files: list[FileChange]
    # A sentence for each change that Otto couldn't record, and so can't undo.
    gaps: list[str]
    # The changed paths that build tools can make again, such as `node_modules`.
    rebuilt: list[str]
    runs_later: list[RunsLaterFile]


class ChangedFile(TypedDict):
    """A row of a receipt's list of files. `added` and `removed` count lines, where Otto could count them."""

    path: str
    change: Literal["added", "edited", "deleted", "mode"]
    added: Count | None
    removed: Count | None
    # True if the change may not be Otto's.
    uncertain: NotRequired[bool]


class RestoredFile(TypedDict):
    """A file that an undo or a redo changed, as its event reports it."""

    path: str
    change: Literal["restored", "removed", "recreated"]


class SkippedFile(TypedDict):
    """A file that an undo or a redo left alone."""

    path: str
    reason: str


class StepEvidence(TypedDict):
    """A tool call that the judge cites."""

    step: Count
    turn: Count
    # The delegate, judge or check that made the call. It is None for the main conversation.
    job: str | None
    name: str
    target: str
    outcome: CallOutcome
    exit_code: int | None
    summary: str


class WalkStepEvidence(StepEvidence):
    """A walk through an app. It is `stale` if the code changed afterwards."""

    stale: bool


class CheckRunJson(TypedDict):
    """One run that Otto made of a check."""

    # The command, with its folder.
    command: str
    # Which files it ran on: the starting ones, the final ones, or a crossing of the two.
    files: Literal["before", "after", "old tests on new code", "new tests on old code"]
    # It is None if the run timed out or never started.
    exit_code: int | None
    # The outcome in a few words, such as "213 passed, 1 failed".
    summary: str
    seconds: Amount
    # The output, shortened to its failure lines and its end.
    output: str


class MeasuredTestsJson(TypedDict):
    """What Otto's runs show about the tests. Each list holds test ids."""

    # How many tests ran on the final files.
    ran: Count
    # They pass now and fail on the old code. New tests count.
    fixed: list[str]
    # They passed before and fail now.
    broken: list[str]
    still_failing: list[str]
    removed: list[str]
    # They ran before and are skipped now.
    skipped: list[str]
    # They pass now, but their old form fails on the new code.
    edited: list[str]
    # They are new and fail.
    new_failing: NotRequired[list[str]]
    # They gave different results on the same files, and count for nothing.
    flaky: NotRequired[list[str]]
    # They fail because the sandbox stopped them, and count for nothing.
    blocked: NotRequired[list[str]]
    # How many tests are new.
    added: NotRequired[Count]
    # The files whose tests, test data or test settings changed. If there are none, the tests are untouched.
    changed_files: NotRequired[list[str]]
    # The commands that Otto took for the project's tests.
    commands: NotRequired[list[str]]


# What must be shown for a criterion to be met. `docs/reference/verification.md` has the rule for each.
Proof = Literal["fixed", "kept", "passes", "fails", "record", "answer"]
Met = Literal["yes", "no", "blocked", "unknown"]
# A mark is based on cited steps, on the answer's text alone, on one of the user's check commands, on
# Otto's own runs, or on nothing.
Basis = Literal["steps", "answer", "check", "runs", "none"]


class CriterionMark(TypedDict):
    """Whether one criterion was met, and why."""

    text: str
    met: Met
    why: str
    # The numbers of the steps that the judge cited.
    steps: list[Count]
    # The kind of evidence that the mark is based on.
    basis: Basis
    evidence: list[StepEvidence]
    # Sessions from early versions of Otto lack it.
    proof: NotRequired[Proof]
    # What Otto's own runs found, such as "failed before, passes now", and the tests that it is about.
    measured: NotRequired[str]
    tests: NotRequired[list[str]]
    # Whether a run that could have gone the other way shows that it is met.
    shown: NotRequired[bool]
    # The indexes of those runs in the receipt's `runs`.
    runs: NotRequired[list[Count]]


class ModelCallCount(TypedDict):
    """How many calls a turn made to one model in one seat."""

    model: str
    seat: str
    calls: Count


class StoredBullet(TypedDict):
    """One line of a compaction's summary."""

    text: str
    # The first and last index of each run of entries that the line stands for.
    covers: Annotated[list[CountPair], "not empty"]
    # Whether Otto's own code wrote the line, and not a model.
    by_code: bool


class OutlineSectionJson(TypedDict):
    """A planned section of a long document. One model call writes it."""

    # The section's name on screen.
    heading: str
    words: int
    # What the section should cover.
    brief: str
    # The headings that the section has in the document.
    headings: list[str]
    # Whether it starts under the last heading of the section before it.
    continues: bool


class RunningJobJson(TypedDict):
    """A background job that is still running."""

    job: int
    command: str
