"""The tools of docs/server-contract.md. Both libraries derive a tool's schema from its signature."""

import argparse
import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

SERVER_NAME: str = "mcp-transport-bench-reference"
SERVER_VERSION: str = "1.0.0"
ANNOTATIONS: dict[str, bool] = {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False}
LOG_FLAGS: int = os.O_WRONLY | os.O_APPEND | os.O_CREAT
COMPLETION_LOG_PATH: str | None = os.environ.get("MCP_BENCH_COMPLETION_LOG")

Tool = Callable[..., Awaitable[str]]
Milliseconds = Annotated[int, Field(ge=0, le=3_600_000)]


def create_extra_tool(definition: dict[str, Any]) -> Tool:
    """Returns a function with the signature that `definition`, an entry of --extra-tools, describes."""

    async def tool(**arguments: Any) -> str:
        return "done"

    schema = definition["inputSchema"]
    parameters: list[Parameter] = []
    for name, field in schema["properties"].items():
        value_type = Literal[tuple(field["enum"])] if "enum" in field else int if field["type"] == "integer" else str
        constraints = Field(description=field.get("description"), ge=field.get("minimum"), le=field.get("maximum"))
        default = Parameter.empty if name in schema.get("required", []) else None
        annotation = Annotated[value_type, constraints]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    tool.__name__ = definition["name"]
    tool.__doc__ = definition["description"]
    tool.__signature__ = Signature(parameters, return_annotation=str)
    tool.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return tool


def log_completion(event: str) -> None:
    """Appends a line to the file that MCP_BENCH_COMPLETION_LOG names, if any."""
    if COMPLETION_LOG_PATH:
        with open(COMPLETION_LOG_PATH, "a") as log:
            log.write(f"{event}\n")


def create_tools(context_type: type, error_type: type[Exception], options: argparse.Namespace) -> list[Tool]:
    """The tools are coroutines, since the libraries would run a plain function in a thread pool."""
    log_descriptor = options.execution_log and os.open(options.execution_log, LOG_FLAGS, 0o666)

    def log_execution(text: str = "") -> None:
        if log_descriptor:
            os.write(log_descriptor, f"{text}\n".encode())

    async def echo(text: str) -> str:
        """Returns the text it is given."""
        log_execution(text)
        return text

    async def bytes(size: Annotated[int, Field(ge=0, le=2**27)], padding: str = "") -> str:
        """Returns a text of `size` bytes. Any `padding` is ignored; it makes the request large."""
        log_execution()
        return "x" * size

    async def wait(ms: Milliseconds, text: str = "done") -> str:
        """Answers after `ms` milliseconds, using no CPU meanwhile."""
        log_execution(text)
        await asyncio.sleep(ms / 1000)
        return text

    async def cpu(iterations: Annotated[int, Field(ge=0, le=10**10)]) -> str:
        """Blocks the server for `iterations` steps of a random number generator."""
        log_execution()
        state = 1
        for _ in range(iterations):
            state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        return str(state - 2**32 if state >= 2**31 else state)

    async def progress(
        steps: Annotated[int, Field(ge=0, le=10**6)], intervalMs: Milliseconds, context: context_type, text: str = "done"
    ) -> str:
        """Sends `steps` progress events, pausing `intervalMs` before each. An event's message is the server's monotonic clock in nanoseconds."""
        log_execution(text)
        log_completion("started")
        for step in range(1, steps + 1):
            await asyncio.sleep(intervalMs / 1000)
            await context.report_progress(step, steps, str(time.monotonic_ns()))
        log_completion("finished")
        return text

    async def fail() -> str:
        """Always reports a tool error."""
        log_execution()
        raise error_type("This tool always fails.")

    definitions = json.loads(Path(options.extra_tools).read_bytes()) if options.extra_tools else []
    return [echo, bytes, wait, cpu, progress, fail, *map(create_extra_tool, definitions)]
