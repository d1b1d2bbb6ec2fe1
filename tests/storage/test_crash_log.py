"""What is logged about an unexpected error."""

from otto.storage import crash_log


def test_a_report_has_the_frames_but_not_the_message(tmp_path):
    key = "-".join(["sk", "secret"])
    try:
        raise ExceptionGroup("both", [KeyError(key)]) from ValueError(key)
    except ExceptionGroup as error:
        sentence = crash_log.report(error, tmp_path / "logs")
    written = (tmp_path / "logs" / "errors.log").read_text()
    assert "errors.log" in sentence
    assert "test_crash_log.py" in written and "KeyError" in written
    assert key not in written + sentence
