"""The reference server on the official Python SDK, 1.x or 2.x."""

import argparse
from importlib.metadata import version

from contract import parse_options, serve_app
from mcp.types import ToolAnnotations
from tools import ANNOTATIONS, SERVER_NAME, SERVER_VERSION, create_tools

options: argparse.Namespace = parse_options()
http_options: dict[str, bool] = {
    "json_response": options.transport == "http-json",
    "stateless_http": options.variant == "sessionless",
}

# 1.x takes the HTTP options in the constructor, and 2.x where the app is built. At INFO both log every request.
if version("mcp").startswith("1."):
    from mcp.server.fastmcp import Context, FastMCP
    from mcp.server.fastmcp.exceptions import ToolError

    server = FastMCP(SERVER_NAME, log_level="WARNING", **http_options)
    http_options = {}
else:
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer(SERVER_NAME, version=SERVER_VERSION, log_level="WARNING")

for tool in create_tools(Context, ToolError, options):
    # By default the text would be sent a second time as structuredContent, which no other implementation does.
    server.tool(annotations=ToolAnnotations(**ANNOTATIONS), structured_output=False)(tool)

if options.transport == "stdio":
    server.run()
else:
    serve_app(server.sse_app() if options.transport == "sse" else server.streamable_http_app(**http_options), options)
