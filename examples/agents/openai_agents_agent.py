"""An agent of the OpenAI Agents SDK that stops while a write waits. Run it again, and it goes on."""

import asyncio
import os
import sys
from pathlib import Path

from agents import Agent, Runner, RunState, set_default_openai_api, set_tracing_disabled

from blastwall_client import AsyncClient
from blastwall_client.openai_agents import BlastwallTask

set_default_openai_api("chat_completions")  # Local model servers speak this one.
set_tracing_disabled(True)


async def main(task: str, text: str) -> str:
    saved = Path(f"{task}.openai_agents.json")
    async with AsyncClient() as blastwall:
        governed = BlastwallTask(task, blastwall, text=text)
        agent = Agent(name="agent", model=os.environ["MODEL"], tools=await governed.tools())
        state = await RunState.from_string(agent, saved.read_text()) if saved.exists() else None
        if state and not await governed.release(state):
            return "Waiting still."
        result = await Runner.run(agent, state or text)
        while result.interruptions and await governed.release(state := result.to_state()):
            result = await Runner.run(agent, state)
        if result.interruptions:
            saved.write_text(result.to_state().to_string())
            return f"Waiting for a person to decide on {result.interruptions[0].name}."
        await blastwall.finish_task(task, result.final_output)
        return result.final_output


if __name__ == "__main__":
    sys.stdout.write(f"{asyncio.run(main(*sys.argv[1:]))}\n")
