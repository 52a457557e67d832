"""The gate: a pure function from a proposal and its facts to a verdict."""

from collections.abc import Iterator
from typing import Literal

from blastwall.domain.people import Person
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import EGRESS, IRREVERSIBLE, Facts, Proposal
from blastwall.policies.conditions import Scope
from blastwall.policies.patterns import ANY
from blastwall.policies.policy import Policy, Ruling
from blastwall.policies.rules import Verb
from blastwall.policies.scopes import read_scope, scope_of
from blastwall_client.verdicts import Check, Decision, Notice, Origin, Quorum, Verdict

_MOST_WARNINGS = 10
_EGRESS = Notice(code="egress", message="This read sends data out, with a value that the user did not give.")


def check_tool(policy: Policy, user: Person, agent: str, tool: str) -> Check:
    """The first check, which needs no preview: may this user use this tool at all?"""
    ruling = policy.decide(user, Verb.USE, tool, None, scope_of(user, user, agent))
    return _check("tool", ruling, user.name, f"use {tool}")


def gate(policy: Policy, proposal: Proposal, facts: Facts) -> Verdict:
    user, policy, quorums = facts.requester, policy.at(facts.now or policy.now), list[Quorum]()
    checks = [] if proposal.tier == EGRESS else [check_tool(policy, user, facts.agent, proposal.tool)]
    warnings = [_warning(origin) for origin in proposal.doubtful_values[:_MOST_WARNINGS]]

    def verdict(decision: Decision, reasons: list[Notice]) -> Verdict:
        roles = policy.roles_of(user)
        return Verdict(
            decision=decision, reasons=reasons, warnings=warnings, checks=checks, quorums=quorums, roles=roles
        )

    if proposal.tier == EGRESS:
        return verdict(Decision.CONFIRM, [_EGRESS])
    if not checks[0].passed:
        return verdict(Decision.DENY, [Notice(code="tool_forbidden", message=checks[0].message)])
    if proposal.target is None:
        not_previewed = Notice(code="not_previewed", message="The write has no preview.")
        return verdict(Decision.DENY, list(exceeded(proposal.tool, facts)) or [not_previewed])

    scope = scope_of(user, user, facts.agent, proposal, facts.history)
    on_object = policy.decide_on(user, Verb.USE, proposal, scope)
    checks.append(_check("object", on_object, user.name, f"use {proposal.tool} on {proposal.target}"))
    for rule, error in policy.quorums_for(proposal, scope) if on_object.allowed else ():
        quorums.append(Quorum(role=rule.role, count=rule.count, line=rule.line, reason=rule.reason))
        if error:
            message = f"Line {rule.line} cannot be decided ({error}), so it is not known who must approve."
            checks[1] = Check(name="object", passed=False, message=message, line=rule.line, rule=str(rule))
    if not checks[1].passed:
        return verdict(Decision.DENY, [Notice(code="object_forbidden", message=checks[1].message)])

    checks.append(_check_unasked(policy, user, proposal, scope))
    if limits := list(exceeded(proposal.tool, facts)):
        return verdict(Decision.DENY, limits)
    if doubts := [*_reasons_to_ask(proposal, facts, checks[2]), *map(_asks_several, quorums)]:
        return verdict(Decision.CONFIRM, doubts)
    return verdict(Decision.ALLOW, [Notice(code="allowed", message=checks[2].message)])


def closed_read(
    policy: Policy, user: Person, agent: str, tool: str, args: JsonObject | None = None
) -> Notice | None:
    """Why the user may not make this read. With no `args`, why they may make no call of it."""
    check = check_read(policy, user, agent, tool, args)
    return None if check.passed else Notice(code="tool_forbidden", message=check.message)


def check_read(policy: Policy, user: Person, agent: str, tool: str, args: JsonObject | None) -> Check:
    ruling = policy.decide_read(user, tool, read_scope(user, agent, args))
    if ruling.allowed:
        return Check(name="tool", passed=True, message=f"No rule closes {tool} to {user.name}.")
    return _check("tool", ruling, user.name, f"use {tool}")


def exceeded(tool: str, facts: Facts) -> Iterator[Notice]:
    """The kill switch, the cap and the rates."""
    if facts.halted is not None:
        yield Notice(code="halted", message=f"Writes are halted by {facts.halted}")
    if facts.held >= facts.cap:
        yield Notice(code="cap", message=f"{tool} has reached its cap of {facts.cap} for this run.")
    for rate in facts.rates:
        if rate.used >= rate.limit:
            whose = facts.requester.name if rate.code == "rate" else "all users together"
            yield Notice(code=rate.code, message=f"{tool} has reached its rate of {rate.text} for {whose}.")


def is_for_now(verdict: Verdict) -> bool:
    """Whether a halt or a rate denies the write. Unlike a cap, those pass while the run goes on."""
    return any(reason.code in ("halted", "rate", "total_rate") for reason in verdict.reasons)


def _check_unasked(policy: Policy, user: Person, proposal: Proposal, scope: Scope) -> Check:
    if proposal.tier == IRREVERSIBLE:
        message = "A tier-3 write cannot be taken back, so a person always confirms it."
        message = f"{why} {message}" if (why := proposal.attributes.get("no_undo")) else message
        return Check(name="unasked", passed=False, message=message)
    ruling = policy.decide_on(user, Verb.UNASKED, proposal, scope)
    if proposal.tier == 1 and not ruling.forbidden:
        return Check(name="unasked", passed=True, message="A tier-1 write needs no confirmation.")
    return _check("unasked", ruling, user.name, f"have {proposal.tool} done unasked")


def _reasons_to_ask(proposal: Proposal, facts: Facts, unasked: Check) -> Iterator[Notice]:
    if not unasked.passed:
        code = "irreversible" if proposal.tier == IRREVERSIBLE else "needs_approval"
        yield Notice(code=code, message=unasked.message)
    if facts.again:
        yield Notice(
            code="proposed_again", message="It is proposed again, which always takes a new approval."
        )
    if facts.supervised:
        yield Notice(code="supervised", message=f"{proposal.tool} is under supervision for this agent.")
    if proposal.doubtful_values:
        yield Notice(code="from_prose", message="A value that steers it comes from somebody else's text.")
    if facts.suspect:
        yield Notice(
            code="suspect",
            message="A person has rejected a call of this run that outside text may have steered.",
        )
    if facts.in_doubt:
        ids = ", ".join(facts.in_doubt)
        message = f"An earlier write or undo to this record may or may not have been done: {ids}."
        yield Notice(code="earlier_unknown", message=message)
    if facts.batch:
        yield Notice(code="batch", message=f"One turn asks for more {proposal.tool} calls than its cap.")


def _asks_several(quorum: Quorum) -> Notice:
    who = "one approver" if quorum.count == 1 else f"{quorum.count} different approvers"
    need = f"It needs {who}" + ("." if quorum.role == ANY else f" with {quorum.role}.")
    return Notice(code="quorum", message=f"{sentence(quorum.reason)} {need}" if quorum.reason else need)


def sentence(reason: str) -> str:
    return reason if reason.endswith((".", "!", "?")) else f"{reason}."


def _warning(origin: Origin) -> Notice:
    value = f"{origin.field}: “{origin.value}”"
    returned = f"text that {origin.tool} returned in step {origin.step}"
    code, source = "from_prose", returned if origin.step else "text that an earlier run of the thread read"
    if origin.kind == "unseen":
        code, source = "unseen_value", "no known source"
    if origin.looked_up_with:
        message = (
            f"{value} is not in the request. It comes from {source}. The agent looked it up with "
            f"{origin.looked_up_with} in step {origin.looked_up_in}, which does not show that it is the "
            "right one."
        )
    elif origin.kind == "unseen":
        message = f"{value} is neither in the request nor in anything that was read."
    else:
        message = f"{value} is not in the request or in any record, only in {source}."
    return Notice(code=code, message=message)


def _check(name: Literal["tool", "object", "unasked"], ruling: Ruling, user: str, deed: str) -> Check:
    rule = ruling.rule
    if rule is None:
        unmet = (
            sentence(each.reason) if each.reason else f"Line {each.line} needs `{each.condition.text}`."
            for each in ruling.unmet[:3]
        )
        return Check(name=name, passed=False, message=" ".join([f"No rule lets {user} {deed}.", *unmet]))
    if ruling.error:
        message = f"Line {rule.line} cannot be decided ({ruling.error}), so {user} may not {deed}."
    elif rule.reason:
        message = sentence(rule.reason)
    elif ruling.allowed:
        message = f"Line {rule.line} lets {user} {deed}."
    else:
        message = f"Line {rule.line} forbids {user} to {deed}."
    return Check(name=name, passed=ruling.allowed, message=message, line=rule.line, rule=str(rule))
