"""The process of the official Python client, on `mcp` 1.x or 2.x. messages.ts describes its input and output."""

import json
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

MODERN_REVISION = "2026-07-28"
METHOD_NAMES = {
    "tools/call": "call_tool",
    "tools/list": "list_tools",
    "resources/read": "read_resource",
    "resources/list": "list_resources",
    "resources/templates/list": "list_resource_templates",
    "prompts/get": "get_prompt",
    "prompts/list": "list_prompts",
}

JsonObject = dict[str, Any]

config: JsonObject = json.loads(sys.stdin.buffer.readline())
endpoint: JsonObject = config["endpoint"]
connection_count = 0


def connect_socket(self: socket.socket, address: Any) -> None:
    """Counts connections and leads them through the emulator below the HTTP client, whose pool is being measured."""
    global connection_count
    connection_count += 1
    if "linkPort" in endpoint:
        host = "::ffff:127.0.0.1" if self.family == socket.AF_INET6 else "127.0.0.1"
        address = (host, endpoint["linkPort"])
    super(socket.socket, self).connect(address)


@asynccontextmanager
async def open_session() -> AsyncIterator[tuple[Any, str]]:
    """Yields a connected client with default settings, and its revision."""
    async with AsyncExitStack() as stack:
        if "url" not in endpoint:
            parameters = {key: endpoint.get(key) for key in ("command", "args", "env", "cwd")}
            transport = stdio_client(mcp.StdioServerParameters(**parameters))
        elif endpoint["transportType"] == "sse":
            transport = sse_client(endpoint["url"], headers=endpoint["headers"])
        else:
            http_client = await stack.enter_async_context(create_mcp_http_client(endpoint["headers"]))
            transport = streamable_http_client(endpoint["url"], http_client=http_client)

        if hasattr(mcp, "Client"):
            mode = MODERN_REVISION if endpoint["protocol"] == MODERN_REVISION else "legacy"
            # A response from the client's cache would measure no request.
            client = await stack.enter_async_context(mcp.Client(transport, mode=mode, cache=None))
            yield client, client.protocol_version
        else:
            read_stream, write_stream, *_ = await stack.enter_async_context(transport)
            session = await stack.enter_async_context(mcp.ClientSession(read_stream, write_stream))
            yield session, (await session.initialize()).protocolVersion


async def send_request(client: Any, request: JsonObject) -> JsonObject:
    try:
        with anyio.fail_after(config["timeoutMs"] / 1000):
            return {"result": await getattr(client, METHOD_NAMES[request["method"]])(**request["params"])}
    except Exception as error:
        return {"error": str(error) or type(error).__name__}


async def read_batch() -> JsonObject:
    """At the end of input, returns a batch that closes the session."""
    global connection_count
    line = await anyio.to_thread.run_sync(sys.stdin.buffer.readline)
    connection_count = 0
    return json.loads(line) if line else {"requests": [], "isLast": True}


def write_reply(outcomes: list[JsonObject], protocol: str | None = None) -> None:
    reply = {"outcomes": outcomes, "connectionCount": connection_count, "protocol": protocol}
    print(
        json.dumps(reply, default=lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True)),
        flush=True,
    )


async def run_session(batch: JsonObject) -> None:
    """Runs `batch` and those after it, up to the one that closes the session."""
    start_s = time.perf_counter()
    async with open_session() as (client, protocol):
        if config["listsTools"]:
            await client.list_tools()
        while batch["requests"]:
            outcomes: list[JsonObject] = []
            ends_at_s = start_s + batch["durationMs"] / 1000
            for request in batch["requests"]:
                outcome = await send_request(client, request)
                end_s = time.perf_counter()
                outcomes.append({**outcome, "elapsedMs": 1000 * (end_s - start_s)})
                start_s = end_s
                if end_s >= ends_at_s:
                    break
            write_reply(outcomes, protocol)
            batch = await read_batch()
            start_s = time.perf_counter()


async def main() -> None:
    # Assigned here, since on Windows the event loop connects a socket pair of its own when it starts.
    socket.socket.connect = connect_socket
    while "isLast" not in (batch := await read_batch()):
        if batch["requests"]:
            await run_session(batch)
        write_reply([])


anyio.run(main)
