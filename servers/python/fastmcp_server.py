"""The reference server on FastMCP, the framework from gofastmcp.com."""

import argparse

from contract import parse_options, serve_app
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from tools import ANNOTATIONS, SERVER_NAME, SERVER_VERSION, create_tools

options: argparse.Namespace = parse_options()
server: FastMCP = FastMCP(SERVER_NAME, version=SERVER_VERSION)

for tool in create_tools(Context, ToolError, options):
    # By default the text would be sent a second time as structuredContent, which no other implementation does.
    server.tool(tool, annotations=ANNOTATIONS, output_schema=None)

if options.transport == "stdio":
    server.run(show_banner=False)
else:
    app = server.http_app(
        transport="sse" if options.transport == "sse" else "http",
        json_response=options.transport == "http-json",
        stateless_http=options.variant == "sessionless",
        # FastMCP 3 has no protection against DNS rebinding of its own.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )
    serve_app(app, options)
