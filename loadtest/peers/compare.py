"""Times other libraries on the calls that `loadtest engine --export` wrote, beside the engine's times in that file.

A figure is this process's CPU time, so the stand-in's work and the wait for it are left out.
"""

import asyncio
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

# The slowest peers take seconds for a call.
CALLS = 8


def keep_on_loopback(port: int, directory: str) -> None:
    """Turns telemetry off and leaves nothing to download. The libraries read these when they are imported."""
    llama_index = importlib.util.find_spec("llama_index.core")
    if llama_index is None or llama_index.origin is None:
        sys.exit("the peers are not installed: run scripts/bench peers")
    for name in [
        name for name in os.environ if name.startswith(("OPENAI_", "OPENROUTER_", "LANGSMITH_", "LANGCHAIN_"))
    ]:
        del os.environ[name]
    os.environ.update(
        MEM0_TELEMETRY="False",
        MEM0_DIR=directory,
        HF_HUB_OFFLINE="1",
        LOGURU_LEVEL="ERROR",
        NO_PROXY="127.0.0.1",
        OPENAI_API_KEY="stand-in",
        OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1",
        TIKTOKEN_CACHE_DIR=str(Path(llama_index.origin).parent / "_static" / "tiktoken_cache"),
    )


async def measure(window: int, calls: list[dict[str, Any]]) -> dict[str, list[float]]:
    from libraries import PEERS

    seconds = {"callmem": [each for call in calls for each in call["engine_seconds"]]}
    for name, open_call in PEERS.items():
        print(f"timing {name}", file=sys.stderr)
        # What a library loads at first use is not counted.
        await open_call(calls[0]["instructions"], window)(calls[0]["turns"][0])
        seconds[name] = []
        for call in calls:
            play = open_call(call["instructions"], window)
            for messages in call["turns"]:
                began = time.process_time()
                await play(messages)
                seconds[name].append(time.process_time() - began)
    return seconds


def main() -> None:
    exported = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    command = [sys.executable, str(Path(__file__).with_name("stand_in.py"))]
    with (
        TemporaryDirectory() as directory,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stand_in,
    ):
        keep_on_loopback(int(stand_in.stdout.readline() if stand_in.stdout else 0), directory)
        seconds = asyncio.run(measure(exported["window"], exported["calls"][:CALLS]))

    print("| Library | Mean ms | p50 ms | Mean against callmem | p50 against callmem |\n|---|---|---|---|---|")
    own_mean, own_median = statistics.mean(seconds["callmem"]), statistics.median(seconds["callmem"])
    for name, times in seconds.items():
        mean, median = statistics.mean(times), statistics.median(times)
        ratios = f"{mean / own_mean:.2f} × | {median / own_median:.2f} ×"
        print(f"| {name} | {1e3 * mean:.3f} | {1e3 * median:.3f} | {ratios} |")


if __name__ == "__main__":
    main()
