"""A running Blastwall, its receiver, its model and its people."""

import itertools
import json
import time
import uuid

import psycopg

from blastwall.ledger.chain import link
from blastwall.ledger.rows import EventRow
from blastwall.testing import RawReply

POLICY = """\
p, role:sales, use,     set_status,  customer/*, owner == user,     allow
p, role:sales, use,     grow,        customer/*, owner == user,     allow
p, role:sales, use,     refund,      customer/*, owner == user,     allow
p, role:sales, use,     open_ticket, *,          true,              allow
p, role:sales, use,     add_note,    *,          true,              allow
p, role:sales, use,     send_mail,   *,          true,              allow
p, role:sales, unasked, *,           *,          true,              allow
p, role:leads, approve, *,           *,          requester != user, allow
p, role:leads, undo,    *,           *,          true,              allow
p, role:audit, audit,   *,           *,          true,              allow
p, role:ops,   admin,   *,           *,          true,              allow
g, ana, role:sales
g, ben, role:sales
g, lee, role:leads
g, max, role:leads
g, ivy, role:audit
g, oda, role:ops
"""
ALWAYS_ASK = POLICY.replace("p, role:sales, unasked", "# p, role:sales, unasked")
PEOPLE = ("ana", "ben", "lee", "max", "ivy", "oda", "zed")


def without(line, policy=POLICY):
    assert line in policy
    return policy.replace(line, f"# {line}")


def eventually(is_so, seconds=60):
    """The first true value. The limit only keeps a failing test from hanging."""
    until = time.monotonic() + seconds
    while not (value := is_so()):
        assert time.monotonic() < until, "it never came true"
        time.sleep(0.03)
    return value


def streamed(start, gate, rest="", finish="stop"):
    """A model's reply that stops after `start` until the event `gate` is set."""

    def events():
        yield f"data: {json.dumps({'choices': [{'delta': {'content': start}}]})}\n\n"
        gate.wait(120)
        yield f"data: {json.dumps({'choices': [{'delta': {'content': rest}, 'finish_reason': finish}]})}\n\n"

    return RawReply(body=events())


def states(run):
    return [action.state for action in run.actions]


def codes(action):
    return [reason.code for reason in action.reasons]


class World:
    def __init__(self, rig, receiver, model):
        self.rig, self.receiver, self.model = rig, receiver, model

    def __getattr__(self, name):
        if name not in PEOPLE:
            raise AttributeError(name)
        return self.rig.client(name)

    def start(self, *turns, user="ana", **options):
        """A run whose model plays these turns."""
        task = f"task {uuid.uuid4().hex}"
        self.model.script(task, *turns)
        return self.rig.client(user).start(task, **options)

    def play(self, *turns, **options):
        return self.wait(self.start(*turns, **options))

    def wait(self, run):
        seen = self.rig.client(run.user).wait(run.id, 60)
        assert seen.status != "running", "the run is stuck"
        return seen

    def ended(self, run):
        """Also past a wait for people."""
        return eventually(lambda: not (seen := self.wait(run)).status.is_open and seen)

    def reaches(self, action, state):
        return eventually(lambda: (seen := self.ivy.action(action.id)).state == state and seen)

    def outside(self, user="ana", **options):
        return Outside(self.rig.client(user), **options)

    def undo(self, by="ana", /, **chosen):
        return self.wait(self.rig.client(by).undo(**chosen))

    def events(self, run, kind):
        return [event for event in self.ivy.trace(run.id) if event.kind == kind]

    def told(self, run):
        """What the model was told of its calls, in its last request."""
        request = next(r for r in reversed(self.model.requests) if r["messages"][1]["content"] == run.task)
        return [message["content"] for message in request["messages"] if message["role"] == "tool"]

    def set_policy(self, text):
        version = self.sql("SELECT policy_version FROM installation")
        (self.rig.folder / "policy.csv").write_text(text)
        eventually(lambda: self.sql("SELECT policy_version FROM installation") != version)

    def move_time(self, assignments):
        """Set times of the waiting writes. The sweeper must wake their runs, whose timers are unchanged."""
        self.sql(f"UPDATE actions SET {assignments} WHERE state = 'awaiting'")
        self.sql("UPDATE runs SET due_at = now() - interval '1 minute' WHERE status = 'waiting'")

    def sql(self, statement, *values):
        with psycopg.connect(self.rig.database_url, autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None


class Outside:
    """An external run, driven call by call."""

    def __init__(self, client, **options):
        self.client, self.run = client, client.start("an outside agent's task", planner="external", **options)
        self.id, self.user, self._steps = self.run.id, self.run.user, itertools.count(1)

    def call(self, tool, **args):
        return self.client.call(self.id, next(self._steps), tool, args)

    def write(self, tool, **args):
        return self.call(tool, **args).action

    def finish(self):
        return self.client.finish(self.id)


def check_chains(database_url):
    """Every chain is numbered without a gap, hashes as stored, and has all its contents but the erased."""
    with psycopg.connect(database_url, row_factory=psycopg.rows.dict_row) as connection:
        rows = connection.execute("SELECT * FROM events ORDER BY chain, seq").fetchall()
        whole = connection.execute(
            "SELECT hash FROM contents WHERE hash = encode(sha256(body), 'hex')"
            " OR body IS NULL AND chain IN (SELECT chain FROM events WHERE kind = 'erased')"
        )
        stored = {row["hash"] for row in whole}
    for _, chain in itertools.groupby((EventRow(**row) for row in rows), lambda event: event.chain):
        previous = ""
        for seq, event in enumerate(chain, start=1):
            assert (event.seq, event.hash) == (seq, link(event, previous).hash)
            assert set(event.contents) <= stored
            previous = event.hash
