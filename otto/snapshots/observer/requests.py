"""The request that Otto sends to an observer, the process that watches a sandbox's writes.

It is one line of JSON. Import this module only under `TYPE_CHECKING`.

The observer answers with an empty line, once all its changes so far are in a finished pending file (see
`otto.snapshots.pending`).
"""

from typing import TypedDict


class ObserverSettings(TypedDict):
    """What an observer should record from now on. All paths are absolute."""

    tracked: list[str]
    # Git hook folders that are tracked even though they are inside a folder such as `node_modules`.
    hook_folders: list[str]
    hidden: list[str]
    # The size limit of the blob store, where the observer saves the content of files.
    cap_bytes: int
    turn_began: int


class ObserverRequest(ObserverSettings):
    """The settings, with the fields that tell an observer where to write."""

    # The blob store's folder.
    store: str
    session: str
    # The observer's name, which goes in the names of its pending files.
    writer: str
    # Folders in which writes are allowed and aren't recorded.
    untracked: list[str]
