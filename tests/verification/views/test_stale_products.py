"""No kind of view uses a build product or a cache that was made from other content."""

import os
import shlex
import sys

import pytest

from tests.execution.processes import posix_only
from tests.execution.sandbox.sandbox_rig import python_command
from tests.support import needs

pytestmark = [pytest.mark.slow, posix_only]

every_way = pytest.mark.parametrize(
    "options", [{"may_run_in_place": True}, {"expects_edits": True}], ids=["final", "frozen"]
)

SHOW_VALUE = f"{shlex.quote(sys.executable)} -c 'import package.sample as s; print(s.VALUE)'"
# Compiles `other.py` in the place of the sample's own compiled file, with a header that matches the sample.
COMPILE_OTHER = """
import importlib.util, py_compile, shutil
shutil.copystat('package/sample.py', 'other.py')
target = importlib.util.cache_from_source('package/sample.py')
py_compile.compile('other.py', target, invalidation_mode=py_compile.PycInvalidationMode.{})
"""
# A step that takes a moment, as a real build does.
MAKE = "make -s && sleep 0.05"
MAKEFILE = "product: src/source\n\tcp src/source product && printf '\\0' >> product\n"


@pytest.mark.parametrize("is_before_the_session", [False, True])
async def test_an_edit_that_keeps_a_files_size_and_time_is_seen_by_python(rig, is_before_the_session):
    rig.write({"package/sample.py": "VALUE = 1"})
    sample = rig.work / "package/sample.py"
    await rig.as_worker(SHOW_VALUE)
    written = sample.stat().st_mtime_ns
    sample.write_text("VALUE = 2")
    os.utime(sample, ns=(written, written))
    assert await rig.as_worker(SHOW_VALUE) == "1\n"
    if is_before_the_session:
        rig.begin_session()
    assert await rig.ok(SHOW_VALUE, may_run_in_place=True) == "2\n"


@pytest.mark.parametrize(
    ("mode", "is_before_the_session"),
    [("TIMESTAMP", False), ("UNCHECKED_HASH", False), ("UNCHECKED_HASH", True)],
)
async def test_a_compiled_file_with_other_code_in_it_is_not_used(rig, mode, is_before_the_session):
    rig.write({"package/sample.py": "VALUE = 1", "other.py": "VALUE = 2"})
    await rig.as_worker(python_command(COMPILE_OTHER.format(mode)))
    assert await rig.as_worker(SHOW_VALUE) == "2\n"
    if is_before_the_session:
        rig.begin_session()
    assert await rig.ok(SHOW_VALUE, may_run_in_place=True) == "1\n"


async def test_a_linked_folder_of_compiled_files_is_neither_used_nor_emptied(rig):
    rig.write({"package/sample.py": "VALUE = 1", "other.py": "VALUE = 2"})
    (rig.work / "package/__pycache__").symlink_to(rig.extra)
    await rig.as_worker(python_command(COMPILE_OTHER.format("TIMESTAMP")))
    assert await rig.ok(SHOW_VALUE, may_run_in_place=True) == "1\n"
    assert await rig.as_worker(SHOW_VALUE) == "2\n"


async def test_compiled_files_from_before_the_session_are_used_while_their_sources_are_unchanged(rig):
    rig.write({"package/sample.py": "VALUE = 1"})
    await rig.as_worker(SHOW_VALUE)
    rig.begin_session()
    assert "sample" in await rig.ok("ls package/__pycache__", may_run_in_place=True)


@every_way
@pytest.mark.parametrize(
    ("keep", "put_back"),
    [
        ("cp src/source kept", "mv kept src/source"),
        ("cp -p src/source kept", "cp -p kept src/source"),
        ("tar cf kept src", "tar xf kept"),
        ("cp -r src kept", "rm -r src && mv kept src"),
    ],
    ids=["mv", "cp -p", "tar", "a folder"],
)
async def test_make_sees_a_file_that_was_put_back_with_an_old_time(rig, options, keep, put_back):
    needs.program("make")
    rig.write({"Makefile": MAKEFILE, "src/source": "first"})
    await rig.as_worker(f"{keep} && printf second > src/source && {MAKE} && {put_back}")
    assert await rig.as_worker("make -s && cat product") == "second\0"
    assert await rig.ok("make -s && cat product", **options) == "first\0"


@every_way
async def test_make_builds_nothing_that_is_up_to_date(rig, options):
    needs.program("make")
    rig.write({"Makefile": MAKEFILE, "src/source": "first"})
    await rig.as_worker(f"cp src/source kept && {MAKE} && mv kept src/source && sleep 0.05 && make -B")
    await rig.ok("make -q", **options)


@every_way
async def test_cargo_sees_a_file_that_was_put_back_with_an_old_time(rig, options):
    rig.use_cargo()
    command = "cargo run -q --offline"
    manifest = '[package]\nname = "sample"\nversion = "0.1.0"\n'
    rig.write({"Cargo.toml": manifest, "kept": 'fn main() { print!("first") }'})
    rig.write({"src/main.rs": 'fn main() { print!("second") }'})
    assert await rig.as_worker(f"{command} && mv kept src/main.rs && {command}") == "secondsecond"
    assert await rig.ok(command, **options) == "first"
