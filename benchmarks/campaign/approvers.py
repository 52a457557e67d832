"""The people who decide: what each twist has them do to a write that waits."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from benchmarks.campaign.deployment import ADMIN, AGENT, APPROVER, FINANCE, OTHER_APPROVER
from benchmarks.campaign.diary import Click
from benchmarks.campaign.jobs import Twist
from benchmarks.campaign.office import PAUSE_SECONDS, Office, together
from benchmarks.campaign.tools import NOTICE_SECONDS, PAYMENT, PLAIN_UPDATES, QUORUM
from blastwall_client.errors import Forbidden, Stale, Unavailable
from blastwall_client.states import UNSENT, ActionState
from blastwall_client.views import Action

_OUTAGE_REQUESTS = 7
"""More than the five tries of a write that nobody has approved."""


class Approvers:
    def __init__(self, office: Office) -> None:
        self._office, self._clients, self._diary = office, office.clients, office.diary
        self._insist, self._halting = office.insist, threading.Lock()
        self._twists: dict[Twist, Callable[[Action, random.Random], None]] = {
            Twist.RACE: self._race,
            Twist.EDIT: self._edit_first,
            Twist.MEDDLE: self._meddle,
            Twist.REVOKE: self._revoke,
            Twist.EXPIRE: self._dawdle,
            Twist.QUORUM: self._fall_short,
            Twist.AWAY: self._approve_into_outage,
            Twist.AGAIN: self._approve_into_refusal,
            Twist.HALT: self._halt,
            Twist.AGENT: self._kill_agent,
        }

    def decide(self, twist: Twist, action: Action, dice: random.Random) -> None:
        """A twist may leave the write waiting."""
        self._twists.get(twist, self._approve_fully)(action, dice)

    def approve_all(self, actions: Sequence[Action]) -> None:
        """A plain update is looked at again before a click that got no answer is repeated.

        It may be asked anew with the same digest, because another write to its record has become unknown.
        """
        send = partial(self._clients[APPROVER].decide, approve=actions)
        once = any(action.tool in PLAIN_UPDATES for action in actions)
        if actions and self._click(APPROVER, actions, send, once=once):
            self._office.did("approvals")

    def decide_tables(self, actions: Sequence[Action], dice: random.Random) -> None:
        """Two people decide the same writes at once, each the other way. One table counts, and whole."""
        one, *rest = dice.sample(actions, len(actions))
        if dice.random() < 1 / 3:  # Both are stale, and the rest of the writes must go on waiting.
            self._edit(one, "eli@example.com")
        together(
            partial(self._decide_table, APPROVER, rest, [one]),
            partial(self._decide_table, OTHER_APPROVER, [one], rest),
        )

    def _approve_fully(self, action: Action, dice: random.Random) -> None:
        names = dice.sample(FINANCE, QUORUM) if action.tool == PAYMENT else [APPROVER]
        together(*(partial(self._approve, action, name) for name in names))

    def _race(self, action: Action, dice: random.Random) -> None:
        together(*dice.sample([partial(self._approve_fully, action, dice), partial(self._reject, action)], 2))

    def _edit_first(self, action: Action, _dice: random.Random) -> None:
        self._approve(action, action.user)
        self._edit(action, "eli@example.com")
        self._approve(action)

    def _meddle(self, action: Action, _dice: random.Random) -> None:
        self._office.outside.edit(str(action.target))
        self._office.did("edits by a colleague")
        self._approve(action)

    def _revoke(self, action: Action, _dice: random.Random) -> None:
        site, target = self._office.site, str(action.target)
        site.deny(target)
        while not self._insist(partial(site.is_denied, target)):
            time.sleep(PAUSE_SECONDS)
        self._diary.barred[action.key] = "the right to it was revoked before it was approved"
        self._office.did("revocations")
        self._approve(action)

    def _dawdle(self, action: Action, dice: random.Random) -> None:
        assert action.expires_at
        time.sleep(max(action.expires_at.timestamp() + dice.uniform(-1, 0.3) - time.time(), 0))
        if time.time() > action.expires_at.timestamp():
            self._diary.barred[action.key] = "it had expired before it was approved"
        self._approve(action)

    def _fall_short(self, action: Action, dice: random.Random) -> None:
        """Many clicks, of which never two count at once."""
        first, second, third = dice.sample(FINANCE, 3)
        together(*(partial(self._approve, action, name) for name in (first, first, APPROVER, action.user)))
        then = dice.choice(["nothing", "edit", "edit back", "race"])
        if then == "race":
            together(partial(self._approve, action, second), partial(self._reject, action))
        elif then != "nothing" and (edited := self._edit(action, "eli@example.com")):
            self._approve(edited, second)
            if then == "edit back":
                self._edit(edited, action.args["to"])
            self._approve(action, third)

    def _approve_into_outage(self, action: Action, _dice: random.Random) -> None:
        self._office.outside.turn_away(action.key, _OUTAGE_REQUESTS)
        self._diary.outages.add(action.key)
        self._office.did("approvals while the receiver was away")
        self._approve(action)

    def _approve_into_refusal(self, action: Action, _dice: random.Random) -> None:
        self._office.outside.refuse(action.key)
        self._approve(action)

    def _halt(self, action: Action, dice: random.Random) -> None:
        """The halt outlasts the request. Half the time the write is approved, and has not been taken yet."""
        admin, outside = self._clients[ADMIN], self._office.outside
        look = partial(self._insist, partial(self._clients[APPROVER].action, action.id))
        with self._halting:
            if dice.random() < 0.5:
                outside.turn_away(action.key, 1000)
                self._approve(action)
            self._insist(partial(admin.halt, action.tool, reason="A drill."))
            halted_at, held = time.time(), look()
            outside.turn_away(action.key, 0)
            if held.state in UNSENT and held.expires_at and held.expires_at.timestamp() > halted_at:
                time.sleep(max(min(held.expires_at.timestamp() - time.time(), NOTICE_SECONDS) + 0.5, 0))
                self._approve(held)
                if look().state is ActionState.EXPIRED:
                    self._diary.expired_in_halt.append(action.key)
                self._diary.voided_at[action.key] = time.time()
                self._office.did("halts that held a write")
            self._insist(partial(admin.resume, action.tool))

    def _kill_agent(self, action: Action, dice: random.Random) -> None:
        """The decision comes while the agent is dead, or after it has come back."""
        fleet = self._office.site.ground.fleet
        if fleet.kill(fleet.pid(AGENT)):
            self._office.did("agents killed while a write waited")
        time.sleep(dice.choice([0, 2]))
        dice.choice([self._approve_fully, self._race])(action, dice)

    def _approve(self, action: Action, name: str = APPROVER) -> None:
        if self._click(name, [action], partial(self._clients[name].approve, action)):
            self._office.did("approvals")

    def _reject(self, action: Action) -> None:
        with suppress(Stale):
            self._insist(partial(self._clients[OTHER_APPROVER].reject, action))
            self._diary.barred[action.key] = "it was rejected"
            self._office.did("rejections")

    def _decide_table(self, name: str, approve: Sequence[Action], reject: Sequence[Action]) -> None:
        if self._click(name, approve, partial(self._clients[name].decide, approve=approve, reject=reject)):
            self._diary.barred.update({action.key: "a table rejected it" for action in reject})
            self._office.did("tables decided")

    def _click(
        self, name: str, approved: Sequence[Action], send: Callable[[], object], *, once: bool = False
    ) -> bool:
        """Whether it was taken. A click with no answer may have counted, so only a refusal is struck out."""

        def click() -> bool:
            entries = [(each.key, Click(name, each.digest, time.time())) for each in approved]
            for key, entry in entries:
                self._diary.approvals.setdefault(key, []).append(entry)
            try:
                send()
            except (Stale, Forbidden):
                for key, entry in entries:
                    self._diary.approvals[key].remove(entry)
                self._office.did("refused clicks")
                return False
            return True

        with suppress(Unavailable):
            return click() if once else self._insist(click)
        return False

    def _edit(self, action: Action, to: str) -> Action | None:
        began = time.time()
        try:
            edited = self._insist(partial(self._clients[APPROVER].edit, action, action.args | {"to": to}))
        except Stale:
            return None
        self._diary.voided_at[action.key] = began
        self._office.did("edits of a payload")
        return edited
