"""Why a call is allowed, asked or refused. It calls the very gate that runs do."""

from dataclasses import replace
from functools import partial

from blastwall.domain.ids import new_id
from blastwall.domain.people import Person
from blastwall.domain.requests import Explain
from blastwall.domain.verdicts import Facts, History, Proposal
from blastwall.engine import previews
from blastwall.engine.facts import facts_of, past_facts
from blastwall.engine.vault import Keyring
from blastwall.ledger import controls, people, runs
from blastwall.ledger.snapshots import gate_inputs
from blastwall.ledger.transaction import Transaction
from blastwall.policies import turns
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall.policies.reads import explain_read
from blastwall.policies.rights import Rights, may_administer
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.tools import Context
from blastwall.tools.definitions import ReadTool, WriteTool
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.verdicts import Notice, Verdict
from blastwall_client.views import Explanation


async def explain(caller: Caller, request: Explain) -> Explanation:
    if request.action:
        return await caller.ledger.transact(partial(_explain_action, caller, request.action))
    if read := caller.engine.catalog.reads.get(str(request.tool)):
        return await caller.ledger.transact(partial(_explain_read, caller, read, request))
    tool, agent = caller.write_tool(str(request.tool)), caller.agent(request.agent).name
    policy, version, facts = await caller.ledger.transact(partial(_gather, caller, tool, agent, request.user))
    user = facts.requester
    proposal = previews.unpreviewed(tool, tool.payload(request.args) if request.args else {})
    if request.target:
        proposal = proposal.model_copy(update={"target": request.target, "attributes": request.attributes})
    elif not gate(policy, proposal, facts).forbids:
        proposal = await _preview(caller, tool, request, facts)
    if request.args and (amount := tool.amount_of(proposal.args)) is not None:
        # As if nothing had been spent.
        proposal = turns.with_totals(proposal, amount, turns.share_of_totals([], proposal.target or ""))
    verdict = gate(policy, proposal, facts)
    return Explanation(
        user=user.name, tool=tool.name, target=proposal.target, verdict=verdict, policy_version=version
    )


def _explain_action(caller: Caller, action_id: str, tx: Transaction) -> Explanation:
    access = Access(caller, tx)
    action = access.action(action_id)
    stored, facts = tx.read_content(action.verdict), past_facts(tx, action, access.policy)
    if facts is None:
        raise Stale("the facts of this action have been erased")
    return Explanation(
        user=action.requester,
        tool=action.tool,
        target=action.target,
        verdict=gate(access.policy, runs.proposal_of(tx, action), facts),
        policy_version=access.policy_version,
        recorded=Verdict(**stored),
        recorded_policy_version=stored["versions"]["policy"],
    )


def _explain_read(caller: Caller, tool: ReadTool, request: Explain, tx: Transaction) -> Explanation:
    """The tool is not called. The request's attributes stand for one row of its result."""
    name, agent = tool.card.name, caller.agent(request.agent).name
    version, user = controls.read(tx).policy_version, people.person(tx, request.user or caller.user.name)
    policy = caller.engine.policy(tx, version)
    _check_may_ask(caller, policy, user, agent, name)
    fields = tool.fields(request.args) if request.args else tool.past_fields({}) or None
    verdict = explain_read(policy, user, agent, tool.card, fields, request.args, request.attributes)
    return Explanation(user=user.name, tool=name, target=None, verdict=verdict, policy_version=version)


def _check_may_ask(caller: Caller, policy: Policy, user: Person, agent: str, tool: str) -> None:
    rights = Rights(policy, caller.user, user, agent)
    if not (
        user.name == caller.user.name or may_administer(policy, caller.user, tool) or rights.may_follow([])
    ):
        raise Forbidden("asking on behalf of somebody else takes `audit` or `admin`")


def _gather(
    caller: Caller, tool: WriteTool, agent: str, name: str | None, tx: Transaction
) -> tuple[Policy, int, Facts]:
    present = gate_inputs(tx, name or caller.user.name, agent)
    version, user = present.controls.policy_version, present.user
    policy = caller.engine.policy(tx, version)
    _check_may_ask(caller, policy, user, agent, tool.name)
    return (
        policy,
        version,
        facts_of(caller.engine, tx, present, tool).model_copy(update={"history": History()}),
    )


async def _preview(caller: Caller, tool: WriteTool, request: Explain, facts: Facts) -> Proposal:
    user, no_run = facts.requester, new_id("explain")
    context = Context(user=user.name, run_id=no_run, key=no_run, directory=user.fields, agent=facts.agent)
    # Use the caller's credentials: asking about somebody must not borrow that person's access.
    context = replace(context, credential=Keyring(caller.engine.vault, caller.user))
    try:
        payload = tool.payload(request.args)
    except InvalidInput as error:
        raise InvalidInput(f"{error.message}. Give the call's args, or a target") from None
    seen = await previews.preview(tool, previews.unpreviewed(tool, payload), context)
    if isinstance(seen, Notice):
        raise InvalidInput(seen.message, code=seen.code)
    return seen
