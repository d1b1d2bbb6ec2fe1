"""The lock that sessions and settings files share."""

import pytest

from otto.storage.lock import ExclusiveLock, LockBusy, LockUnusable


def test_a_lock_is_busy_until_it_is_released(tmp_path):
    first = ExclusiveLock(tmp_path / "lock", wait_seconds=0)
    with pytest.raises(LockBusy):
        ExclusiveLock(tmp_path / "lock", wait_seconds=0)
    first.release()
    ExclusiveLock(tmp_path / "lock", wait_seconds=0).release()


def test_a_lock_in_a_missing_folder_is_unusable_and_not_busy(tmp_path):
    with pytest.raises(LockUnusable):
        ExclusiveLock(tmp_path / "missing" / "lock", wait_seconds=0)
