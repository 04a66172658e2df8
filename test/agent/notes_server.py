"""A server on the official Python SDK with state and with requests to the client. It logs each tool that it runs.

Usage: python notes_server.py LOG stdio|streamable-http|sse [PORT]
"""

import sys
import uuid

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import SamplingMessage, TextContent
from pydantic import BaseModel

log = open(sys.argv[1], "a", buffering=1)
server = FastMCP("notes", port=int((sys.argv[3:] or [0])[0]), log_level="WARNING")
notes = {}


class Note(BaseModel):
    id: str
    text: str


class Confirmation(BaseModel):
    confirmed: bool


@server.tool()
async def create_note(text: str) -> Note:
    log.write("create_note\n")
    note = Note(id=uuid.uuid4().hex, text=text)
    notes[note.id] = note
    return note


@server.tool()
async def read_note(id: str) -> Note:
    log.write("read_note\n")
    return notes[id]


@server.tool()
async def delete_note(id: str) -> str:
    log.write("delete_note\n")
    return notes.pop(id).id


@server.tool()
async def confirm(context: Context) -> str:
    log.write("confirm\n")
    answer = await context.elicit("Proceed?", Confirmation)
    message = SamplingMessage(role="user", content=TextContent(type="text", text="Summarize"))
    summary = await context.session.create_message([message], max_tokens=10)
    roots = await context.session.list_roots()
    return f"{answer.data.confirmed} {summary.content.text} {roots.roots[0].uri}"


server.run(sys.argv[2])
