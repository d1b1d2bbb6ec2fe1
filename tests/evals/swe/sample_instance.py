"""A small instance in SWE-bench's format, and an image for it that has copies of the fix to be removed."""

import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.support import needs

_NATIVE, _FOREIGN = ("arm64", "amd64") if platform.machine() == "aarch64" else ("amd64", "arm64")
# The foreign image only has the label of another architecture, so it needs no emulator.
IMAGE, FOREIGN_IMAGE = (
    f"localhost/sweb.eval.{name}.otto_1776_tally-1:latest" for name in (_NATIVE, _FOREIGN)
)
BUG_TEST, OLD_TEST, HINT = "test_zebra_keeps_its_sign", "test_yak_adds_up", "Look at the quokka line."
ISSUE = "total drops the {sign} of negative numbers: 5 and -2 give 7. É"
FIX_LINE = "sum=$((sum + number)) # signed on purpose"
BUGGY = "total() {\n  sum=0\n  for number; do\n    sum=$((sum + ${number#-}))\n  done\n  echo $sum\n}\n"
FIXED = BUGGY.replace("sum=$((sum + ${number#-}))", FIX_LINE)

_CHECKS = f"""check {OLD_TEST} "$(total 1 2)" 3
check {BUG_TEST} "$(total 5 -2)" 3
"""
_RUNNER = """#!/bin/bash
. tally/total.sh
check() { if [ "$2" = "$3" ]; then echo "PASSED $1"; else echo "FAILED $1"; code=1; fi; }
. "$1"
exit ${code:-0}
"""
_ACTIVATE = """[ $# = 0 ] || return 1
conda() { export CONDA_DEFAULT_ENV=$2 PATH=/opt/miniconda3/envs/$2/bin:$PATH; }
"""
_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PATH": os.environ["PATH"]}


def record(**changes):
    return {
        "instance_id": "otto__tally-1",
        "repo": "otto/tally",
        "version": "1.0",
        "image": IMAGE,
        "base_commit": "a" * 40,
        "problem_statement": ISSUE,
        "hints_text": HINT,
        "patch": "diff",
        "test_patch": "",
        "FAIL_TO_PASS": f'["{BUG_TEST}"]',
        "PASS_TO_PASS": f'["{OLD_TEST}"]',
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "eval_script": "true",
    } | changes


def build(podman, root):
    """Build the images. Return the instance, and the commit of its fix."""

    def write_file(path, text):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
        (root / path).chmod(0o755)

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=root / "testbed", env=_ENV, text=True)

    def commit(message):
        git("add", "--all")
        git("commit", "-qm", message)
        return git("rev-parse", "HEAD").strip()

    _install_programs(root)
    write_file("etc/passwd", "root:x:0:0::/root:/bin/bash\n")
    write_file("opt/miniconda3/bin/activate", _ACTIVATE)
    write_file("opt/miniconda3/envs/testbed/bin/run-checks", _RUNNER)
    write_file("testbed/tally/total.sh", BUGGY)
    write_file("testbed/README", "Adds numbers.\n")
    write_file("testbed/.gitignore", "*.log\n")
    git("init", "-q", "--template=")
    base = commit("Add total")
    git("tag", "-a", "v1", "-m", "First release")
    git("checkout", "-qb", "future")
    write_file("testbed/tally/total.sh", FIXED)
    write_file("testbed/checks.sh", _CHECKS)
    fix = commit("Keep the sign")
    git("tag", "v2")
    git("update-ref", "refs/remotes/origin/main", fix)
    patch, test_patch = (git("diff", base, fix, "--", path) for path in ("tally", "checks.sh"))
    git("checkout", "-q", "-")
    git("gc", "-q")
    write_file("testbed/.git/ORIG_HEAD", fix)
    # What installing leaves behind is not the agent's work.
    write_file("testbed/README", "Adds numbers. Installed.\n")
    write_file("testbed/installed.txt", "yes\n")
    write_file("opt/miniconda3/lib/tally/total.sh", FIXED)
    write_file("opt/older/tally/total.sh", BUGGY)
    write_file("root/tests.diff", test_patch)
    with tarfile.open(archive := root.with_suffix(".tar"), "w") as tar:
        tar.add(root, ".")
    for image, architecture in ((IMAGE, _NATIVE), (FOREIGN_IMAGE, _FOREIGN)):
        podman("import", f"--arch={architecture}", "--change=ENV PATH=/usr/bin:/bin", archive, image)
    script = f"""#!/bin/bash
set -uxo pipefail
source /opt/miniconda3/bin/activate
conda activate testbed
cd /testbed
git apply - <<'END'
{test_patch}END
: '>>>>> Start Test Output'
run-checks checks.sh
: '>>>>> End Test Output'
"""
    return record(base_commit=base, patch=patch, test_patch=test_patch, eval_script=script), fix


def _install_programs(root):
    """Install Busybox, and this machine's copies of the GNU programs that a real image has."""
    for name in ("bin", "usr/bin", "tmp", "root", "dev", "proc"):
        (root / name).mkdir(parents=True)
    shutil.copy(busybox := needs.program("busybox"), root / "bin/busybox")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox", "bash"}:
        (root / "bin" / name).symlink_to("busybox")
    (root / "bin/bash").symlink_to("/usr/bin/bash")
    for name in ("bash", "git", "grep", "find", "env"):
        shutil.copy(program := needs.program(name), root / "usr/bin" / name)
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
            (copy := root / Path(library).relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)
