"""The conformance suite against sql, smtp and http, and against tools that it must catch."""

import sqlite3
import uuid
from contextlib import closing, contextmanager

import httpx2
import pytest

from blastwall import Preview, Refused, RetryLater, Toolkit, Write
from blastwall.testing import CHECKS, Conformance, Trial
from tests.connectors.billing import Billing, sample_config
from tests.connectors.proxy import Proxy
from tests.connectors.support import DECLARED

POLICY = "p, ana, use, *, *, true, allow\np, lee, approve, *, *, true, allow\n"
CONFIG = """
[connectors.billing.tools.add_keyed_credit]
do = "create"
url = "http://{host}/accounts/{{account}}/credits"
args = {{ account = "text", amount = "number" }}
target = "account/{{account}}"
key_header = "Idempotency-Key"
honours_key = "24h"
undo = {{ method = "DELETE", url = "http://{host}/credits/{{_id}}" }}
made.url = "http://{host}/credits/{{_id}}"
{declared}
[connectors.crm]
type = "sql"
url = "sqlite:///{database}"
tables.things.writable = ["name", "status", "size"]
[connectors.mail]
type = "smtp"
host = "127.0.0.1"
port = {smtp_port}
security = "none"
sender = "help@example.com"
[connectors.mail.tools.send_mail]
{declared}
[knowledge]
embeddings = false
"""
SQL_WRITES = ("insert", "update", "delete")

careless, shelf, locked = Toolkit(), [], []


@careless.write(tier=1, owner="lee", on_misfire="Undo it.", honours_key=True)
class Shelve(Write):
    """Claims to honour keys, takes a refusal for a success, and undoes whatever it finds."""

    item: str

    def preview(self, ctx):
        return Preview(target="shelf")

    def apply(self, ctx):
        shelf.extend([] if locked else [self.item])

    def undo(self, ctx, receipt):
        shelf.pop()


@careless.write(tier=1, owner="lee", on_misfire="Undo it.")
class Stow(Shelve):
    """Calls a broken connection "not done", and its undo does nothing."""

    def apply(self, ctx):
        shelf.append(self.item)
        if locked and locked.pop():
            raise RetryLater(seconds=0)

    def undo(self, ctx, receipt):
        if self.item not in shelf:
            raise Refused


dial = {}


@careless.write(tier=1, owner="lee", on_misfire="Undo it.", mergeable=True)
class Turn(Write):
    """Claims to be mergeable, and its undo sets both fields whatever it is asked."""

    def preview(self, ctx):
        return Preview(target="dial", before=dict(dial), after={"left": 1, "right": 1})

    def apply(self, ctx):
        dial.update(ctx.after)

    def current(self, ctx, receipt):
        return dict(dial)

    def undo(self, ctx, receipt):
        dial.update({"left": 0, "right": 0} | ctx.before)


class Receivers:
    """Each method that is named after a tool sets up a trial of it."""

    def __init__(self, database, billing, relay, mailpit):
        self.database, self.billing, self.relay, self.mailpit = database, billing, relay, mailpit
        self.sql(
            "CREATE TABLE things (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, status TEXT, size INT)"
        )
        self.sql("CREATE TABLE done (name TEXT)")
        self.sql("CREATE TABLE locks (name TEXT)")
        for write in SQL_WRITES:
            self.sql(
                f"""CREATE TRIGGER on_{write} AFTER {write} ON things BEGIN
                    SELECT raise(ABORT, 'locked') FROM locks;
                    INSERT INTO done VALUES ('{write} ' || {"old" if write == "delete" else "new"}.name);
                END"""
            )

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.database, timeout=30, isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    @contextmanager
    def locking(self):
        self.sql("INSERT INTO locks VALUES ('all')")
        try:
            yield
        finally:
            self.sql("DELETE FROM locks")

    def row_trial(self, write, name, args, edit="UPDATE things SET status = 'theirs' WHERE name = ?"):
        return Trial(
            tool=write,
            args=args,
            landed=lambda: len(self.sql("SELECT * FROM done WHERE name = ?", f"{write} {name}")),
            state=lambda: self.sql("SELECT * FROM things WHERE name = ?", name),
            refusing=self.locking,
            edit=lambda: self.sql(edit, name),
        )

    def row(self, name):
        return self.sql("INSERT INTO things (name, status) VALUES (?, 'old') RETURNING id", name)[0][0]

    def insert(self, name):
        return self.row_trial("insert", name, {"name": name})

    def update(self, name):
        return self.row_trial("update", name, {"id": self.row(name), "status": "new", "size": 2})

    def delete(self, name):
        key = self.row(name)
        return self.row_trial(
            "delete", name, {"id": key}, f"INSERT INTO things VALUES ({key}, ?, 'theirs', 1)"
        )

    def send_mail(self, name):
        def count():
            return len(self.mailpit.get("search", params={"query": f"subject:{name}"}).json()["messages"])

        return Trial(
            tool="send_mail",
            args={"to": ["bo@example.com"], "subject": name, "body": "Hi"},
            landed=count,
            state=count,
            refusing=lambda: self.relay.answering(b"<bo@example.com>", b"550 No such user\r\n"),
            losing_reply=lambda: self.relay.losing_first_reply(b".\r\n"),
        )

    def http_trial(self, tool, account, args, state, edit):
        return Trial(
            tool=tool,
            args={"account": account, **args},
            landed=lambda: sum(written == account for written, _ in self.billing.writes),
            state=state,
            refusing=lambda: self.billing.answering("POST PATCH", (403, {"error": "frozen"})),
            edit=edit,
            losing_reply=self.billing.losing_first_reply,
        )

    def set_plan(self, _):
        account = self.billing.account()
        record = self.billing.accounts[account]
        return self.http_trial(
            "set_plan", account, {"plan": "team"}, record.copy, lambda: record.update(plan="x")
        )

    def add_credit(self, _, tool="add_credit"):
        billing, account = self.billing, self.billing.account()

        def edit():
            billing.credits[billing.credits_of(account)[0]["id"]]["amount"] = 1

        return self.http_trial(tool, account, {"amount": 5}, lambda: billing.credits_of(account), edit)

    def add_keyed_credit(self, name):
        return self.add_credit(name, "add_keyed_credit")


@pytest.fixture(scope="module")
def receivers(servers, tmp_path_factory):
    with (
        Billing() as billing,
        Proxy(servers.smtp_port) as relay,
        httpx2.Client(base_url=f"{servers.mailpit_url}/api/v1/", trust_env=False) as mailpit,
    ):
        yield Receivers(tmp_path_factory.mktemp("crm") / "crm.db", billing, relay, mailpit)


@pytest.fixture(scope="module")
def suite(receivers, make_blastwall):
    config = sample_config(receivers.billing) + CONFIG.format(
        host=receivers.billing.host,
        database=receivers.database,
        smtp_port=receivers.relay.port,
        declared=DECLARED,
    )
    for write in SQL_WRITES:
        config += f'[connectors.crm.tools.{write}]\ndo = "{write}"\ntable = "things"\n{DECLARED}'
    rig = make_blastwall(careless, config=config, policy=POLICY)
    rig.client("ana").connect("billing", "anas-own-token")
    return Conformance(rig, user="ana", approver="lee")


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("tool", [*SQL_WRITES, "send_mail", "set_plan", "add_credit", "add_keyed_credit"])
def test_conformance(suite, receivers, tool, check):
    suite.check(check, getattr(receivers, tool)(uuid.uuid4().hex))


@contextmanager
def locking():
    locked.append(True)
    yield
    locked.clear()


@pytest.mark.parametrize(
    ("tool", "check", "complaint"),
    [
        ("shelve", "lost_reply", "after a lost reply: expected 1, found 2"),
        ("shelve", "late_commit", "after a late commit: expected 1, found 2"),
        ("shelve", "refusal", "expected 'failed', found 'applied'"),
        ("shelve", "undo_twice", "after an undo whose reply was lost"),
        ("shelve", "undo_after_edit", "after an undo that met an edit"),
        ("stow", "lost_reply", "after a lost reply: expected 1, found 2"),
        ("stow", "undo", "the state after the undo"),
    ],
)
def test_a_careless_tool_is_caught(suite, tool, check, complaint):
    shelf[:] = ["somebody else's"]
    trial = Trial(
        tool=tool,
        args={"item": "ours"},
        landed=lambda: shelf.count("ours"),
        state=shelf.copy,
        refusing=locking,
        edit=lambda: shelf.append("theirs"),
        losing_reply=locking if tool == "stow" else None,
    )
    with pytest.raises(AssertionError, match=complaint):
        suite.check(check, trial)


def test_a_false_claim_to_be_mergeable_is_caught(suite):
    dial.update(left=0, right=0)
    trial = Trial(tool="turn", args={}, landed=lambda: dial["left"], state=dial.copy, refusing=locking)
    with pytest.raises(AssertionError, match=r"the record after an undo whose `ctx\.before` is"):
        suite.check("merge", trial)
