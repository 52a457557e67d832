"""Whether a person's present rules about reads let them have what a run once read."""

from dataclasses import replace

from blastwall.domain.people import Person
from blastwall.domain.planning import ToolCard
from blastwall.domain.values import JsonObject
from blastwall.engine.engine import Engine
from blastwall.ledger import transcript
from blastwall.ledger.rows import RunRow, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import closed_read
from blastwall.policies.policy import Policy
from blastwall.policies.reads import ReadFilter
from blastwall.policies.rules import Verb


def has_read_rules(policy: Policy, user: Person) -> bool:
    return policy.has_rules(user, Verb.READ) or bool(policy.masks_for(user))


def passes_read_rules(
    engine: Engine, tx: Transaction, policy: Policy, user: Person, run: RunRow, step: StepRow
) -> bool:
    """Whether the person's own rules would let the call be made, and leave its outcome as it is."""
    is_own, tool = run.requester == user.name, engine.catalog.reads.get(step.tool)
    closed = closed_read(policy, user, run.agent, step.tool)
    if closed or (is_own and tool is None):  # A trigger's payload is given to its user whole.
        return not closed
    given = tx.read_content(step.call).get("args", {})
    card = tool.card if tool else ToolCard(name=step.tool, description="", schema={}, writes=False)
    rules = ReadFilter.of(policy, user, run.agent, card, tool.past_fields(given) if tool else given)
    stored: JsonObject = tx.read_content(step.outcome) if rules else {}
    if is_own:  # Its arguments were judged when it was made.
        rules = replace(rules, closed=None).without(stored.get("filtered_by", ()))
    outcome = transcript.read_outcome(stored)
    left = rules.apply(outcome)
    return not rules.refusal(given) and (left.result, left.error) == (outcome.result, outcome.error)
