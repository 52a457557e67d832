"""A Pydantic AI agent whose tools come from Blastwall."""

import asyncio
import os
import sys

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset


async def main(task: str) -> str:
    blastwall = MCPToolset(
        f"{os.environ['BLASTWALL_URL']}/mcp",
        auth=os.environ["BLASTWALL_TOKEN"],
        tool_error_behavior="failed",  # A denial is an answer, and no reason to try again.
    )
    agent = Agent(f"openai-chat:{os.environ['MODEL']}", toolsets=[blastwall])
    return (await agent.run(task)).output


if __name__ == "__main__":
    sys.stdout.write(f"{asyncio.run(main(sys.argv[1]))}\n")
