"""What a person may see of runs. Nobody sees through a run what they could not see directly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property, partial

from blastwall.domain.people import Person
from blastwall.domain.planning import DOCUMENT_TOOLS
from blastwall.domain.readers import Reader
from blastwall.domain.redaction import MASKED
from blastwall.domain.values import Json, JsonObject
from blastwall.engine.approvals import tally_of
from blastwall.engine.engine import Engine
from blastwall.engine.ordering import with_blockers
from blastwall.engine.past_reads import has_read_rules, passes_read_rules
from blastwall.infra.settings import SharedAccountSettings
from blastwall.ledger import controls, people, runs, search
from blastwall.ledger.history import history_before
from blastwall.ledger.rows import ActionRow, EventRow, RunRow, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.quorums import Tally
from blastwall.policies.reads import masked
from blastwall.policies.rights import Rights, audits_everything
from blastwall.policies.rules import Verb
from blastwall_client.states import UNSETTLED, ActionState, PlannerKind, RunKind, StopReason
from blastwall_client.verdicts import Verdict

LATER_VALUES = ("found", "kept", "overwritten")
_OF_UNDOS = ("undo_concluded", "write_undone")
_MOST_EARLIER_RUNS = 50


class Extent(IntEnum):
    NONE = 0
    SOME_WRITES = 1
    """The task, and the writes that the person may decide."""
    ALL_WRITES = 2


@dataclass(frozen=True)
class _Seen:
    extent: Extent
    is_auditor: bool = False


class Viewer:
    """One person, for one transaction, under the policy as it then is. With `agent`, that agent of theirs."""

    def __init__(self, engine: Engine, user: Person, tx: Transaction, agent: str | None = None) -> None:
        self.engine, self.user, self.tx, self._agent = engine, user, tx, agent
        self.person = cache(lambda name: user if name == user.name else people.person(tx, name))
        self._run = cache(lambda run_id: runs.run(tx, run_id))
        self.controls = controls.read(tx)
        self.policy_version = self.controls.policy_version
        self.policy = engine.policy(tx, self.policy_version)
        self._blockers: dict[str, dict[str, ActionRow | None]] = {}
        self._seen: dict[str, _Seen] = {}
        self._hidden: dict[str, int | None] = {}

    def rights(self, over: RunRow | ActionRow) -> Rights:
        rights = Rights(self.policy, self.user, self.person(over.requester), over.agent, person=self.person)
        if isinstance(over, RunRow):
            return rights
        history = partial(history_before, self.tx, over, self.policy.reads)
        return replace(rights, escalated=over.escalated, history=history)

    def tally(self, action: ActionRow) -> Tally:
        return tally_of(self.tx, self.rights(action), action)

    def may_follow_up(self, action: ActionRow) -> bool:
        """An agent decides nothing. Somebody who may only approve can follow up what was put to people."""
        may = self._agent is None and self.rights(action).may_follow_up(runs.proposal_of(self.tx, action))
        return may and self.sees_action(action)

    def is_called_off(self, action: ActionRow) -> bool:
        """For all but its requester. Otherwise an approver could revive it in their name, and approve it."""
        reasons = runs.reasons_of(self.tx, action)
        is_withdrawn = any(reason.code == "withdrawn" for reason in reasons)
        run = self.run_of(action)
        endings = {each.ending for each in (run, run.stopped_with and self._run(run.stopped_with)) if each}
        return not self._is_own(action) and (is_withdrawn or StopReason.CANCELLED in endings)

    def blocker_of(self, action: ActionRow) -> ActionRow | None:
        """The earlier write of its turn that it must wait for."""
        if action.run_id not in self._blockers:
            queued = with_blockers(self.tx, runs.actions_of(self.tx, action.run_id, UNSETTLED))
            self._blockers[action.run_id] = {each.id: blocker for each, blocker in queued}
        return self._blockers[action.run_id].get(action.id)

    def sees_run(self, run: RunRow) -> bool:
        """Whether the person may see at least a part of the run."""
        return self._of(run).extent > Extent.NONE

    def sees_all_writes(self, run: RunRow) -> bool:
        return self._of(run).extent is Extent.ALL_WRITES

    def sees_everything(self, run: RunRow) -> bool:
        """Whether the person may see the whole run, with its reads and its planner's words."""
        return self.sees_all_writes(run) and self.first_hidden_step(run) is None

    def sees_action(self, action: ActionRow) -> bool:
        return self._sees_alone(action) or self.sees_all_writes(self.run_of(action))

    def forbidden_steps(self, run: RunRow) -> set[int]:
        """The steps whose write the policy forbade. Only auditors may see those records' attributes."""
        denied = [] if self._of(run).is_auditor else runs.actions_of(self.tx, run.id, [ActionState.DENIED])
        return {
            row.step
            for row in denied
            if runs.proposal_of(self.tx, row).attributes and self._is_forbidden(row)
        }

    def masked(self, action: ActionRow, value: Json) -> Json:
        """A part of a write's preview or receipt, as the person may see it."""
        return masked(self.policy, self.user, action.agent, action.tool, value) if self._has_masks else value

    def later_values(self, action: ActionRow, undoer: str | None, values: JsonObject) -> JsonObject:
        """What others have put in a write's record since, which an undo has read with the undoer's rights."""
        if not values or undoer == self.user.name:
            return values
        may_see = not self._agent and self.rights(action).may_see_later(runs.proposal_of(self.tx, action))
        return values if may_see else dict.fromkeys(values, MASKED)

    def later_values_in(self, run: RunRow, events: Sequence[EventRow]) -> dict[int, JsonObject]:
        """By the number of each event: those of its data that hold later values which are hidden."""
        of_undos = [event for event in events if event.kind in _OF_UNDOS]
        self.tx.preload(content for event in of_undos for content in event.contents)
        actions = runs.actions_by_id(self.tx, {event.data["action"] for event in of_undos})
        hidden: dict[int, JsonObject] = {}
        for event in of_undos:
            undoer = run.requester if run.kind is RunKind.UNDO else None
            undoer = event.actor if event.kind == "write_undone" else undoer
            for said in map(self.tx.read_content, event.contents):
                for key in filter(said.get, LATER_VALUES):
                    shown = self.later_values(actions[event.data["action"]], undoer, said[key])
                    if shown != said[key]:
                        hidden.setdefault(event.seq, {})[key] = shown
        return hidden

    def misses_later_values(self, run: RunRow) -> bool:
        """By its own trace, which keeps them when the undo's run is erased."""
        return bool(self.later_values_in(run, search.events_of_kinds(self.tx, run.id, _OF_UNDOS)))

    def digest(self, action: ActionRow, digest: str | None = None) -> str:
        """The write's digest, or an earlier one, as the person may see it."""
        digest = digest or action.digest
        is_masked = self._has_masks and self.policy.masks_for(self.user, action.tool)
        return self.tx.keyed_digest(digest) if is_masked else digest

    def masked_writes(self, run: RunRow) -> list[ActionRow]:
        """Those of whose tool a field may be masked for the person."""
        actions = runs.concerned_by(self.tx, run) if self._has_masks else []
        return [action for action in actions if self.policy.masks_for(self.user, action.tool)]

    def _is_forbidden(self, action: ActionRow) -> bool:
        return Verdict(**self.tx.read_content(action.verdict)).forbids

    def run_of(self, action: ActionRow) -> RunRow:
        run = self._run(action.run_id)
        assert run is not None
        return run

    def first_hidden_step(self, run: RunRow) -> int | None:
        """From this step on, the planner's words may hold what the person may not read. 0 for all of them."""
        if run.id not in self._hidden:
            self._hidden[run.id] = self._find_hidden(run)
        return self._hidden[run.id]

    def _is_own(self, over: RunRow | ActionRow) -> bool:
        return over.requester == self.user.name

    def _is_out_of_reach(self, over: RunRow | ActionRow) -> bool:
        """An agent sees only what it has done itself, whatever else its person may see."""
        return self._agent is not None and not (self._is_own(over) and over.agent == self._agent)

    def _sees_alone(self, action: ActionRow) -> bool:
        if self._is_out_of_reach(action):
            return False
        rights, proposal = self.rights(action), runs.proposal_of(self.tx, action)
        return rights.may_follow([proposal]) or (_was_put_to_people(action) and rights.may_review(proposal))

    def _of(self, run: RunRow) -> _Seen:
        if run.id not in self._seen:
            self._seen[run.id] = self._judge(run)
        return self._seen[run.id]

    def _judge(self, run: RunRow) -> _Seen:
        if self._is_out_of_reach(run) or (self._agent and run.kind is not RunKind.AGENT):
            return _Seen(Extent.NONE)
        if (
            self._is_own(run)
            and run.kind is not RunKind.UNDO
            and not self.policy.has_rules(self.user, Verb.AUDIT)
        ):
            return _Seen(Extent.ALL_WRITES)  # Without reading each write, which a long run could not afford.
        actions = runs.concerned_by(self.tx, run)
        proposals, rights = runs.proposals_of(self.tx, actions), self.rights(run)
        if run.kind is RunKind.UNDO and actions:
            if all(map(self.sees_action, actions)):
                return _Seen(Extent.ALL_WRITES)
            return _Seen(Extent.SOME_WRITES if self._is_own(run) else Extent.NONE)
        if not self._agent and audits_everything(self.policy, self.user) and rights.may_audit(proposals):
            return _Seen(Extent.ALL_WRITES, is_auditor=True)
        if rights.may_follow(proposals):  # An ingest's trace quotes its files, so `undo` does not open it.
            return _Seen(
                Extent.ALL_WRITES if run.kind is not RunKind.INGEST or self._is_own(run) else Extent.NONE
            )
        reviewed = [self.rights(row).may_review(each) for row, each in zip(actions, proposals, strict=True)]
        if not any(may and _was_put_to_people(row) for may, row in zip(reviewed, actions, strict=True)):
            return _Seen(Extent.NONE)
        covered = all(may or rights.may_follow([each]) for may, each in zip(reviewed, proposals, strict=True))
        return _Seen(Extent.ALL_WRITES if covered else Extent.SOME_WRITES)

    def _find_hidden(self, run: RunRow) -> int | None:
        seen = self._of(run)
        if seen.extent is not Extent.ALL_WRITES:
            return 0
        if seen.is_auditor or run.kind is not RunKind.AGENT:
            return None
        if not self._sees_earlier_runs(run):
            return 0
        return self._first_hidden_read(run)

    def _sees_earlier_runs(self, run: RunRow) -> bool:
        """An answer can carry on whatever the thread's earlier runs read, and those that it continues."""
        if not (run.thread or run.continues):
            return True
        if self._is_own(run) and not run.continues:
            return self._reads_documents(run, self.tx.read_content(run.result).get("sources", []))
        earlier = search.runs_behind(self.tx, run, _MOST_EARLIER_RUNS + 1)
        return len(earlier) <= _MOST_EARLIER_RUNS and all(
            self.sees_all_writes(each) and self._first_hidden_read(each) is None for each in earlier
        )

    def _first_hidden_read(self, run: RunRow) -> int | None:
        only_documents = self._is_own(run) and not self._has_read_rules
        reads = runs.reads_of(self.tx, run.id, self._document_tools if only_documents else None)
        self.tx.preload(step.call for step in reads)
        hidden = next((step.step for step in reads if not self.sees_read(run, step)), None)
        hidden = min(filter(None, [hidden, self._first_masked_receipt(run)]), default=None)
        # An outside agent numbers its own steps, so a lower number need not be earlier.
        return 0 if hidden and run.planner is PlannerKind.EXTERNAL else hidden

    def _first_masked_receipt(self, run: RunRow) -> int | None:
        """Another person's planner may have been told all of it."""
        actions = [] if self._is_own(run) else self.masked_writes(run)
        receipts = ((action, self.tx.read_content(action.outcome).get("receipt")) for action in actions)
        return min((row.step for row, told in receipts if self.masked(row, told) != told), default=None)

    def sees_read(self, run: RunRow, step: StepRow) -> bool:
        if self._has_read_rules and not passes_read_rules(
            self.engine, self.tx, self.policy, self.user, run, step
        ):
            return False
        if step.tool not in self._document_tools and self._is_own(run):
            return True
        outcome = self.tx.read_content(step.outcome)
        if step.outcome and not outcome and not self._is_own(run):
            return False  # Erased, so nothing tells any more whether it was open to this person.
        if step.tool not in self._document_tools:
            return not outcome.get("personal") and self._personal.isdisjoint(outcome.get("acted_as", {}))
        if not self._reads_documents(
            run, (item["id"] for item in (outcome.get("result") or {}).get("items", []))
        ):
            return False
        if self.engine.catalog.cards[step.tool].builtin not in ("query", "describe"):
            return True
        # A count or a list of values names no document, so it takes all that could have gone into it.
        then = self.engine.reader(self.policy, self.person(run.requester), run.agent, run.thread)
        then = replace(then, roles=outcome.get("roles", then.roles))
        return not self.engine.documents.reads_more(self.tx, then, self._reader(run))

    def _reads_documents(self, run: RunRow, ids: Iterable[str]) -> bool:
        """The requester may still see what their run read from a document that has been removed."""
        lost = self.engine.documents.unreadable(self.tx, self._reader(run), ids)
        return not lost or (self._is_own(run) and not self.engine.documents.any_is_kept(self.tx, lost))

    def _reader(self, run: RunRow) -> Reader:
        return self.engine.reader(self.policy, self.user, thread=run.thread if self._is_own(run) else None)

    @cached_property
    def _has_read_rules(self) -> bool:
        return has_read_rules(self.policy, self.user)

    @cached_property
    def _has_masks(self) -> bool:
        if not self.policy.masks_for(self.user):
            return False
        return bool(self._agent) or not audits_everything(self.policy, self.user)

    @cached_property
    def _document_tools(self) -> set[str]:
        return {name for name, card in self.engine.catalog.cards.items() if card.builtin in DOCUMENT_TOOLS}

    @cached_property
    def _personal(self) -> set[str]:
        """The credentials by which a read gets what only its own user may see."""
        configured = self.engine.settings.credentials.items()
        return {name for name, each in configured if not isinstance(each, SharedAccountSettings)}


def _was_put_to_people(action: ActionRow) -> bool:
    return bool(action.asked_at or action.again_of or action.state is ActionState.UNKNOWN or action.doubtful)
