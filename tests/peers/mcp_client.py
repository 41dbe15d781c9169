"""Lists every tool of an MCP server, makes the given calls, and prints what came back."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def accept(context, question):
    return types.ElicitResult(action="accept", content={"allow": True})


async def main(mode: str, calls: str, target: str, *arguments: str) -> None:
    """`target` is a program and its arguments, or a URL and its token."""
    if target.startswith("http://"):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {arguments[0]}"}, timeout=120)
        server = streamable_http_client(target, http_client=http)
    else:
        server = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
    async with Client(server, mode=mode, elicitation_callback=accept) as client:
        tools = (await client.list_tools()).tools
        # The client checks each structured result against the tool's output schema.
        results = {name: await client.call_tool(name, it) for name, it in json.loads(calls)}
        report = {
            "protocol": client.protocol_version,
            "tools": [tool.name for tool in tools],
            "results": {name: it.model_dump(by_alias=True) for name, it in results.items()},
        }
    print(json.dumps(report))


asyncio.run(main(*sys.argv[1:]))
