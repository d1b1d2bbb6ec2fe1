"""Recording which files each tool call changes, and saving their old content, so that undo can restore them.

Changes are found in one of three ways:

1. A file tool names its paths, and only those are compared before and after the call (`path_snapshot`).
2. In the Linux sandbox, a separate process sees each write before it happens (`observer`).
3. Anywhere else, the whole workspace is scanned before and after the call (`scan`).

Terms used throughout:

- A *change* is a path with its *state* before and after. Both are JSON in the session log (`change_format`).
- A *blob* is the saved content of a file. It is stored under its *digest*, a SHA-256 (`blob_store`).
- A *stamp* is a file's mode, size, times and inode, which change when the file does (`files.stamps`).
- A *version* is a stamp and a digest: what was at a path at one moment (`file_versions`).
- A *tracked folder* is the workspace, or an extra folder that the user has added (`scope`).
- A *rebuilt* path, such as `node_modules`, is one that a tool can make again. It isn't saved (`rebuilt`).
- A *gap* is a sentence for the user about something that undo can't take back.
- A *pending file* holds the observer's changes until they are in the session log (`pending`).

Start reading at `tracker`, which has the only class that the agent calls around a tool call. That class runs
`change_finder` on the thread pools in `threads`. The finder gets versions in one of the three ways,
`differences` turns them into changes, and `log_preparation` finishes them as a `call_changes.CallChanges`.
Later, `report` shows changes as a diff, and `restore` undoes them. `limits` has the sizes and the time
limits.

The other modules each answer one question: `obstacles` (could undo take this call back?), `other_sessions`
(what did another Otto change?), `repositories` (which changes in `.git` can be undone?) and
`run_later_changes` (which changes need the user's approval?).

Every turn imports `tracker`, even one with no tool call, so `tracker` imports most of the package lazily.
"""
