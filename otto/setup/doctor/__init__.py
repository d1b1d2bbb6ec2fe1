"""The checks that `otto doctor` runs, with a file for each area. `otto.cli.doctor` prints their findings."""
