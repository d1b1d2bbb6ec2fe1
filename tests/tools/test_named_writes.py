"""Which files a shell command names as the ones that it writes."""

import pytest

from otto.tools.shell.classify import classify_command
from otto.tools.shell.written_paths import named_writes


@pytest.mark.parametrize(
    ("command", "named", "not_named"),
    [
        ("pytest > 'my log' 2>&1 < in", ["my log"], ["in", "1"]),
        ("cat > a.py <<'EOF'\nrm b\nEOF", ["a.py"], ["b"]),
        ("sed -i.bak s/a/b/ src/*.py; sed s/a/b/ c", ["src/a.py"], ["src/.a.py", "src/d/a.py", "c"]),
        ("cd src && rm -rf old; (cd d; touch e); touch f", ["src/old/x/y", "src/d/e", "src/f"], ["old", "f"]),
        ("cp a b/", ["b/a"], ["a", "b/other"]),
        ("mv a new", ["a/x", "new/x"], ["b"]),
        ("mkdir -p new/inner", ["new", "new/inner"], ["new/inner/saved"]),
        ("timeout 5 bash -c 'echo 1 | tee -a out' && gcc m.c -o m", ["out", "m"], ["m.c"]),
        ("git checkout main; git checkout -- a; git mv b c", ["a", "b", "c"], ["main"]),
        ("ruff format .; rm -rf $DIR; cd $X; touch a; rm /work/b", ["b"], ["a", "x.py", "DIR"]),
    ],
)
def test_only_the_files_that_a_command_explicitly_writes_are_named(command, named, not_named):
    writes = named_writes(command).resolve_from("/work")
    covered = [
        name
        for name in named + not_named
        if writes.covers(f"/work/{name}", "any", {"/work/new"}.__contains__)
    ]
    assert covered == named


@pytest.mark.parametrize(
    ("command", "in_place"),
    [
        ("sed -i s/a/b/", True),
        ("sed -Ei.bak s/a/b/", True),
        ("sed --in-place=.bak s/a/b/", True),
        ("perl -pi -e s/a/b/", True),
        ("perl -0777pi -e s/a/b/", True),
        ("sed -n -es/i/j/p", False),
        ("perl -Ilib", False),
        ("perl -Mstrict", False),
    ],
)
def test_an_in_place_edit_both_names_its_file_and_makes_an_earlier_check_stale(command, in_place):
    writes = named_writes(f"{command} file").resolve_from("/work")
    assert writes.covers("/work/file", "any", set().__contains__) == in_place
    assert classify_command(f"make && {command} file").ran == ("first" if in_place else "last")
