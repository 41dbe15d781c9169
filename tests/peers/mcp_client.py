"""Lists every tool of an MCP server over stdio, makes the given calls, and prints what came back."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode: str, calls: str, program: str, *arguments: str) -> None:
    server = StdioServerParameters(command=program, args=list(arguments), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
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
