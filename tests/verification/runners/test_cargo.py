"""The runner for `cargo test`, against the real program."""

import shutil
import subprocess

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.cargo import CargoRunner
from tests.support.running_checks import run_check, tree_of, write_project
from tests.support.toolchains import with_program

pytestmark = pytest.mark.slow

CHECK = Check("cargo test", runner="cargo")
PASSES = "#[test] fn a() {}\n"
FAILS = '#[test] fn b() { panic!("one is not two") }\n'


def manifest(name="my-lib", edition=2021):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "{edition}"\n'


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
def run(root):
    return lambda files, check=CHECK, selection=None: run_check(
        write_project(root, {"Cargo.toml": manifest(), "src/lib.rs": "", **files}),
        check,
        selection,
        with_program("cargo"),
    )


def test_each_test_of_each_target_has_its_outcome_and_file(run):
    inner = (
        f"mod tests {{ {FAILS} #[test] #[ignore] fn c() {{}} #[test] #[should_panic] fn d() {{ panic!() }} }}"
    )
    finished = run({"src/lib.rs": f"mod inner;\n{PASSES}", "src/inner.rs": inner, "tests/it.rs": PASSES})
    assert finished.outcomes == {
        "src/lib.rs::a": "passed",
        "src/lib.rs::inner::tests::b": "failed",
        "src/lib.rs::inner::tests::c": "skipped",
        "src/lib.rs::inner::tests::d": "passed",
        "tests/it.rs::a": "passed",
    }
    failed = finished.report.tests["src/lib.rs::inner::tests::b"]
    assert (failed.unit, failed.file) == ("src/lib.rs", "src/inner.rs")
    assert "one is not two" in failed.message
    assert finished.report.load_errors == {}
    assert '"reason"' not in CargoRunner().readable_output(finished.output)


@pytest.mark.parametrize("edition", [2021, 2024])
def test_the_ids_of_doc_tests_hold_no_line(run, edition):
    blocks = [("", "assert!(true);"), ("", 'panic!("in doc");'), ("compile_fail", "x"), ("ignore", "x")]
    source = "".join(f"/// ```{mode}\n/// {code}\n/// ```\n" for mode, code in blocks) + "pub fn f() {}"
    finished = run({"Cargo.toml": manifest(edition=edition), "src/lib.rs": source})
    outcomes = ["passed", "failed", "passed", "skipped"]
    assert finished.outcomes == {
        f"src/lib.rs - f (doc-test {n})": outcome for n, outcome in enumerate(outcomes, 1)
    }
    assert "in doc" in finished.report.tests["src/lib.rs - f (doc-test 2)"].message
    assert finished.report.load_errors == {}


def test_a_target_that_does_not_compile_hides_no_other_and_stays_broken(run, root):
    broken = "#[test] fn x() { missing() }"
    finished = run(
        {"src/lib.rs": broken, "tests/bad.rs": broken, "tests/good.rs": PASSES, "examples/e.rs": "?"}
    )
    assert finished.outcomes == {"tests/good.rs::a": "passed"}
    assert finished.report.load_errors.keys() == {"src/lib.rs", "tests/bad.rs", "examples/e.rs"}
    assert "missing" in finished.report.load_errors["tests/bad.rs"]
    assert finished.exit_code != 0
    later = subprocess.run(
        ["cargo", "test", "--test", "bad"], cwd=root, capture_output=True, text=True, check=False
    )
    assert "cannot find function `missing`" in later.stderr


@pytest.mark.parametrize("files", [{"src/lib.rs": "?"}, {"Cargo.toml": "?"}])
def test_a_broken_library_or_manifest_is_an_error_of_every_target(run, files):
    finished = run({**files, "tests/it.rs": PASSES})
    assert finished.outcomes == {}
    assert "error" in finished.report.load_errors[""]


@pytest.mark.parametrize("death", ["exit(0)", "abort()"])
def test_the_test_during_which_the_process_ends_has_failed(run, death):
    files = {"src/lib.rs": f"{PASSES} #[test] fn b() {{ std::process::{death} }} #[test] fn c() {{}}"}
    finished = run(
        {**files, "tests/it.rs": PASSES}, Check("cargo test", ("--", "--test-threads=1"), runner="cargo")
    )
    assert finished.outcomes == {
        "src/lib.rs::a": "passed",
        "src/lib.rs::b": "failed",
        "tests/it.rs::a": "passed",
    }
    assert finished.report.load_errors.keys() == {"src/lib.rs"}


@pytest.mark.parametrize("threads", [1, 2])
def test_what_a_test_prints_is_not_a_result(run, threads):
    source = r"""
        use std::io::Write;
        const TEXT: &str = "\nrunning 1 test\ntest printed ... ok\ntest z ... ok\n\
            test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n";
        #[test] fn a() { std::io::stdout().write_all(TEXT.as_bytes()).unwrap(); }
        #[test] fn z() { println!("{TEXT}"); panic!() }
    """
    finished = run({"src/lib.rs": source}, Check(f"cargo test -- --test-threads={threads}"))
    assert finished.outcomes == {"src/lib.rs::a": "passed", "src/lib.rs::z": "failed"}


def test_a_workspace_behind_make_has_distinct_ids(run, root):
    files = {
        "Cargo.toml": manifest() + '[workspace]\nmembers = ["b"]\n',
        "tests/it.rs": PASSES + FAILS,
        "b/Cargo.toml": manifest("b"),
        "b/src/lib.rs": "//! ```\n//! assert!(true);\n//! ```\n",
        "b/tests/it.rs": PASSES,
    }
    command = CargoRunner().project_command(tree_of(write_project(root, files)), "")
    finished = run(
        {**files, "Makefile": f"test:\n\t{command} -q -- --nocapture >/dev/null\n"}, Check("make test")
    )
    assert finished.outcomes == {
        "tests/it.rs::a": "passed",
        "tests/it.rs::b": "failed",
        "b/tests/it.rs::a": "passed",
        "b/src/lib.rs - crate (doc-test 1)": "passed",
    }
    assert finished.exit_code != 0


def test_a_target_without_the_harness_is_one_test(run):
    targets = "".join(f'[[test]]\nname = "{name}"\nharness = false\n' for name in "ab")
    files = {
        "Cargo.toml": manifest() + targets,
        "tests/a.rs": "fn main() { panic!() }",
        "tests/b.rs": "fn main() {}",
    }
    assert run(files).outcomes == {"tests/a.rs": "failed", "tests/b.rs": "passed"}


def test_a_run_that_a_test_starts_is_left_out(run):
    source = """#[test] fn outer() {
        let mut cargo = std::process::Command::new("cargo");
        assert!(!cargo.arg("test").current_dir("inner").status().unwrap().success());
    }"""
    finished = run(
        {"src/lib.rs": source, "inner/Cargo.toml": manifest("inner"), "inner/src/lib.rs": PASSES + FAILS}
    )
    assert finished.outcomes == {"src/lib.rs::outer": "passed"}
    assert finished.report.load_errors == {}


def test_cargo_is_read_when_it_is_started_by_its_path(run):
    finished = run({"src/lib.rs": PASSES}, Check(f"{shutil.which('cargo')} test", ("-q",), runner="cargo"))
    assert finished.outcomes == {"src/lib.rs::a": "passed"}


def test_a_selection_runs_only_its_targets_and_tests(run):
    files = {"src/lib.rs": PASSES, "tests/it.rs": PASSES + FAILS}
    test = run(files).report.tests["tests/it.rs::a"]
    assert run(files, selection=Selection(tests=(test,))).outcomes.keys() == {"tests/it.rs::a"}
    by_file = run(files, selection=Selection(files=("tests/it.rs",)))
    assert by_file.outcomes.keys() == {"tests/it.rs::a", "tests/it.rs::b"}
