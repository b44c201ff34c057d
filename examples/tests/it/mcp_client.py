"""Drives the gateway on the shop with the official MCP client: mcp_client.py URL TOKEN STDIO_COMMAND..."""

import os
import re
import sys
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import TextContent, TextResourceContents

TOOLS = ["list_workspaces", "list_connections", "get_schema", "submit_query", "get_query_status", "get_query_result"]


async def call(client: Client, tool: str, *, refused: bool = False, **arguments: Any) -> str:
    result = await client.call_tool(tool, arguments)
    (content,) = result.content
    assert isinstance(content, TextContent)
    assert bool(result.is_error) == refused, content.text
    return content.text


async def read(client: Client, uri: str) -> str:
    (content,) = (await client.read_resource(uri)).contents
    assert isinstance(content, TextResourceContents)
    return content.text


async def exercise(client: Client) -> None:
    assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
    assert "shop" in await call(client, "list_connections")

    (resource,) = (await client.list_resources()).resources
    schema = await read(client, resource.uri)
    assert "customers" in schema and "ssn" not in schema
    assert "Unit Price" in await read(client, f"{resource.uri}/Price%20List")

    sql = "select id from events where id > $1 order by id limit 450"
    submitted = await call(client, "submit_query", sql=sql, params=[1000], wait_ms=0)
    (job_id,) = re.findall(r"job_id: (\w+)", submitted)
    while "succeeded" not in await call(client, "get_query_status", job_id=job_id):
        await anyio.sleep(0.02)
    pages = [await call(client, "get_query_result", job_id=job_id, page=page) for page in (1, 2, 3)]
    assert [int(line) for page in pages for line in page.splitlines() if line.isdigit()] == list(range(1001, 1451))

    assert "unknown_column" in await call(client, "submit_query", refused=True, sql="select ssn from customers")


async def main() -> None:
    url, token, program, *flags = sys.argv[1:]
    stdio = StdioServerParameters(command=program, args=flags, env=dict(os.environ))
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False) as http:
        for mode in ("legacy", "auto"):
            for name, server in (("http", streamable_http_client(url, http_client=http)), ("stdio", stdio)):
                with anyio.fail_after(120):
                    async with Client(server, mode=mode) as client:
                        await exercise(client)
                        print(name, client.protocol_version)


if __name__ == "__main__":
    anyio.run(main)
