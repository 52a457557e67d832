"""Checks of PostgreSQL, Temporal and the API. Nothing is started, and nothing migrated."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client

from blastwall.cli.checkup import project
from blastwall.cli.checkup.findings import PATIENCE_SECONDS, Answer, Status, ask
from blastwall.infra.database import Database
from blastwall.infra.keys import derive_key
from blastwall.infra.schema import Schema, schema_of
from blastwall.infra.settings import Settings
from blastwall.ledger import controls, gauges
from blastwall.ledger.audit import sealing
from blastwall.ledger.audit.signing import Signer
from blastwall.ledger.ledger import Ledger
from blastwall.local_stack import running_endpoints
from blastwall.wiring import connect_temporal
from blastwall.workflows.starter import task_queue_of
from blastwall_client.errors import ConfigError, Unavailable
from blastwall_client.states import ActionState

_NOT_RUNNING = Status.FAILED, "the local stack is not running; `blastwall up` starts it"
_KEY_CHANGE_FAILS_FOR = timedelta(days=1)
_PATIENCE = timedelta(seconds=PATIENCE_SECONDS)


class Servers:
    """Each check builds on what those before it have reached."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._local = running_endpoints(settings.state_folder)
        self._installation: str | None = None
        self._database_url: str | None = None
        self._temporal: Client | None = None

    def postgresql(self) -> Answer:
        if not (url := self._settings.database_url or (self._local and self._local.database_url)):
            return _NOT_RUNNING
        with closing(Database(url)) as database:
            database.check_pooler()
            schema = database.transact_blocking(schema_of)
            if schema is Schema.LATER:
                raise ConfigError("the database is from a later release of Blastwall")
            if schema is Schema.EARLIER:
                return Status.WARNING, "it answers, and its schema is not up to date: `blastwall migrate`"
            ledger = Ledger(database)
            ledger.transact_blocking(lambda tx: controls.check_env(tx, self._settings.env))
            self._installation = ledger.transact_blocking(controls.read).id
            self._database_url = url
            now = ledger.transact_blocking(gauges.read)
        troubles = [f"writes are halted ({', '.join(now.halts)})"] if now.halts else []
        if unknown := sum(n for (_, state), n in now.open_writes.items() if state is ActionState.UNKNOWN):
            troubles.append(f"writes with an unknown outcome: {unknown}; see `blastwall attention`")
        return (Status.WARNING, "\n".join(troubles)) if troubles else "its schema is up to date"

    def secret_key(self) -> Answer:
        """Held against the audit checkpoints, as it signs them."""
        settings = self._settings
        has_key = project.has_secret_key(settings)
        if not self._database_url:
            return project.secret_key(settings)
        own = Signer(derive_key(settings.state_folder, sealing.KEY_PURPOSE)).key if has_key else ""
        with closing(Database(self._database_url)) as database:
            change = Ledger(database).transact_blocking(partial(sealing.last_under_another_key, key=own))
        if change is None:
            return project.secret_key(settings)
        number, changed_at = change
        message = (
            f"it is not the key that signed audit checkpoint {number}. Under another key, stored credentials "
            "do not open, and totals leave out the writes to erased records. "
            "Set BLASTWALL_SECRET_KEY to that key"
        )
        # A key that is lost for good must not fail every check from then on.
        is_accepted = changed_at and changed_at < datetime.now(UTC) - _KEY_CHANGE_FAILS_FOR
        return Status.WARNING if is_accepted else Status.FAILED, message

    async def temporal(self) -> Answer:
        if not (address := self._settings.temporal_address or (self._local and self._local.temporal_address)):
            return _NOT_RUNNING
        self._temporal = await connect_temporal(address, self._settings)
        return f"{address} has the namespace {self._temporal.namespace}"

    async def workers(self) -> Answer:
        if not (self._temporal and self._installation):
            return Status.SKIPPED, "it takes the schema and Temporal to tell"
        request = DescribeTaskQueueRequest(
            namespace=self._temporal.namespace,
            task_queue=TaskQueue(name=task_queue_of(self._installation)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        queue = await self._temporal.workflow_service.describe_task_queue(request, timeout=_PATIENCE)
        if not queue.pollers:
            return Status.WARNING, "none has asked for work lately, so no run moves"
        return f"asking for work in the last few minutes: {len(queue.pollers)}"

    async def api(self) -> Answer:
        if not (self._settings.web.url or self._settings.url_file.exists()):
            return Status.SKIPPED, "none runs in this folder, and [web] has no url"
        url = self._settings.link("/healthz")
        try:
            answer = await asyncio.to_thread(ask, "GET", url)
        except Unavailable as error:  # Not a failure, as this is often run before the first start.
            return Status.WARNING, error.message
        said = f"{url} answers HTTP {answer.status_code}"
        return said if answer.is_success else (Status.WARNING, said)
