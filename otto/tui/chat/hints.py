"""The key hints in the chat's footer, and the composer's placeholder text, for each state of the chat."""

# Each hint is a key and what it does. Those that don't fit are dropped from the end.
Hints = tuple[tuple[str, str], ...]

_COMMON = (("f1", "help"), ("/", "commands"), ("@", "files"), ("ctrl+o", "unfold"), ("ctrl+q", "quit"))
IDLE: Hints = (
    ("enter", "send"),
    ("ctrl+j", "new line"),
    *_COMMON,
    ("ctrl+y", "copy"),
    ("shift+tab", "permissions"),
    ("f2", "setup"),
    ("f3", "folder"),
    ("f4", "usage"),
    ("f5", "sessions"),
    ("ctrl+n", "new session"),
)
WORKING: Hints = (("escape", "stop"), ("enter", "queue"), ("ctrl+s", "steer"), *_COMMON)
# These hints are shown while a finished answer is being checked.
JUDGING: Hints = (("escape", "stop"), ("enter", "send"), *_COMMON)
# These hints are shown while the user looks at a step that a receipt cites.
AT_PROOF: Hints = (("escape", "back to the receipt"), ("ctrl+g", "next step"), *_COMMON)
QUEUED: Hints = (
    ("escape", "stop"),
    ("enter", "queue"),
    ("↑", "edit queued"),
    ("ctrl+s", "send now"),
    *_COMMON,
)
# These hints are shown while the user edits a queued message in the composer.
EDITING: Hints = (("enter", "put back (empty: drop)"), ("ctrl+s", "send now"), ("↑↓", "other queued"))
MENU: Hints = (("↑↓", "move"), ("tab", "complete"), ("enter", "choose"), ("escape", "close"))
# These hints are shown while the user searches their earlier messages.
SEARCH: Hints = (("enter", "use"), ("ctrl+r", "older"), ("↑↓", "move"), ("escape", "cancel"))
SHELL: Hints = (("enter", "run it in your shell, outside the sandbox; the model sees the output"),)

IDLE_PLACEHOLDER = "Ask, or describe a task"
WORKING_PLACEHOLDER = "Type your next message; it is sent when this turn is done"
JUDGING_PLACEHOLDER = "No need to wait: your next message starts at once"
QUESTION_PLACEHOLDER = "Answer the question above"
GO_ON_PLACEHOLDER = "Press Enter to go on, or type something else"
PLAN_PLACEHOLDER = "Press Enter to approve the plan, or say what to change"
SEARCH_PLACEHOLDER = "Type any words from the message that you want"
