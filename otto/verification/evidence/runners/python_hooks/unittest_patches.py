"""Changes to unittest that record a run, and keep it going after a failure.

They are made to the suite and the loader, so they also serve programs that build on unittest, such as Django.
"""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .recorder import RunRecorder
from .unittest_results import ResultListener


class _UnittestRun:
    """The state of the run that unittest is making in this process."""

    # It is None outside a run, and while another runner is recording.
    recorder: RunRecorder | None = None
    is_in_suite = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record what happens in the block, unless that is already being done."""
        if RunRecorder.is_inside_a_run:
            yield
            return
        self.recorder = recorder = RunRecorder("unittest")
        try:
            yield
        except (Exception, KeyboardInterrupt):
            recorder.load_error("", traceback.format_exc())
            raise
        finally:
            self.recorder = None
            recorder.close()


def patch(unittest: Any) -> None:
    state = _UnittestRun()
    start_program = unittest.TestProgram.__init__
    run_suite = unittest.TestSuite.run
    load_name = unittest.TestLoader.loadTestsFromName

    def start_recorded(program: Any, *arguments: Any, **options: Any) -> None:
        with state.recording():
            start_program(program, *arguments, **options)

    def run_recorded(suite: Any, result: Any, *arguments: Any, **options: Any) -> Any:
        with state.recording():
            if state.is_in_suite or state.recorder is None:
                return run_suite(suite, result, *arguments, **options)
            result.failfast = False
            state.is_in_suite = True
            try:
                with ResultListener(state.recorder, suite).listening_to(result):
                    return run_suite(suite, result, *arguments, **options)
            finally:
                state.is_in_suite = False

    def load_name_or_fail(loader: Any, name: str, *arguments: Any, **options: Any) -> Any:
        if state.is_in_suite or state.recorder is None:
            return load_name(loader, name, *arguments, **options)
        try:
            suite = load_name(loader, name, *arguments, **options)
        except Exception as error:
            # unittest goes on by itself only after an `ImportError`.
            suite = loader.suiteClass([unittest.loader._FailedTest(name, error)])
        for test in getattr(suite, "_tests", ()):
            if isinstance(test, unittest.loader._FailedTest):
                # unittest keeps only the last part of the name.
                test.requested_name = name
        return suite

    unittest.TestProgram.__init__ = start_recorded
    unittest.TestSuite.run = run_recorded
    unittest.TestLoader.loadTestsFromName = load_name_or_fail
