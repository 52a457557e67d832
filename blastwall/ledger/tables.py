"""The ledger's tables. The migrations in infra/migrations create them, and a test holds the two equal.

Rows hold ids, states and times. Anything that a person, a model or an outside system wrote lies in
`contents`, and rows and events refer to it by hash.
"""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Enum,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Numeric,
    Table,
    Text,
    UniqueConstraint,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from blastwall.ledger.rows import StepKind, TokenKind
from blastwall_client.states import ActionState, PlannerKind, RunKind, RunStatus, StopReason, UndoOutcome

metadata = MetaData()

_Time = DateTime(timezone=True)
_Content = Text


def _enum(values: type[StrEnum]) -> Enum:
    # Plain text, so that a new value needs no migration.
    return Enum(values, native_enum=False, length=32, values_callable=lambda _: [v.value for v in values])


def _required(name: str, kind: Any, *constraints: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *constraints, nullable=False, **options)


def _run_key() -> Column[str]:
    return Column("run_id", Text, ForeignKey("runs.id"), primary_key=True)


contents = Table(
    "contents",
    metadata,
    Column("hash", Text, primary_key=True),
    _required("chain", Text, index=True),
    Column("body", LargeBinary),
)

events = Table(
    "events",
    metadata,
    Column("chain", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    _required("version", Integer),
    _required("at", _Time),
    _required("kind", Text),
    Column("step", Integer),
    _required("actor", Text),
    _required("data", JSONB),
    _required("contents", ARRAY(_Content)),
    _required("hash", Text),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", _enum(RunKind)),
    _required("requester", Text),
    _required("agent", Text),
    Column("planner", _enum(PlannerKind)),
    Column("thread", Text),
    Column("client_id", Text),
    Column("continues", Text),
    _required("dry_run", Boolean),
    _required("request", _Content),
    _required("terms", JSONB),
    _required("status", _enum(RunStatus)),
    Column("ending", _enum(StopReason)),
    Column("ended_by", Text),
    _required("rolling_back", Boolean),
    Column("result", _Content),
    Column("asking_until", _Time),
    _required("settled", Boolean, server_default="false"),
    _required("turns", Integer),
    _required("tokens", BigInteger),
    _required("last_step", Integer),
    _required("clock_spent", Float),
    Column("clock_since", _Time),
    _required("event_seq", Integer),
    _required("event_hash", Text),
    _required("created_at", _Time, index=True),
    _required("updated_at", _Time),
    Column("due_at", _Time),
    _required("workflow_version", Integer, server_default="1"),
    UniqueConstraint("requester", "client_id", name="runs_client_id"),
    Index("runs_by_requester", "requester", "id"),
    Index("runs_by_thread", "requester", "thread", "id", postgresql_where=text("thread IS NOT NULL")),
    Index("runs_by_status", "status", "id"),
    Index("runs_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
)

turns = Table(
    "turns",
    metadata,
    _run_key(),
    Column("turn", Integer, primary_key=True),
    _required("plan", _Content),
    _required("origin", JSONB),
)

steps = Table(
    "steps",
    metadata,
    _run_key(),
    Column("step", Integer, primary_key=True),
    _required("turn", Integer),
    _required("kind", _enum(StepKind)),
    _required("tool", Text),
    _required("call", _Content),
    _required("done", Boolean),
    Column("outcome", _Content),
    _required("size", Integer),
    Column("action_id", Text),
    _required("attempts", Integer, server_default="0"),
    Column("client_id", Text),
    Index("steps_by_client_id", "client_id", postgresql_where=text("client_id IS NOT NULL")),
    Index("steps_pending", "run_id", postgresql_where=text("NOT done")),
)

actions = Table(
    "actions",
    metadata,
    Column("id", Text, primary_key=True),
    _required("run_id", Text, ForeignKey("runs.id")),
    _required("step", Integer),
    _required("turn", Integer),
    _required("requester", Text),
    _required("agent", Text),
    _required("tool", Text),
    _required("tier", Integer),
    _required("owner", Text),
    Column("target", Text),
    _required("system", Text, server_default=""),
    Column("record", Text),
    Column("receipt_record", Text),
    _required("exclusive", Boolean, server_default="true"),
    Column("in_use_until", _Time),
    _required("state", _enum(ActionState)),
    _required("digest", Text),
    _required("payload_ids", ARRAY(Text)),
    _required("call", _Content),
    _required("proposal", _Content),
    _required("verdict", _Content),
    Column("note", _Content),
    Column("outcome", _Content),
    Column("amount", Numeric),
    _required("batch", Boolean),
    _required("edited", Boolean),
    Column("asked_at", _Time),
    Column("expires_at", _Time),
    Column("remind_at", _Time),
    Column("escalate_at", _Time),
    _required("escalated", Boolean, server_default="false"),
    Column("approver", Text),
    _required("approvals", ARRAY(Text), server_default="{}"),
    Column("approved_at", _Time),
    _required("deferrals", Integer, server_default="0"),
    _required("held", Boolean, server_default="false"),
    _required("needs_attention", Boolean, server_default="false"),
    Column("again_of", Text),
    Column("proposed_again", Text),
    Column("earlier_tries", ARRAY(Text)),
    _required("attempts", Integer),
    Column("attempt", Text),
    _required("doubtful", Boolean),
    _required("refused", Boolean),
    _required("setbacks", Integer),
    Column("not_before", _Time),
    Column("deadline", _Time),
    Column("lands_by", _Time),
    Column("sent_at", _Time),
    Column("undo_run", Text),
    Column("undo_sent_at", _Time),
    _required("created_at", _Time),
    UniqueConstraint("run_id", "step", name="actions_step"),
    Index("actions_by_state", "state", "id"),
    Index("actions_needing_attention", "id", postgresql_where=text("needs_attention")),
    Index("actions_of_run", "run_id", "state"),
    Index("actions_by_target", "target", "id", postgresql_ops={"target": "text_pattern_ops"}),
    Index("actions_by_record", "record", "in_use_until"),
    Index(
        "actions_by_receipt_record",
        "receipt_record",
        "in_use_until",
        postgresql_where=text("receipt_record IS NOT NULL"),
    ),
    Index(
        "actions_by_earlier_try",
        "earlier_tries",
        postgresql_using="gin",
        postgresql_where=text("earlier_tries IS NOT NULL"),
    ),
    Index("actions_sent", "tool", "sent_at"),
    Index("actions_sent_by", "requester", "tool", "sent_at"),
)

undos = Table(
    "undos",
    metadata,
    _run_key(),
    Column("position", Integer, primary_key=True),
    _required("action_id", Text, ForeignKey("actions.id"), index=True),
    _required("undoer", Text),
    _required("force", Boolean),
    _required("outcome", _enum(UndoOutcome)),
    Column("note", _Content),
    _required("attempts", Integer),
    Column("attempt", Text),
    _required("doubtful", Boolean),
    _required("refused", Boolean, server_default="false"),
    _required("setbacks", Integer, server_default="0"),
    _required("claimed", Boolean, server_default="false"),
    Column("deadline", _Time),
    Column("not_before", _Time),
    Column("lands_by", _Time),
    Column("sent_at", _Time),
    _required("merge", Boolean, server_default="false"),
    Column("finding", _Content),
    Column("checked", _enum(UndoOutcome)),
    Index("undos_by_outcome", "run_id", "outcome", "position"),
)

notifications = Table(
    "notifications",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("recipient", Text),
    _required("run_id", Text, ForeignKey("runs.id")),
    Column("action_id", Text),
    _required("message", _Content),
    _required("created_at", _Time),
    Column("due_at", _Time),
    _required("attempts", Integer),
    _required("delivered", ARRAY(Text)),
    _required("read_by", ARRAY(Text), server_default="{}"),
    Index("notifications_by_recipient", "recipient", "id"),
    Index("notifications_by_run", "run_id"),
    Index("notifications_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    _required("action_id", Text),
    _required("state", _enum(ActionState)),
    _required("created_at", _Time),
    _required("due_at", _Time),
    _required("attempts", Integer),
    Index("webhooks_due", "due_at"),
)

installation = Table(
    "installation",
    metadata,
    Column("id", Text, primary_key=True),
    _required("event_seq", Integer),
    _required("event_hash", Text),
    _required("policy_version", Integer),
    _required("published", JSONB),
    _required("halts", JSONB),
    _required("halted_at", JSONB, server_default="{}"),
)

policies = Table(
    "policies",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    _required("source", _Content),
    _required("published_at", _Time),
)

standings = Table(
    "standings",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    _required("supervised", Boolean),
    _required("streak", Integer),
    _required("corrections", JSONB, server_default="{}"),
)

confirmations = Table(
    "confirmations",
    metadata,
    Column("id", Text, primary_key=True),
    _required("approver", Text),
    _required("tool", Text),
    _required("at", _Time),
    _required("waited", Float),
    _required("hasty", Boolean),
    Column("alert", Text),
    Index("confirmations_by_approver", "approver", "at"),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    _required("fields", JSONB),
    # The rest comes from the sign-in provider.
    Column("subject", Text),
    _required("claims", JSONB, server_default="{}"),
    _required("roles", ARRAY(Text), server_default="{}"),
    # The names of what an erasure or leaving the config took, until the person is described again.
    _required("erased_fields", ARRAY(Text), server_default="{}"),
    _required("erased_claims", ARRAY(Text), server_default="{}"),
)
Index("users_name_folded", func.lower(users.c.name), unique=True)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    _required("hash", Text, unique=True),
    _required("holder", Text, ForeignKey("users.name")),
    _required("created_at", _Time),
    Column("revoked_at", _Time),
    _required("kind", _enum(TokenKind), server_default="api"),
    Column("agent", Text),
    Column("parent", Text),
    Column("expires_at", _Time),
)

credentials = Table(
    "credentials",
    metadata,
    Column("holder", Text, ForeignKey("users.name"), primary_key=True),
    Column("name", Text, primary_key=True),
    _required("sealed", LargeBinary),
    Column("expires_at", _Time),
    Column("refreshing_until", _Time),
)

drafts = Table(
    "drafts",
    metadata,
    Column("id", Text, primary_key=True),
    _required("holder", Text, ForeignKey("users.name")),
    _required("sealed", LargeBinary),
    _required("expires_at", _Time),
)
