"""A Pydantic AI agent that stops while a write waits. Run it again with the same task, and it goes on."""

import asyncio
import os
import sys
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, ModelMessage

from blastwall_client import AsyncClient
from blastwall_client.pydantic_ai import BlastwallToolset

PAUSED = TypeAdapter(tuple[list[ModelMessage], DeferredToolRequests])


async def main(task: str, text: str) -> str:
    saved = Path(f"{task}.pydantic_ai.json")
    async with AsyncClient() as blastwall:
        tools = BlastwallToolset(blastwall)
        model = f"openai-chat:{os.environ['MODEL']}"
        agent = Agent(model, toolsets=[tools], output_type=[str, DeferredToolRequests])
        if saved.exists():
            history, requests = PAUSED.validate_json(saved.read_bytes())
            if (results := await tools.results(requests)) is None:
                return "Waiting still."
            result = await agent.run(message_history=history, deferred_tool_results=results)
        else:
            result = await agent.run(text, conversation_id=task, metadata={"blastwall_text": text})
        if isinstance(result.output, DeferredToolRequests):
            saved.write_bytes(PAUSED.dump_json((result.all_messages(), result.output)))
            return f"Waiting for {next(iter(result.output.metadata.values()))['blastwall']['url']}"
        await blastwall.finish_task(task, result.output)
        return result.output


if __name__ == "__main__":
    sys.stdout.write(f"{asyncio.run(main(*sys.argv[1:]))}\n")
