"""The support agent. It stops while a write waits; run it again for the same ticket, and it goes on."""

import os
import sys
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from playbook import Playbook

from blastwall_client import Client
from blastwall_client.langgraph import blastwall_tools

CHECKPOINTS = str(Path(__file__).with_name("checkpoints.db"))
INSTRUCTIONS = """You work at a support desk. Read the ticket, its order and its customer.
Flag the customer as at risk. Refund what is left of the order, and wait for the outcome.
Mail the customer what really happened. Close the ticket only if the refund and the mail are both done."""


def work_on(ticket: int, blastwall: Client) -> tuple[str | None, dict | None]:
    """The agent's answer, or else the write that it waits for."""
    model, task, text = os.environ.get("MODEL") or Playbook(), f"ticket-{ticket}", f"Handle ticket {ticket}"
    with SqliteSaver.from_conn_string(CHECKPOINTS) as saver:
        graph = create_agent(
            model, blastwall_tools(blastwall), system_prompt=INSTRUCTIONS, checkpointer=saver
        )
        config = {"configurable": {"thread_id": task, "blastwall_text": text}}
        request = None if saver.get(config) else {"messages": [{"role": "user", "content": text}]}
        state = graph.invoke(request, config, durability="sync")
    if "__interrupt__" in state:
        return None, state["__interrupt__"][0].value["blastwall"]
    blastwall.finish_task(task, answer := state["messages"][-1].text)
    return answer, None


if __name__ == "__main__":
    answer, waiting = work_on(int(sys.argv[1]), Client())
    sys.stdout.write(f"Waiting for a person: {waiting['url']}\n" if waiting else f"{answer}\n")
