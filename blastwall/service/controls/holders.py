"""Who may do what to a record, under the policy of any time."""

from collections.abc import Iterator
from datetime import datetime

from blastwall.domain.people import Person
from blastwall.domain.requests import WhoCan
from blastwall.domain.validation import suggest
from blastwall.engine.engine import published_policy
from blastwall.ledger import controls, search
from blastwall.ledger.audit import past
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.policies.conditions import ConditionError
from blastwall.policies.patterns import matches
from blastwall.policies.policy import Policy
from blastwall.policies.rules import Rule, Verb
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import overseen_policy
from blastwall_client.errors import InvalidInput, NotFound
from blastwall_client.views import Holder, Holders, QuorumLine


async def who_can(caller: Caller, request: WhoCan) -> Holders:
    def load(tx: Transaction) -> tuple[int, datetime, Policy, list[Person]]:
        overseen_policy(caller, tx)
        when = request.at or tx.now
        if (found := controls.policy_at(tx, when)) is None:
            raise NotFound(f"no policy had been published by {when:%Y-%m-%d %H:%M} UTC")
        policy, tools = published_policy(tx, found[0]).at(when), caller.engine.catalog.cards
        # It may be a tool of that time, which has gone since.
        if not (
            request.tool in tools
            or any(request.tool == rule.tool for rule in policy.rules)
            or search.find_actions(tx, Selection(tool=request.tool), None, 1)
        ):
            raise InvalidInput(f"tool: there is no tool {request.tool!r}{suggest(request.tool, tools)}")
        return *found, policy, past.Past(tx).everybody(tx, when)

    version, since, policy, known = await caller.ledger.transact(load)
    held = [holder for user in policy.everybody(known) for holder in _held_by(policy, user, request)]
    quorums = [
        QuorumLine(
            role=rule.role,
            count=rule.count,
            line=rule.line,
            reason=rule.reason,
            provided=None if rule.condition.is_unconditional else rule.condition.text,
        )
        for rule in policy.quorums
        if matches(rule.tool, request.tool) and rule.covers(request.target)
    ]
    return Holders(policy_version=version, published_at=since, items=held, quorums=quorums)


def _held_by(policy: Policy, user: Person, request: WhoCan) -> Iterator[Holder]:
    def holds(rule: Rule) -> bool | None:
        try:
            return rule.condition.holds(policy.completed({"user": user}))
        except ConditionError:
            return None  # It depends on the record or the payload.

    for verb in (verb for verb in Verb if verb is not Verb.READ):
        rules = [(rule, holds(rule)) for rule in policy.rules_for(user, verb, request.tool, request.target)]
        allows = [(rule, sure) for rule, sure in rules if rule.allows and sure is not False]
        denies = [(rule, sure) for rule, sure in rules if not rule.allows and sure is not False]
        if allows and not any(sure for _, sure in denies):
            either = (
                []
                if any(sure for _, sure in allows)
                else [" or ".join(f"({r.condition.text})" for r, _ in allows)]
            )
            provided = " and ".join(either + [f"not ({rule.condition.text})" for rule, _ in denies])
            lines = [rule.line for rule, _ in allows + denies]
            yield Holder(user=user.name, verb=verb, lines=lines, provided=provided or None)
