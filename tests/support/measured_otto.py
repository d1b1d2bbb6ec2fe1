"""The `otto` command with coverage measured. Tests run it in place of `otto` under `pytest --cov`.

Coverage's own support for subprocesses would also measure the commands that Otto runs, and those
can't write their data from inside the sandbox.
"""

import sys
from pathlib import Path

import coverage

ROOT = Path(__file__).parents[2]

if __name__ == "__main__":
    measurement = coverage.Coverage(
        data_file=ROOT / ".coverage", auto_data=True, config_file=ROOT / "pyproject.toml"
    )
    measurement.start()

    from otto.cli import main

    sys.argv[0] = "otto"
    main()
