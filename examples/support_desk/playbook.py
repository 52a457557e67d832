"""A stand-in for a model, so that the example needs no key. It follows the agent's instructions by rote."""

import json
from collections.abc import Generator

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def steps(number: int) -> Generator[tuple[str, dict], ToolMessage, str]:
    """Yields each call, is sent its result, and returns the answer."""
    found = yield "get_ticket", {"ticket": number}
    if found.status == "error":
        return found.text
    order = json.loads((yield "get_order", {"order": json.loads(found.text)["order_id"]}).text)
    customer = json.loads((yield "get_customer", {"customer": order["customer"]}).text)
    yield "flag_customer", {"customer": customer["id"], "status": "at_risk"}

    refund = yield "refund", {"order": order["id"], "amount": order["refundable"]}
    if is_refunded := refund.status == "success":
        amount = json.loads(refund.text.rpartition("Receipt: ")[2])["refunded"]
        news = f"We have refunded {amount} on order {order['id']}."
    else:
        news = f"We have not refunded order {order['id']}. A colleague will write to you."

    mail = yield "mail_customer", {"to": customer["email"], "subject": f"Your ticket {number}", "body": news}
    if mail.status == "error":
        return (
            f"{customer['name']} has not been mailed, and the ticket stays open. The mail was to say: {news}"
        )
    closed = is_refunded and (yield "close_ticket", {"ticket": number}).status == "success"
    return f"The ticket {'is closed' if closed else 'stays open'}. {customer['name']} was told: {news}"


class Playbook(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "playbook"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__) -> ChatResult:
        task = next(message for message in messages if message.type == "human")
        results, plan = (
            [message for message in messages if message.type == "tool"],
            steps(int(task.text.split()[-1])),
        )
        try:
            name, args = [plan.send(result) for result in [None, *results]][-1]
            reply = AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call_{len(results)}"}])
        except StopIteration as end:
            reply = AIMessage(end.value)
        return ChatResult(generations=[ChatGeneration(message=reply)])
