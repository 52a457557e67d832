"""A state machine over the ledger. No worker runs: Hypothesis makes the moves, in any order and again."""

import itertools
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from blastwall import Refused, RetryLater
from blastwall.activities.definitions import take_step
from blastwall.domain.steps import NextStep, Phase
from blastwall.testing import call
from blastwall.worker import STEPS
from blastwall_client.errors import Forbidden, Stale
from blastwall_client.states import TOUCHED, TRANSITIONS, UNSETTLED
from tests.receiver import lost_reply

CAP = 2
TOOLS = st.sampled_from(["open_ticket", "send_mail"])
FAULTS = st.sampled_from([lost_reply, ConnectionError("never sent"), Refused("No."), RetryLater("Busy.")])
PICK = st.integers(0, 50)
AN_HOUR_PASSES = """
UPDATE actions SET not_before = not_before - interval '1h', deadline = deadline - interval '1h',
    lands_by = lands_by - interval '1h', expires_at = expires_at - interval '1h';
UPDATE undos SET not_before = not_before - interval '1h', deadline = deadline - interval '1h',
    lands_by = lands_by - interval '1h' WHERE outcome = 'pending'
"""


def pick(items, number):
    return items[-1 - number % len(items)]


class Ledger(RuleBasedStateMachine):
    """One run and its undos. Tickets can be found and undone; a mail is tier 3, and can be neither."""

    def __init__(self, world, reached):
        super().__init__()
        self.world, self.receiver, self.reached = world, world.receiver, reached
        self.runs, self.moves, self.shown, self.approved = [], [], [], []
        self.first_effect = len(self.receiver.effects)
        world.sql("DELETE FROM standings")

    @initialize(
        more=st.lists(st.tuples(TOOLS, st.sampled_from("abc")), max_size=3),
        ticket=FAULTS,
        mail=FAULTS,
        hesitate=st.booleans(),
    )
    def start(self, more, ticket, mail, hesitate):
        calls = [("open_ticket", "a"), ("send_mail", "a"), *more]
        made = [
            call(tool, title=text) if tool == "open_ticket" else call(tool, to=text) for tool, text in calls
        ]
        self.receiver._faults.clear()
        self.receiver.fault("open_ticket.apply", ticket)
        self.receiver.fault("send_mail.apply", mail)
        self.run = self.world.start(made, made[:1], "Done.")
        self.runs.append(self.run.id)
        self.work(0, 2)
        if not hesitate:  # Otherwise most mails would expire or be cancelled, and never meet their fault.
            self.the_record_agrees_with_the_receiver()
            self.decide_what_was_once_shown(len(self.shown) - 1, "approve")
            self.work(0, 4)

    @rule(which=PICK, moves=st.integers(1, 4))
    def work(self, which, moves):
        move = self.make(NextStep(pick(self.runs, which), Phase.NEXT_STEP))
        for _ in range(moves):
            if move.kind not in (Phase.WAIT, Phase.DONE):
                self.moves.append(move)
                move = self.make(move)

    @rule(which=PICK)
    def repeat_an_old_move(self, which):
        self.make(pick(self.moves, which))

    @rule(which=PICK, verb=st.sampled_from(["approve", "approve", "approve", "edit", "reject"]))
    def decide_what_was_once_shown(self, which, verb):
        if self.shown:
            with suppress(Stale, Forbidden):
                action = pick(self.shown, which)
                args = [{"to": f"edited {which}"}] if verb == "edit" and action.tool == "send_mail" else []
                if verb != "edit" or args:
                    getattr(self.world.lee, verb)(action, *args)
                if verb == "approve":
                    self.approved.append(action.args.get("to"))

    @rule()
    def an_hour_passes(self):
        self.world.sql(AN_HOUR_PASSES)

    @rule(cancel=st.booleans(), fault=st.none() | FAULTS)
    def take_back(self, cancel, fault):
        if fault:
            self.receiver.fault("open_ticket.undo", fault)
        with suppress(Stale):
            if cancel:
                self.world.ana.cancel(self.run.id)
            else:
                self.runs.append(self.world.ana.undo(run=self.run.id).id)

    @invariant()
    def the_record_agrees_with_the_receiver(self):
        self.run = self.world.ana.get(self.run.id)
        self.shown += [a for a in self.run.actions if a.state == "awaiting" and a not in self.shown]
        effects = Counter(self.receiver.effects[self.first_effect :])
        assert set(effects.values()) <= {1}, "a duplicate"
        assert max(Counter(method for method, _ in effects).values(), default=0) <= CAP
        assert {to for method, to in effects if method == "send_mail.apply"} <= set(self.approved)
        by_state = {}
        for action in self.run.actions:
            self.reached.add(action.state)
            effect = f"{action.tool}.apply", action.args.get("title") or action.args["to"]
            by_state.setdefault(action.state, set()).add(effect)
        done = set().union(*(by_state.get(state, ()) for state in TOUCHED - {"unknown"}))
        maybe = by_state.get("unknown", set()) | by_state.get("sending", set())
        assert done <= {effect for effect in effects if effect[0].endswith(".apply")} <= done | maybe
        assert all(("open_ticket.undo", title) in effects for _, title in by_state.get("undone", ()))
        assert self.run.status.is_open or not UNSETTLED & by_state.keys()

    def teardown(self):
        """Once time passes and nothing else goes wrong, every run ends, and its trace tells its states."""
        if not self.runs:
            return
        for _ in range(40):
            if not (still_open := [run for run in self.runs if self.world.ana.get(run).status.is_open]):
                break
            for run in still_open:
                self.work(len(self.runs) - 1 - self.runs.index(run), 20)
            self.the_record_agrees_with_the_receiver()
            for action in self.run.actions:
                if action.state == "awaiting":
                    self.decide_what_was_once_shown(self.shown[::-1].index(action), "approve")
            self.an_hour_passes()
        assert not still_open
        self.the_record_agrees_with_the_receiver()
        trace = self.world.ivy.trace(self.run.id)
        for action in self.run.actions:
            moved = [
                e.data["state"] for e in trace if e.data.get("action") == action.id and "state" in e.data
            ]
            assert all(new in TRANSITIONS[old] for old, new in itertools.pairwise(["proposed", *moved]))
            assert moved[-1] == action.state

    def make(self, move):
        return self.world.rig._portal.call(take_step, self.world.rig._api.engine, STEPS[move.kind], move)


def test_no_order_of_moves_and_decisions_breaks_a_promise(make_world, monkeypatch):
    async def nobody_drives(*_):
        pass

    world = make_world(
        '[budget]\nseconds = "1d"\n[approvals]\nexpire_after = "150m"',
        worker=False,
        open_ticket={"cap": CAP, "settle": 60},
        send_mail={"cap": CAP},
    )
    for method in ("start", "wake", "confirm"):
        monkeypatch.setattr(world.rig._api.starter, method, nobody_drives)
    reached = set()
    run_state_machine_as_test(
        lambda: Ledger(world, reached),
        settings=settings(
            max_examples=15,
            stateful_step_count=12,
            deadline=None,
            derandomize=True,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert reached >= {"applied", "awaiting", "unknown"}, "the machine has stopped exploring"
