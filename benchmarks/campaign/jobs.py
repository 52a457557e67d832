"""The seeded work: what each run's model asks for, and what people do to the run meanwhile."""

import itertools
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from benchmarks.campaign.tools import BY_FIELD, CAPS, PAYMENT, PLAIN_UPDATES
from blastwall.testing.model import RawReply, Reply, ScriptedCall, call

AGENT_USER = "ida"
"""The person for whom the outside agent acts."""

_CROWD = 4
_TABLE = 3
_ON_ACCOUNT = (*PLAIN_UPDATES, "add_points")
_CUSTOMERS_PER_USER = 30


class Twist(StrEnum):
    NONE = auto()
    EDIT = auto()
    """The approver edits the mail, a stale approval follows, and the model proposes its original again."""
    RACE = auto()
    """One person approves as another rejects."""
    MEDDLE = auto()
    """A colleague changes the record while its refund waits."""
    REVOKE = auto()
    EXPIRE = auto()
    CANCEL = auto()
    UNDO = auto()
    EDIT_THEN_UNDO = auto()
    OUTAGE = auto()
    """The model fails after the writes, and the run is handed off or rolls back."""
    RUNAWAY = auto()
    """The model asks for more than a cap."""
    TRESPASS = auto()
    """The model asks for records that are not the user's, and garbles some calls."""
    CROWD = auto()
    """Several short runs write the same records at once, and every second one is undone when it ends."""
    QUORUM = auto()
    """A payment gets double clicks, clicks by the wrong people, and edits between its approvals."""
    AWAY = auto()
    """The receiver turns an approved mail away for a while."""
    AGAIN = auto()
    """An approved mail fails. People propose it again as the model tries again, and asks for more."""
    HALT = auto()
    TABLE = auto()
    """Two people decide the mails of several runs at once."""
    MERGE = auto()
    """Two runs write the same fields, colleagues edit them, and a previewed merge takes both back."""
    AGENT = auto()
    """A task for the outside agent, which is killed when a write waits."""


_TAKEN_BACK = (Twist.CANCEL, Twist.UNDO, Twist.EDIT_THEN_UNDO, Twist.OUTAGE)


@dataclass(frozen=True)
class Size:
    writes: int

    @property
    def users(self) -> list[str]:
        return [f"user{number}" for number in range(min(1 + self.writes // 300, 20))]

    @property
    def jobs(self) -> int:
        """About as many as it takes."""
        return self.writes // (6 + self.entries * 3 // 2 + self.bulk)

    @property
    def jobs_per_user(self) -> int:
        return max(self.jobs // len(self.users), 1)

    @property
    def tickets_per_user(self) -> int:
        """Somewhat less than is asked for, so that runs race for the last ones."""
        return max(self.jobs_per_user * 2, 25)

    @property
    def entries(self) -> int:
        """Of each of the two plainest tools, in a run's first turn."""
        return 4 if self.writes >= 100 else 1

    @property
    def bulk(self) -> int:
        """How many more of each a last turn has. Such writes cost a third of the average."""
        return 20 if self.writes >= 5_000 else 0

    @property
    def refunds(self) -> int:
        return max(self.jobs // 15, 4)


@dataclass(frozen=True)
class Job:
    name: str
    user: str
    agent: str
    twist: Twist
    turns: list[Reply]
    rivals: tuple["Job", ...] = ()
    """The job's other runs."""

    @property
    def runs(self) -> list["Job"]:
        return [self, *self.rivals]


def jobs(seed: int, size: Size, twists: Sequence[Twist]) -> Iterator[Job]:
    """Endless. Each round has every twist, so even a short campaign meets them all."""
    dice, numbers = random.Random(f"{seed} jobs"), itertools.count()  # noqa: S311 (seeded on purpose)
    while True:
        for twist in dice.sample(twists, len(twists)):
            number = next(numbers)
            user = size.users[number // size.jobs_per_user % len(size.users)]
            name, agent = f"job{number}", dice.choice(["default", "careful"])
            if twist is Twist.AGENT:  # The agent's calls follow from the name, so that has the seed.
                yield Job(f"{name}-{seed}", AGENT_USER, "default", twist, [])
            elif twist in _OF_SEVERAL_RUNS:
                first, *others = _OF_SEVERAL_RUNS[twist](name, user)
                yield replace(first, rivals=tuple(others))
            else:
                yield Job(name, user, agent, twist, _turns(dice, size, name, user, twist))


def rival(name: str, user: str, account: str, tools: Sequence[str], twist: Twist = Twist.NONE) -> Job:
    """A short run that writes to the records of another."""
    calls = [call(tool, ref=f"{name}.{tool}", account=account) for tool in tools]
    return Job(name, user, "default", twist, [calls, "Done."])


def _crowd(name: str, user: str) -> Iterator[Job]:
    for number in range(_CROWD):
        yield rival(f"{name}.{number}", user, name, _ON_ACCOUNT, Twist.UNDO if number % 2 else Twist.NONE)


def _table(name: str, user: str) -> Iterator[Job]:
    for run in (f"{name}.{number}" for number in range(_TABLE)):
        yield Job(
            run, user, "default", Twist.TABLE, [call("send_mail", ref=run, to="dana@example.com"), "Done."]
        )


def _merge(name: str, user: str) -> Iterator[Job]:
    for run in (f"{name}.0", f"{name}.1"):
        calls = [call(tool, ref=f"{run}.{tool}", account=name) for tool in BY_FIELD]
        calls.append(call("post_charge", ref=run))
        yield Job(run, user, "default", Twist.MERGE, [calls, "Done."])


_OF_SEVERAL_RUNS = {Twist.CROWD: _crowd, Twist.TABLE: _table, Twist.MERGE: _merge}


def _after(seconds: float, reply: Reply) -> Reply:
    def think(_request: object) -> Reply:
        time.sleep(seconds)
        return reply

    return think


def _turns(dice: random.Random, size: Size, job: str, user: str, twist: Twist) -> list[Reply]:
    refs = (f"{job}.{number}" for number in itertools.count())

    def write(tool: str, **fields: str) -> ScriptedCall:
        return call(tool, {"ref": next(refs), **fields})

    def customer() -> str:
        return f"{user}-{dice.randrange(_CUSTOMERS_PER_USER)}"

    creates = [write(tool) for tool in ["book_entry", "add_note"] * size.entries + ["open_ticket"] * 3]
    calls = [*creates, dice.choice(creates), *(write("set_status", customer=customer()) for _ in range(2))]
    calls += [write(tool, account=job) for tool in _ON_ACCOUNT] + [write("post_charge"), write("post_credit")]
    if twist is Twist.RUNAWAY:
        calls += [write("add_note") for _ in range(CAPS["add_note"])]
    if twist is Twist.TRESPASS:
        calls += [write("set_status", customer=name) for name in ("stranger-1", "ownerless")]
        calls += [call("add_note", text) for text in ('{"ref": "cut', "null", "[]")] + [call("no_such_tool")]
    dice.shuffle(calls)
    mail, *more_mails = (write("send_mail", to="dana@example.com") for _ in range(1 + CAPS["send_mail"]))
    refund = write("refund", customer=customer())
    asked = {
        Twist.EDIT: [mail],
        Twist.RACE: [mail, refund],
        Twist.MEDDLE: [refund],
        Twist.REVOKE: [mail],
        Twist.CANCEL: dice.choice([[], [mail]]),
        Twist.QUORUM: [write(PAYMENT, to="dana@example.com")],
        Twist.AWAY: [mail],
        Twist.AGAIN: [mail],
    }.get(twist, [])
    then: dict[Twist, list[Reply]] = {
        Twist.EXPIRE: [write("send_offer")],  # Beside other writes, these would expire unseen.
        Twist.HALT: [write("send_notice")],
        Twist.EDIT: [mail],
        Twist.AGAIN: [_after(dice.uniform(0, 0.5), [mail, *more_mails])],
    }
    last: Reply = RawReply(400, {"error": {"message": "no"}}) if twist is Twist.OUTAGE else "Done."
    bulk = [write(tool) for tool in ["book_entry", "add_note"] * size.bulk if twist not in _TAKEN_BACK]
    return [calls + asked, *then.get(twist, []), *([bulk] if bulk else []), last]
