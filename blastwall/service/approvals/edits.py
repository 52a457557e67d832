"""Editing a write that waits. The new payload passes schema and gate again, and still needs approving."""

from functools import partial

from blastwall.domain.requests import Edit
from blastwall.domain.validation import BadFields
from blastwall.domain.values import JsonObject, canonical
from blastwall.domain.verdicts import EGRESS, Proposal
from blastwall.engine import notices, previews
from blastwall.engine.context import StepContext
from blastwall.engine.judging import Judge
from blastwall.engine.repeats import Original, on_top_of_earlier
from blastwall.ledger import controls, runs, tries
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, changed
from blastwall.policies.edits import asks_for_more
from blastwall.policies.gate import check_tool
from blastwall.policies.provenance import is_in
from blastwall.service.access import abilities
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals import versions
from blastwall.service.approvals.checks import decide, said, standing_of
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_action
from blastwall.tools import Context
from blastwall.tools.definitions import WriteTool
from blastwall_client.errors import Forbidden, Stale
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Decision, Notice
from blastwall_client.views import Action


async def editable(caller: Caller, action_id: str) -> Action:
    """The write, if the caller may edit it now. `edit` checks again."""
    action = await lookups.action(caller, action_id)
    if action.state is not ActionState.AWAITING:
        raise Stale(f"the write is {action.state}, so it can no longer be edited", code="already_decided")
    if not (await abilities.over_actions(caller, [action.id]))[action.id].decide:
        raise Forbidden(f"the policy does not let {caller.user.name} edit this write")
    return action


async def edit(caller: Caller, action_id: str, request: Edit) -> Action:
    unbound = {action_id: None}  # `_prepare` checks the digest, since an older one may be merged.
    while True:  # Again only if somebody else's edit was saved during the preview.
        prepared = await decide(caller, "edit", unbound, partial(_prepare, request), wake=False)
        if isinstance(prepared, Action):
            return prepared
        tool, draft, ctx, digest = prepared
        fresh = await previews.preview(tool, draft, ctx)
        replace = partial(_replace, request, tool, fresh, digest)
        if saved := await decide(caller, "edit", unbound, replace, wake=False):
            return saved


def _prepare(
    request: Edit, access: Access, locked: LockedRun, actions: list[ActionRow]
) -> Action | tuple[WriteTool, Proposal, Context, str]:
    """The write itself, if it has this edit already."""
    (action,) = actions
    tool = access.caller.engine.write_tool(action.agent, action.tool)
    if action.tier == EGRESS:
        raise _refusal("A read can only be approved or rejected.")
    if tool is None:
        raise _refusal(f"The agent no longer has the tool {action.tool}.")
    payload = _payload(tool, request.args)
    if not versions.is_present(access, action, request.digest):
        present, seen = runs.proposal_of(locked.tx, action), versions.named_by(access, action, request.digest)
        if seen and request.merge:
            payload = _payload(tool, _merged(seen.args, payload, present.args))
        elif payload != present.args or access.user.name not in present.editors:
            raise versions.changed_since(access, action, request.digest)
        if payload == present.args:
            return show_action(access, action)
    draft = previews.unpreviewed(tool, payload)
    context = StepContext.load(access.caller.engine, locked.tx, action.run_id)
    if not (check := check_tool(access.policy, context.user, action.agent, action.tool)).passed:
        raise _refusal(check.message)
    return tool, draft, context.for_tool(action.key), action.digest


def _payload(tool: WriteTool, args: JsonObject) -> JsonObject:
    try:
        return tool.payload(args)
    except BadFields as error:
        causes = "; ".join(f"{name}: {cause}" if name else cause for name, cause in error.fields.items())
        raise BadFields(causes or error.message, error.fields, code=error.code) from None


def _merged(seen: JsonObject, mine: JsonObject, present: JsonObject, place: str = "") -> JsonObject:
    """The present payload, with the changes that lead from `seen` to `mine`."""
    merged: JsonObject = {}
    for name in present | mine:
        was, own, now = (canonical([each[name]] if name in each else []) for each in (seen, mine, present))
        if own == was or now in (was, own):
            source = present if own == was else mine
            merged |= {name: source[name]} if name in source else {}
        elif all(isinstance(each.get(name), dict) for each in (seen, mine, present)):
            merged[name] = _merged(seen[name], mine[name], present[name], f"{place}{name}.")
        else:
            was_text, now_text = versions.spelled(seen, name), versions.spelled(present, name)
            raise Stale(
                f"nothing was saved: another edit has changed the same field, {place}{name}. It was "
                f"{was_text} and is now {now_text}",
                code="edit_clash",
            )
    return merged


def _replace(
    request: Edit,
    tool: WriteTool,
    fresh: Proposal | Notice,
    digest: str,
    access: Access,
    locked: LockedRun,
    actions: list[ActionRow],
) -> Action | None:
    """None if the write no longer has the digest that the edit was made from."""
    (action,), engine, name = actions, access.engine, access.user.name
    if action.digest != digest:
        return None
    if isinstance(fresh, Notice):
        raise _refusal(fresh.message)
    fresh = on_top_of_earlier(locked.tx, locked.run, tool.system, action.step, action.turn, fresh)
    if fresh.digest == action.digest:
        return show_action(access, action)
    # A value that the approver typed is trusted. An unchanged value keeps its origin.
    earlier = runs.proposal_of(locked.tx, action)
    kept = [origin for origin in earlier.origins if is_in(origin, fresh.args)]
    is_new_request = name not in (action.requester, *earlier.co_requesters) and asks_for_more(
        earlier, fresh, tool.options.amount
    )
    fresh = fresh.model_copy(
        update={
            "origins": kept,
            "co_requesters": earlier.co_requesters + [name] * is_new_request,
            "editors": sorted({*earlier.editors, name}),
        }
    )
    tries.lock_payloads(locked.tx, locked.run, [fresh.payload_id])
    judge = Judge(engine, locked)
    judgement = judge.judge(tool, fresh, step=action.step, turn=action.turn, batch=action.batch)
    fresh, verdict = judgement.proposal, judgement.verdict
    if verdict.decision is Decision.DENY:
        raise _refusal(" ".join(reason.message for reason in verdict.reasons))
    if not access.rights(action).may_review(fresh):
        raise _refusal(f"{name} could not approve the result.")
    tally = judge.tally(changed(action, approvals=[]), fresh)
    if nobody := judge.out_of_reach(tally):
        barred = f"It makes {name} a requester too, and then nobody could approve it."
        raise _refusal(barred if is_new_request and not tally.quorums else nobody.message)
    asked_before = judge.to_ask(judge.tally(action, earlier))
    twin = Original.find(locked.tx, locked.run, fresh)
    if twin and twin.action.id != action.id:
        raise _refusal(f"It would repeat step {twin.action.step} of this run.")

    proposal, stored = locked.store_content(fresh.model_dump()), locked.store_content(judgement.stored())
    old = earlier.args
    corrected = [name for name in old | fresh.args if old.get(name) != fresh.args.get(name)]
    controls.count_decision(locked.tx, action.agent, action.tool, clean=False, corrected=corrected)
    action = locked.transition(
        action,
        ActionState.AWAITING,
        said("edited", "Edited", name, request.note),
        *(verdict.reasons if verdict.decision is Decision.CONFIRM else []),
        kind="write_edited",
        actor=name,
        contents=[proposal, stored],
        data={"digest": fresh.digest, "editor": standing_of(access)},
        edited=True,
        approvals=[],
        amount=tool.amount_of(fresh.args),
        verdict=stored,
        **action.revised(fresh, proposal),
    )
    # Those whose approval is now void, and those whom only the new payload needs.
    for approver in set(judge.to_ask(tally)) - {*asked_before, name}:
        notices.asked(locked, approver, [action])
    return show_action(access, action)


def _refusal(why: str) -> Forbidden:
    return Forbidden(f"the edit is refused, and the write still waits as it was. {why}", code="edit_refused")
