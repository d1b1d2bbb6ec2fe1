"""Classifying shell commands as read-only, changing or irreversible, and their permission scopes."""

import subprocess
import sys

import pytest

from otto.core.tools import Effect
from otto.tools.shell.classify import classify_command
from tests.execution.processes import posix_only
from tests.support import needs

READ_ONLY_COMMANDS = [
    *r"""
ls && ls
ls -la ~/src *.py; pwd || true
cat a.txt | grep -v "x y" | head -5 | wc -l
cd x && ls 2>/dev/null
ls >/dev/null 2>&1 && echo "yes $HOME ${USER:-me} $?" >&2
rg -n 'foo\(' src --glob '*.py'
rg -n "a\|b$" src/*.py "src/$name"
grep -rn "TODO" . --include=*.py # note
git status --short && git log --oneline -5 && git diff HEAD~1 -- a.py
git -C ~/repo --no-pager show HEAD@{1}:a
git branch -a; git branch --list 'f*'; git tag; git remote -v; git stash list; git config user.name
sed -n 1,20p f; sed -n '/a/,$p' f; sed -E -e 's/[a-z]+/w/g;3q' f
find . -name '*.py' -not -path './.git/*' \( -type f \) | sort -rn | uniq -c
find . -print0 | xargs -0 grep -l x
awk -F: 'NR>1 {print $1}' f
sleep 1; seq 1 30000000; env; date +%s; printf '%s\n' a
LC_ALL=C sort f; env TZ=UTC date; timeout 5 cat f; time ls; command -v git
echo $(pwd) `pwd` "in $(ls | wc -l) files" "$a $b"; diff <(ls a) <(ls b)
for f in *.py; do wc -l "$f"; done
if [ -f "$x" ]; then cat x; else echo no; fi
(cd x; ls); { ls; }; wc < f; cat <<< hi; test -d x
python3 --version
echo 'git push; rm x > y $(z)'
""".strip().split("\n"),
    "# look\nls\npwd\n",
    "ls \\\n  -l",
    "cat <<'EOF'\n$(touch m)\nEOF",
    "cat <<EOF | wc -l\nhi $USER\nEOF\nls",
]

# Bash creates the file m for each of these.
COMMANDS_THAT_CREATE_M = [
    *r"""
ls && touch m
ls; touch m
ls | touch m
ls & touch m; wait
ls $(touch m)
ls "`touch m`"
ls > m
ls >> m
ls &> m
ls >& m
ls 2>m
ls <> m
> m
ls > /dev/null$(touch m)
cat <(touch m)
cat <<< $(touch m)
x=$(touch m) ls
echo ${x:-`touch m`}
echo "${x:-$(touch m)}"
echo `echo \`touch m\``
echo `echo '`; touch m; `'`
ls \ #; touch m
echo "a"#; touch m
x='a[$(touch m)]'; echo $((x))
x='a[$(touch m)]'; echo ${!x}
x='a[$(touch m)]'; [[ x -eq 1 ]]
x='$(touch m)'; echo ${x@P}
test -v 'a[$(touch m)]'
printf -v 'a[$(touch m)]' x
[ a > m ]
ls() { touch m; }; ls
env touch m
command touch m
time touch m
echo m | xargs touch
echo -om | xargs sort f
sort -o m f
sort -ro m f
sort --out=m f
sort f 2>/dev/null -o m
sort f "-"o m
sort f \-o m
sort f {-o,m}
sort f $'\x2do' m
sort f $(echo -o) m
x=-om; sort f "$x"
uniq f m
sed -n 'w m' f
sed 's/a/b/w m' f
sed -n -e p -e 'wm' f
sed 's/[/]/g;s/w m' f
awk '{print > "m"}' f
awk 'BEGIN {system("touch m")}'
find f -exec touch m \;
for x in 1; do touch m; done
if ls; then touch m; fi
""".strip().split("\n"),
    "ls\ntouch m",
    "ls\n\\touch m",
    "ls\n\\\ntouch m",
    "ls # a \\\ntouch m",
    "sort f -\\\no m",
    'echo "$\\\n(touch m)"',
    "cat <<EOF\n`touch m`\nEOF",
    "cat <<EOF\n  $(touch m)\nEOF",
    "cat <<EOF > m\nx\nEOF",
    "cat <<EOF | sh\ntouch m\nEOF",
    "cat <<E'O'F\nEOF\ntouch m\nE'O'F",
]

CHANGING_COMMANDS = r"""
./ls
/tmp/ls
$cmd
PATH=. ls
PATH=.; ls
for PATH in .; do ls; done
printf %n PATH; ls
LD_PRELOAD=x.so cat f
env GIT_EXTERNAL_DIFF=x git diff
ls {PATH}>/dev/null
find . -delete
find *
sed -i s/a/b/ f
sed 1e f
sed -f script f
rg --pre=sh x
rg x *
git -c core.pager=x log
git diff --output=m
git grep -Osh x
git branch new
git branch -D old
git branch --format -l new
git tag v1
git stash
git config user.name x
git config user.name --get
git remote add a b
git reflog expire
git commit -m 'git push'
git stash push
date -s now
hostname new
ls 'unclosed
ls &&
sudo ls
npm run publish-docs
curl https://example.com
curl -d x http://localhost:8000/a
find . -name mail -delete
""".strip().split("\n")

IRREVERSIBLE_COMMANDS = r"""
git push
git -C x -c a=b push origin main
ls && /usr/bin/git "push"
echo $(git push)
FOO=1 sudo -u me timeout 5 git push
bash -lc 'make && npm publish'
python -m twine upload dist/*
cargo +nightly publish
gh -R a/b pr create
gh api repos/a/b -X DELETE
curl -sX POST https://example.com
curl --data-binary @f https://example.com
rsync -a . me@example.com:x
cat f | mail me@example.com
git push; ls 'unclosed
""".strip().split("\n")


@pytest.mark.parametrize("command", READ_ONLY_COMMANDS)
def test_everyday_look_ups_only_read(command):
    classification = classify_command(command)
    assert (classification.effect, classification.scopes()) == (Effect.READ, ())


@pytest.mark.parametrize("command", COMMANDS_THAT_CREATE_M + CHANGING_COMMANDS)
def test_a_command_is_judged_by_all_of_its_parts(command):
    classification = classify_command(command)
    assert classification.effect == Effect.WORKSPACE
    assert classification.scopes()


@posix_only
def test_bash_agrees_that_the_writing_examples_write(tmp_path):
    (tmp_path / "f").write_text("a\n")
    wrote = []
    for command in COMMANDS_THAT_CREATE_M:
        subprocess.run([needs.program("bash"), "-c", command], cwd=tmp_path, input=b"", capture_output=True)
        if (tmp_path / "m").exists():
            wrote.append(command)
            (tmp_path / "m").unlink()
    assert wrote == COMMANDS_THAT_CREATE_M


@pytest.mark.parametrize("command", IRREVERSIBLE_COMMANDS)
def test_commands_that_affect_other_people_or_machines_are_irreversible(command):
    assert classify_command(command).effect == Effect.IRREVERSIBLE


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("pytest -q", ["pytest -q"]),
        ("ls && pytest -q | tail -5", ["pytest -q"]),
        ("make; ls; make test > log", ["make", "make test > log"]),
        ("cd web && npm test", ["cd web && npm test"]),
    ],
)
def test_each_part_that_does_more_than_read_has_a_scope(command, parts):
    assert classify_command(command).scopes() == tuple(f"run `{part}`" for part in parts)


@pytest.mark.parametrize(
    ("allowed", "other"),
    [
        ("make", "make > m"),
        ("make", "make $(echo clean)"),
        ("make", "cd .. && make"),
        ("make", "{ cd ..; }; make"),
        ("make", "CC=x make"),
        ("make", "{ make; } > m"),
        ("cd a && make", "false && cd a; make"),
        ("x=a; rm $x", "x=b; rm $x"),
        ("echo a; rm $_", "echo b; rm $_"),
        ("echo ls | sh", "echo rm x | sh"),
        ("echo a | cat > f", "echo b | cat > f"),
        ("echo a 2>&1 | sh", "echo b 2>&1 | sh"),
        ("sh <<E\nls\nE", "sh <<E\nrm x\nE"),
        ('ls() { rm "$1"; }; ls a', 'ls() { rm "$1"; }; ls b'),
        ("rm 'a b'", "rm 'a  b'"),
        ("rm " + "a" * 200, "rm " + "a" * 200 + " b"),
    ],
)
def test_allowing_one_command_never_allows_another(allowed, other):
    assert not set(classify_command(other).scopes()) <= set(classify_command(allowed).scopes())


@pytest.mark.parametrize(
    "command",
    [
        "ls && " * 1200 + "rm x",
        "echo " + "$(" * 900 + "rm" + ")" * 900,
        "ls " + "a" * 300_000 + "; rm x",
        "cat <<E\n" + "a $x " * 30_000 + "$(rm x)\nE",
        "rm \ud800",
    ],
    ids=len,
)
def test_an_extreme_command_gets_one_short_scope(command):
    (scope,) = classify_command(command).scopes()
    assert len(scope) < 120


def test_nothing_is_read_only_without_the_grammar():
    script = "import sys; sys.modules['tree_sitter_bash'] = None\n"
    script += "from otto.tools.shell.classify import classify_command as c; print(c('ls').effect)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "workspace"


def test_a_command_that_takes_too_long_to_parse_is_not_read_only(monkeypatch):
    command = "ls; " * 200
    assert classify_command(command).effect is Effect.READ
    monkeypatch.setattr("otto.tools.shell.parser._MAX_SECONDS", -1)
    classification = classify_command(command)
    assert (classification.effect, classification.is_parsed, classification.has_all_spellings) == (
        Effect.WORKSPACE,
        False,
        False,
    )


@pytest.mark.parametrize("padding", range(1015, 1022))
def test_a_character_split_between_two_chunks_is_read_whole(padding):
    command = f"rm {'a' * padding}漢字😀 b"
    assert classify_command(f"{command}; ls").changing_parts == (command,)
