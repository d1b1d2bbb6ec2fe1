"""Downloads the local embedding model for tests: `python -m tests.support.embedder DIR`.

Tests find it when OTTO_TEST_EMBEDDER is set to DIR.
"""

import asyncio
import os
import shutil
import sys
from contextlib import suppress

from otto.runtime.embedders import fetch_embedder
from otto.runtime.runtime import AgentRuntime
from otto.search.local_embedder import REPOSITORY


def copy_embedder(source_home, target_home):
    """Copy the embedding model between two homes, to save a download. Does nothing if it is missing."""
    with suppress(OSError):
        shutil.copytree(source_home.models / REPOSITORY.lower(), target_home.models / REPOSITORY.lower())


async def main(folder):
    runtime = AgentRuntime({**os.environ, "OTTO_HOME": folder})
    try:
        await fetch_embedder(runtime)
    finally:
        await runtime.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
