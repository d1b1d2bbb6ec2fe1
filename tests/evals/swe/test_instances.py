"""Reading SWE-bench's data sets and the grader's logs, without a container."""

import json
import subprocess

import pytest

from otto.core.errors import ConfigError, OttoError
from otto.evals.swe.engine import ContainerEngine
from otto.evals.swe.grader import SweGrader, grade_from_logs
from otto.evals.swe.instances import read_instances
from tests.evals.swe import sample_instance
from tests.support import needs

RECORDS = [
    sample_instance.record(),
    sample_instance.record(instance_id="otto__tally-2", problem_statement="a\u2028b"),
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


def write_and_read(file, text):
    file.write_bytes(text.encode())
    return read_instances(str(file), None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.JSONL", "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n"),
        ("lines.json", "\n".join(LINES)),
        (
            "a.json",
            json.dumps(
                [record | {"FAIL_TO_PASS": [sample_instance.BUG_TEST]} for record in RECORDS], indent=1
            ),
        ),
    ],
)
def test_each_file_format_gives_the_same_instances(tmp_path, name, text):
    found = write_and_read(tmp_path / name, text)
    assert found == read_instances("owner/name", {"owner/name": RECORDS}.get)
    assert found[1]["FAIL_TO_PASS"] == [sample_instance.BUG_TEST] and sample_instance.HINT not in json.dumps(
        found
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no instances"),
        ("{", "read as JSON"),
        pytest.param("[" * 100_000, "read as JSON", id="deep"),
        ("[1]", "Record 1 .* not an object"),
        (json.dumps(sample_instance.record(image=None)), "swebench 4"),
        (json.dumps(sample_instance.record(image="--privileged")), "invalid image"),
        (json.dumps(sample_instance.record(instance_id="../a")), "invalid instance_id"),
        (json.dumps(sample_instance.record(FAIL_TO_PASS="[]")), "any patch would resolve"),
        (json.dumps(sample_instance.record(PASS_TO_PASS="test_a")), "not a list of test names"),
    ],
)
def test_bad_data_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        write_and_read(tmp_path / "a.json", text)


def test_a_mistyped_file_is_not_taken_for_a_name_on_the_hub():
    with pytest.raises(ConfigError, match="No such file"):
        read_instances("data/absent.jsonl", None)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_parquet_and_saved_folders_load_through_the_real_libraries(grader_python, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    save = (
        "import json, sys, pyarrow as a, pyarrow.parquet as p;"
        "p.write_table(a.Table.from_pylist(json.load(sys.stdin)), 'test.parquet')"
    )
    subprocess.run([grader_python, "-c", save], input=json.dumps(RECORDS).encode(), cwd=tmp_path, check=True)
    grader = SweGrader.find(grader_python)

    def load(source):
        return read_instances(str(source), lambda name: grader.load_records(name, "test"))

    expected = write_and_read(tmp_path / "a.jsonl", "\n".join(LINES))
    assert load(tmp_path / "test.parquet") == expected
    (tmp_path / "bad.parquet").write_text("Not this.")
    with pytest.raises(ConfigError, match=r"Can't load .*Parquet"):
        load(tmp_path / "bad.parquet")
    if needs.THOROUGH:
        assert load(tmp_path) == expected
        with pytest.raises(ConfigError, match=r"Can't load owner/name: .*Offline"):
            load("owner/name")


def test_a_missing_grader_or_engine_is_named_with_its_fix(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match="`swe` extra"):
        SweGrader.find(tmp_path / "python")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="docker is not on PATH and podman is not on PATH"):
        ContainerEngine.find(None)


@pytest.mark.parametrize("control", [False, True])
def test_a_grade_with_no_test_results_never_passes(control):
    assert not grade_from_logs({"report.json": '{"a": {"resolved": false}}'}, control=control).passed
    for logs in ({}, {"report.json": '{"a": {"resolved": false, "infra_failure": true}}'}):
        with pytest.raises(OttoError):
            grade_from_logs(logs, control=control)
