"""Shows that requests stay small during a very long turn in a small context window.

Run it as `python -m benchmarks.long_turn`.
"""

import argparse
import re
import tempfile
from pathlib import Path

from tests.support.vendor import Call, FakeVendor, Say
from tests.support.world import World


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--window", type=int, default=32_768)
    arguments = parser.parse_args()
    sizes = []
    summaries = []

    def respond(request):
        # Only a request for a summary offers no tools.
        if "tools" not in request.json:
            cited = re.findall(r"^\[#(\d+)", request.texts[0][1], re.MULTILINE)
            summaries.append(cited)
            return Say(f"- Counted, one run of numbers after another [#{cited[0]}-{cited[-1]}]")
        sizes.append(int(request.headers["content-length"]))
        if len(sizes) > arguments.calls:
            return Say("Done.")
        return Say("Next.", calls=[Call("execute_bash", {"command": f"seq {len(sizes)} {len(sizes) + 200}"})])

    with tempfile.TemporaryDirectory() as folder, FakeVendor(strict=False) as vendor:
        world = World(Path(folder), vendor, verify=False, permissions="full")
        world.connect(context_window=arguments.window)
        world.env["OTTO_EMBEDDER"] = "off"
        vendor.respond = respond
        flags = ("--permissions", "full", "--max-calls", str(arguments.calls * 2))
        with world.start("run", "count", *flags) as process:
            answer, progress = process.communicate()
    assert answer == "Done.\n", progress[-500:]
    print(f"{progress.count('Compacted')} compactions, {len(summaries)} of them with a summary")
    fifth = arguments.calls // 5
    for start in range(0, arguments.calls, fifth):
        largest = max(sizes[start : start + fifth]) / 1024
        print(f"calls from {start + 1:>4}  largest request {largest:6.1f} KB")


if __name__ == "__main__":
    main()
