"""A server on the Python SDK with one planted cause. server.ts is its counterpart.

Usage: python server.py stdio|PORT CAUSE TIME_MS COUNT
"""

import asyncio
import itertools
import sys
import time

from mcp.server.fastmcp import FastMCP

address: str = sys.argv[1]
cause: str = sys.argv[2]
time_s: float = float(sys.argv[3]) / 1000
count: int = int(sys.argv[4])
pool: asyncio.Semaphore = asyncio.Semaphore(count)
call_numbers: "itertools.count[int]" = itertools.count(1)
server: FastMCP = FastMCP(
    "planted", host="127.0.0.1", port=0 if address == "stdio" else int(address), log_level="WARNING"
)


def stall_repeatedly() -> None:
    asyncio.get_running_loop().call_later(count, stall_repeatedly)
    time.sleep(time_s)


@server.tool()
async def work() -> str:
    call_number: int = next(call_numbers)
    match cause:
        case "healthy":
            await asyncio.sleep(time_s)
        case "cpu-bound":
            end_s: float = time.thread_time() + time_s
            while time.thread_time() < end_s:
                pass
        case "blocked-event-loop":
            time.sleep(time_s)
        case "concurrency-limit":
            async with pool:
                await asyncio.sleep(time_s)
        case "periodic-stall":
            if call_number == 1:
                asyncio.get_running_loop().call_later(count, stall_repeatedly)
            await asyncio.sleep(0.02)
        case "process-per-call":
            await (await asyncio.create_subprocess_exec("sleep", str(time_s))).wait()
        case "latency-growth":
            await asyncio.sleep(time_s + call_number * count / 100_000)
    return "done"


if __name__ == "__main__":
    server.run("stdio" if address == "stdio" else "streamable-http")
