"""How the runners for JavaScript, Go and Rust read a command line."""

import shlex

import pytest

from otto.verification.evidence.runners.registry import runner_named


def words(command):
    return shlex.split(command, posix=False)


@pytest.mark.parametrize(
    ("runner", "command", "length"),
    [
        ("node", "node --test test/a.js", 1),
        ("node", "node --import tsx --test", 1),
        ("node", "tsx --test src/*.test.ts", 1),
        ("node", "node script.js --test", 0),
        ("node", "node --test --help", 0),
        ("jest", "./node_modules/.bin/jest -t sum", 1),
        ("jest", "node --experimental-vm-modules node_modules/jest/bin/jest.js src", 3),
        ("jest", "jest --list-tests", 0),
        ("jest", "node --version", 0),
        ("vitest", "vitest", 1),
        ("vitest", "vitest run src", 2),
        ("vitest", "vitest list", 0),
        ("vitest", "vitest --version", 0),
        ("go", "go test ./...", 2),
        ("go", "go -C api test", 4),
        ("go", "go test -c", 0),
        ("go", "go test -list .", 0),
        ("go", "go vet ./...", 0),
        ("go", "go", 0),
        ("cargo", "cargo test sum", 2),
        ("cargo", "cargo +nightly --offline t", 4),
        ("cargo", "cargo test --no-run", 0),
        ("cargo", "cargo test -- --list", 0),
        ("cargo", "cargo run test", 0),
        ("cargo", "cargo", 0),
    ],
)
def test_only_a_command_that_runs_tests_has_a_start(runner, command, length):
    assert runner_named(runner).start_length(words(command)) == length


@pytest.mark.parametrize(
    ("runner", "arguments", "essential", "whole_suite"),
    [
        ("node", "--test --test-reporter spec test/a.js", "--test test/a.js", "--test"),
        ("node", "--test --watch --test-name-pattern=a", "--test --test-name-pattern=a", "--test"),
        ("node", "--import tsx --test 'src/*.ts'", "--import tsx --test 'src/*.ts'", None),
        ("jest", "--bail 1 -u src -t 'a b' --watchAll=false", "src -t 'a b'", ""),
        ("jest", "--reporters default summary -c a.json", "-c a.json", None),
        ("jest", "--roots a b --verbose src", "src --roots a b", "--roots a b"),
        ("jest", "--test-name-pattern a --run-in-band", "--testNamePattern a --runInBand", "--runInBand"),
        ("vitest", "src --reporter verbose --outputFile.json a --bail 1", "src", ""),
        ("vitest", "--changed main --silent true -c a.ts -t b", "-c a.ts -t b", "-c a.ts"),
        ("go", "-v -count=1 -race ./a -run TestA", "-race ./a -run TestA", "./... -race"),
        ("go", "-C api --failfast -tags x -coverprofile c .", "-C api -tags x .", "-C api ./... -tags x"),
        ("go", "./a -update -args -v b", "./a -args -v b", "./... -args -v b"),
        ("cargo", "-q sum -- --nocapture", "sum", ""),
        ("cargo", "--lib -F x -- --exact a", "--lib -F x -- --exact a", "-F x"),
        ("cargo", "-p a -- --test-threads 1", "-p a -- --test-threads 1", "--workspace -- --test-threads 1"),
    ],
)
def test_arguments_lose_output_options_and_then_the_choice_of_tests(
    runner, arguments, essential, whole_suite
):
    assert runner_named(runner).essential_arguments(words(arguments)) == words(essential)
    expected = essential if whole_suite is None else whole_suite
    assert runner_named(runner).whole_suite_arguments(words(arguments)) == words(expected)
