"""A Temporal workflow with a model's loop in it. Stop its worker while a write waits, and start it again."""

import asyncio
import json
import os
import sys
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import Worker

from blastwall_client import temporal as blastwall

TAKE_OVER_AFTER = timedelta(seconds=3)


@activity.defn
async def ask_model(messages: list[dict], tools: list[dict]) -> dict:
    from openai import AsyncOpenAI  # Here, so that the workflow's sandbox does not load it.

    functions = [
        {"name": tool["name"], "description": tool["description"], "parameters": tool["arguments"]}
        for tool in tools
    ]
    async with AsyncOpenAI() as openai:
        answer = await openai.chat.completions.create(
            model=os.environ["MODEL"],
            messages=messages,
            tools=[{"type": "function", "function": function} for function in functions],
        )
    return answer.choices[0].message.model_dump(exclude_unset=True)


@workflow.defn
class AgentWorkflow:
    @workflow.run
    async def run(self, text: str) -> str:
        tools, messages = await blastwall.list_tools(), [{"role": "user", "content": text}]
        while True:
            turn = await workflow.execute_activity(
                ask_model, args=[messages, tools], start_to_close_timeout=timedelta(minutes=2)
            )
            if not turn.get("tool_calls"):
                await blastwall.finish(turn["content"])
                return turn["content"]
            messages.append(turn)
            for call in turn["tool_calls"]:
                name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
                result = await blastwall.call_tool(name, args, text=text, heartbeat_timeout=TAKE_OVER_AFTER)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})


async def main(task: str, text: str) -> str:
    temporal = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    activities = [ask_model, *blastwall.activities()]
    async with Worker(
        temporal,
        task_queue=task,
        workflows=[AgentWorkflow],
        activities=activities,
        sticky_queue_schedule_to_start_timeout=TAKE_OVER_AFTER,
    ):
        resume = WorkflowIDConflictPolicy.USE_EXISTING
        return await temporal.execute_workflow(
            AgentWorkflow.run, text, id=task, task_queue=task, id_conflict_policy=resume
        )


if __name__ == "__main__":
    sys.stdout.write(f"{asyncio.run(main(*sys.argv[1:]))}\n")
