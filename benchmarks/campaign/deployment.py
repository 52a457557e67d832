"""One installation under test: its servers, receivers, model, API, three workers and an outside agent."""

import asyncio
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.campaign import agent, launch, receivers
from benchmarks.campaign.jobs import AGENT_USER, Size
from benchmarks.campaign.outside import Outside
from benchmarks.campaign.processes import Fleet
from benchmarks.campaign.tools import PAYMENT, QUORUM
from benchmarks.campaign.wire import KEYED, PORT_VARIABLE, post
from blastwall.client import Client
from blastwall.ledger.ledger import open_ledger
from blastwall.ledger.rows import TokenKind
from blastwall.local_stack import Endpoints
from blastwall.local_stack.databases import create_database
from blastwall.local_stack.ports import HOST, free_port
from blastwall.service.access import tokens
from blastwall.testing import ScriptedModel

WORKERS = ("worker1", "worker2", "worker3")
APPROVER, OTHER_APPROVER, ADMIN = "lee", "max", "oda"
FINANCE = ("fay", "gus", "hal")
IN_FINANCE = (*FINANCE, "user0", AGENT_USER)
"""All who hold that role. Two are requesters, whose own approvals must not count."""
AGENT = "agent"
"""The outside agent's process."""

_POLICY = f"""\
p, role:sales, use,     book_entry,  *,          true,              allow
p, role:sales, use,     add_*,       *,          true,              allow
p, role:sales, use,     open_ticket, *,          true,              allow
p, role:sales, use,     send_*,      *,          true,              allow
p, role:sales, use,     post_*,      *,          true,              allow
p, role:sales, use,     set_plan,    *,          true,              allow
p, role:sales, use,     set_seats,   *,          true,              allow
p, role:sales, use,     update_*,    *,          true,              allow
p, role:sales, use,     set_status,  customer/*, owner == user,     allow
p, role:sales, use,     refund,      customer/*, owner == user,     allow
p, role:sales, unasked, *,           *,          true,              allow
p, role:leads, approve, *,           *,          requester != user, allow
p, role:leads, undo,    *,           *,          true,              allow
p, role:ops,   admin,   *,           *,          true,              allow
p, role:finance, approve, {PAYMENT}, *, true, allow
q, role:finance, {QUORUM}, {PAYMENT}, *, true
g, {APPROVER}, role:leads
g, {OTHER_APPROVER}, role:leads
g, {ADMIN}, role:ops
"""
_IN_FORCE = """
SELECT position(%s in body) > 0 FROM installation
JOIN policies ON version = policy_version JOIN contents ON hash = source
"""


@dataclass(frozen=True)
class Ground:
    """What any agent under test stands on."""

    folder: Path
    database_url: str
    temporal_address: str
    fleet: Fleet
    outside: Outside
    model: ScriptedModel


@dataclass
class Site:
    ground: Ground
    size: Size
    clients: dict[str, Client] = field(default_factory=dict)
    _denied: set[str] = field(default_factory=set)
    _writing: threading.Lock = field(default_factory=threading.Lock)

    def deny(self, target: str, *, denied: bool = True) -> None:
        """Take the right to this target away in the policy file, or give it back."""
        with self._writing:
            (self._denied.add if denied else self._denied.discard)(target)
            self.write_policy()

    def is_denied(self, target: str) -> bool:
        """Whether that rule is in force."""
        with psycopg.connect(self.ground.database_url) as connection:
            return connection.execute(_IN_FORCE, [f" {target},".encode()]).fetchone() == (True,)

    def give_task(self, name: str) -> None:
        (self.ground.folder / agent.TASKS / name).touch()

    def write_policy(self) -> None:
        lines = [f"g, {user}, role:sales\n" for user in [*self.size.users, AGENT_USER]]
        lines += [f"g, {user}, role:finance\n" for user in IN_FINANCE]
        lines += [f"p, role:sales, use, send_mail, {target}, true, deny\n" for target in sorted(self._denied)]
        (draft := self.ground.folder / "policy.new").write_text(_POLICY + "".join(lines))
        draft.replace(self.ground.folder / "policy.csv")


@contextmanager
def open_ground(folder: Path, servers: Endpoints) -> Iterator[Ground]:
    assert servers.database_url
    assert servers.temporal_address
    folder.mkdir(parents=True)
    database_url, port = create_database(servers.database_url, f"c_{secrets.token_hex(8)}"), free_port()
    environment = {
        "BLASTWALL_DATABASE_URL": database_url,
        "BLASTWALL_TEMPORAL_ADDRESS": servers.temporal_address,
        "BLASTWALL_LOG": "warning",
        PORT_VARIABLE: str(port),
    }
    with ScriptedModel() as model, Fleet(folder, environment) as fleet:
        fleet.start("receivers", partial(receivers.serve, folder, port))
        fleet.wait_for("receivers", lambda: post(port, f"/{KEYED}/read", {"record": ""}))
        yield Ground(folder, database_url, servers.temporal_address, fleet, Outside(folder, port), model)


@contextmanager
def open_site(ground: Ground, size: Size, seams: launch.Seams) -> Iterator[Site]:
    site, fleet, port = Site(ground, size), ground.fleet, free_port()
    launch.write_project(ground.folder, ground.model.base_url, size.tickets_per_user, size.refunds)
    site.write_policy()
    fleet.start("api", partial(launch.api, port, seams))
    for name in WORKERS:
        fleet.start(name, partial(launch.worker, name, seams))
    for name in ("api", *WORKERS):
        fleet.wait_for(name, partial(_is_ready, fleet, name))
    users = [*size.users, AGENT_USER, APPROVER, OTHER_APPROVER, ADMIN, *FINANCE]
    url, (issued, agents_token) = f"http://{HOST}:{port}", asyncio.run(_tokens(ground.database_url, users))
    (ground.folder / agent.TASKS).mkdir()
    (ground.folder / agent.JOURNAL).touch()
    fleet.start(AGENT, partial(agent.serve, url, agents_token))
    with ExitStack() as cleanup:
        for user, token in issued.items():
            site.clients[user] = cleanup.enter_context(Client(url, token))
        yield site


def _is_ready(fleet: Fleet, name: str) -> bool:
    return "is ready" in fleet.output(name)


async def _tokens(database_url: str, users: list[str]) -> tuple[dict[str, str], str]:
    async with open_ledger(database_url) as ledger:
        own = {user: await tokens.issue(ledger, user) for user in users}
        return own, await tokens.issue(ledger, AGENT_USER, TokenKind.AGENT, agent="default")
