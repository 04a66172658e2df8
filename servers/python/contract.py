"""The flags and the readiness line of docs/server-contract.md, for the Python servers."""

import argparse
import os
import socket
import time
from typing import Any

# uvicorn's defaults (5 s and 2,048) would add reconnections and dropped SYNs to the measurements.
KEEP_ALIVE_S: int = 600
BACKLOG: int = 16_384

setup_memory: bytes = b""


def parse_options() -> argparse.Namespace:
    """Parses the command line, then does the start-up work of --setup-ms and --setup-bytes."""
    global setup_memory
    parser = argparse.ArgumentParser()
    parser.add_argument("--transport", required=True, choices=["stdio", "http-json", "http-stream", "sse"])
    # Neither library can be limited to one revision. Both agree to the one that the client requests.
    parser.add_argument("--protocol", required=True)
    parser.add_argument("--variant", choices=["sessionless"])
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--setup-ms", type=float, default=0)
    parser.add_argument("--setup-bytes", type=int, default=0)
    parser.add_argument("--execution-log")
    parser.add_argument("--tls")
    parser.add_argument("--extra-tools")
    options = parser.parse_args()
    setup_memory = b"\x01" * options.setup_bytes
    time.sleep(options.setup_ms / 1000)
    return options


def serve_app(app: Any, options: argparse.Namespace) -> None:
    """Serves an ASGI app with uvicorn on loopback, and prints its URL once it listens."""
    # Imported here, since the start-up time and memory of a stdio server are measured.
    import uvicorn
    from sse_starlette import EventSourceResponse

    if heartbeat_ms := os.environ.get("MCP_BENCH_HEARTBEAT_MS"):
        EventSourceResponse.DEFAULT_PING_INTERVAL = float(heartbeat_ms) / 1000

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            port = self.servers[0].sockets[0].getsockname()[1]
            scheme = "https" if options.tls else "http"
            print(f"{scheme}://127.0.0.1:{port}/{'sse' if options.transport == 'sse' else 'mcp'}", flush=True)

    config = uvicorn.Config(
        app,
        host="127.0.0.1",
        port=options.port,
        log_level="warning",
        access_log=False,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=0,
        backlog=BACKLOG,
        ssl_certfile=options.tls,
    )
    Server(config).run()
