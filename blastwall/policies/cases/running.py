"""Putting each case to the gate, and noting which lines decided."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime

from blastwall.domain.people import Person
from blastwall.domain.targets import fold
from blastwall.domain.values import as_json
from blastwall.domain.verdicts import Proposal
from blastwall.infra.settings import Settings
from blastwall.policies.cases.case_file import CallCase, ReadCase, Right, WriteCase
from blastwall.policies.cases.inputs import Inputs
from blastwall.policies.conditions import Scope
from blastwall.policies.gate import gate
from blastwall.policies.masks import Masker
from blastwall.policies.policy import Policy, Ruling
from blastwall.policies.quorums import Tally
from blastwall.policies.reads import ReadFilter, explain_read
from blastwall.policies.rights import Rights, may_administer
from blastwall.policies.rules import MaskRule, QuorumRule, Rule, Verb
from blastwall.tools.catalog import Catalog
from blastwall_client.errors import InvalidInput
from blastwall_client.verdicts import Decision, Verdict


@dataclass(frozen=True)
class CaseResult:
    name: str
    failures: list[str]
    """Empty if it passed."""
    decision: Decision
    told: str
    lines: dict[int, str]
    """Those that decided anything in it, by number."""
    undecided: list[str]
    """Conditions that could not be decided. Such a case may be denied for another cause than was meant."""


@dataclass(frozen=True)
class CaseReport:
    cases: list[CaseResult]
    unexercised: dict[int, str]
    """The lines that decided nothing in any case."""


class _Watched(Policy):
    """Keeps its rulings, as the rights of people give only a yes or a no."""

    rulings: list[Ruling]

    def decide(self, user: Person, verb: Verb, tool: str, target: str | None, scope: Scope) -> Ruling:
        ruling = super().decide(user, verb, tool, target, scope)
        if target is not None:  # Without one, an allow passes on trust until the record is known.
            self.rulings.append(ruling)
        return ruling


def run_cases(
    text: str, cases: Sequence[ReadCase | WriteCase], settings: Settings, catalog: Catalog, now: datetime
) -> CaseReport:
    """`text` is the policy. Raises InvalidInput for a case that could not happen."""
    policy = _Watched(text, env=settings.env)
    inputs = Inputs(settings, catalog, {fold(each.name): each for each in policy.everybody(settings.people)})
    rules: list[Rule | QuorumRule | MaskRule] = [*policy.rules, *policy.quorums, *policy.masks]
    lines = dict(sorted((rule.line, str(rule)) for rule in rules))
    results = []
    for case in cases:
        own = copy(policy)
        own.now, own.env, own.rulings = case.now or now, case.env or policy.env, []
        try:
            results.append(_run(case, own, inputs, lines))
        except InvalidInput as error:
            raise InvalidInput(f"case {case.name!r}: {error.message}") from None
    used = {line for result in results for line in result.lines}
    return CaseReport(results, {line: rule for line, rule in lines.items() if line not in used})


def _run(case: ReadCase | WriteCase, policy: _Watched, inputs: Inputs, lines: dict[int, str]) -> CaseResult:
    if not inputs.is_offered(case):
        told = f"The agent {case.agent} does not have {case.tool}."
        return CaseResult(case.name, [*_unmet(case, Decision.DENY, told)], Decision.DENY, told, {}, [])
    verdict, failures = (
        _read(case, policy, inputs) if isinstance(case, ReadCase) else _write(case, policy, inputs)
    )
    # With no row to test, a read's checks only name the rules that would test one.
    tested = ("tool", "object", "rows", "mask") if getattr(case, "row", None) else ("tool", "object")
    checks = [check for check in verdict.checks if check.name in tested and not check.passed]
    reasons = [reason.message for reason in verdict.reasons] + [check.message for check in checks]
    told, rules = " ".join(dict.fromkeys(reasons)), [each.rule for each in policy.rulings if each.rule]
    decided = {
        *(check.line for check in checks),
        *(each.line for each in verdict.quorums),
        *(each.line for each in rules),
    }
    return CaseResult(
        name=case.name,
        failures=[*_unmet(case, verdict.decision, told), *failures],
        decision=verdict.decision,
        told=told,
        lines={line: lines[line] for line in sorted(filter(None, decided))},
        undecided=[
            *dict.fromkeys(
                f"line {each.rule.line}: {each.error}" for each in policy.rulings if each.rule and each.error
            )
        ],
    )


def _unmet(case: CallCase, decision: Decision, told: str) -> Iterator[str]:
    if decision is not case.expect:
        yield f"expected {case.expect}, but it is {decision}"
    elif case.reason and fold(case.reason) not in fold(told):
        yield f"the reason does not say {case.reason!r}"


def _read(case: ReadCase, policy: Policy, inputs: Inputs) -> tuple[Verdict, list[str]]:
    user, (card, fields), row = inputs.user(case), inputs.read(case), as_json(case.row, "row")
    verdict = explain_read(policy, user, case.agent, card, fields, as_json(case.args, "args"), row)
    if case.masked is None:
        return verdict, []
    if not row:
        raise InvalidInput("masked: it needs a `row`")
    shown = ReadFilter.of(policy, user, case.agent, card, fields)
    after = Masker(shown.masks, shown.scope).apply(row)
    hidden = sorted(name for name in row if after[name] != row[name])
    wrong = f"expected the masked fields {sorted(case.masked)}, but they are {hidden}"
    return verdict, [wrong] if hidden != sorted(case.masked) else []


def _write(case: WriteCase, policy: Policy, inputs: Inputs) -> tuple[Verdict, list[str]]:
    proposal, facts = inputs.write(case)
    verdict, failures = gate(policy, proposal, facts), []
    if verdict.lacks_preview:
        raise InvalidInput("target: missing; give the record's name, as the tool's preview would")
    quorums: dict[str, int] = {}
    for quorum in verdict.quorums:
        quorums[quorum.role] = max(quorum.count, quorums.get(quorum.role, 0))
    if case.quorums is not None and quorums != {fold(role): count for role, count in case.quorums.items()}:
        failures.append(f"expected the quorums {case.quorums}, but they are {quorums}")
    rights = Rights(
        policy, facts.requester, facts.requester, case.agent, case.escalated, history=lambda: facts.history
    )
    for key, expected, claims in (("may", True, case.may), ("may_not", False, case.may_not)):
        for right, name in ((right, name) for right, names in claims.items() for name in names):
            person = (
                facts.requester if fold(name) == fold(case.user) else inputs.person(name, f"{key}.{right}")
            )
            if _has(right, replace(rights, user=person), proposal, verdict) != expected:
                failures.append(f"{name} {'may not' if expected else 'may'} {right}")
    return verdict, failures


def _has(right: Right, rights: Rights, proposal: Proposal, verdict: Verdict) -> bool:
    match right:
        case "approve":
            return Tally(rights, proposal, verdict.quorums).asks(rights.user)
        case "undo":
            return rights.may_take_back(proposal)
        case "audit":
            return rights.may_audit([proposal])
        case "admin":
            return may_administer(rights.policy, rights.user, proposal.tool)
