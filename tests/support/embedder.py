"""`python -m tests.support.embedder DIR` fetches the local embedder, for OTTO_TEST_EMBEDDER=DIR."""

import asyncio
import os
import shutil
import sys
from contextlib import suppress

from otto.runtime.recall import fetch_embedder
from otto.runtime.runtime import AgentRuntime
from otto.search.local_embedder import REPOSITORY


def copy_embedder(own, throwaway):
    with suppress(OSError):
        shutil.copytree(own.models / REPOSITORY.lower(), throwaway.models / REPOSITORY.lower())


async def main(folder):
    runtime = AgentRuntime({**os.environ, "OTTO_HOME": folder})
    try:
        await fetch_embedder(runtime)
    finally:
        await runtime.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
