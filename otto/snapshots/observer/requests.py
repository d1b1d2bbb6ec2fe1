"""The request that Otto sends to an observer, as one line of JSON. Import it only under `TYPE_CHECKING`.

The observer answers with an empty line, once all its changes so far are in a finished pending file.
"""

from typing import TypedDict


class ObserverSettings(TypedDict):
    """What an observer should record from now on. All paths are absolute."""

    tracked: list[str]
    # Git hook folders that lie in a rebuilt path, and are tracked all the same.
    hook_folders: list[str]
    hidden: list[str]
    # The cap on the size of the blob store.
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
