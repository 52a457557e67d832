"""A LangGraph agent whose tools come from Blastwall."""

import asyncio
import os
import sys

from fastmcp import Client
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter


async def main(task: str) -> str:
    blastwall = Client(f"{os.environ['BLASTWALL_URL']}/mcp", auth=os.environ["BLASTWALL_TOKEN"])
    async with MCPAdapter(blastwall) as adapter:
        graph = create_agent(f"openai:{os.environ['MODEL']}", await adapter.list_tools())
        state = await graph.ainvoke({"messages": [{"role": "user", "content": task}]})
    return state["messages"][-1].text


if __name__ == "__main__":
    sys.stdout.write(f"{asyncio.run(main(sys.argv[1]))}\n")
