"""A LangGraph agent that stops while a write waits. Run it again with the same task, and it goes on."""

import os
import sys

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

from blastwall_client import Client
from blastwall_client.langgraph import blastwall_tools


def main(task: str, text: str) -> str:
    with Client() as blastwall, SqliteSaver.from_conn_string("langgraph.db") as saver:
        graph = create_agent(f"openai:{os.environ['MODEL']}", blastwall_tools(blastwall), checkpointer=saver)
        config = {"configurable": {"thread_id": task, "blastwall_text": text}}
        request = None if saver.get(config) else {"messages": [{"role": "user", "content": text}]}
        state = graph.invoke(request, config, durability="sync")
        if "__interrupt__" in state:
            return f"Waiting for {state['__interrupt__'][0].value['blastwall']['url']}"
        blastwall.finish_task(task, answer := state["messages"][-1].text)
        return answer


if __name__ == "__main__":
    sys.stdout.write(f"{main(*sys.argv[1:])}\n")
