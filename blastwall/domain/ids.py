"""Ids and idempotency keys."""

import re
import secrets
import time


def new_id(prefix: str) -> str:
    """Unique across installations. Led by the time, so that ids sort by age and indexes stay compact."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(8)}"


def is_action_id(text: str) -> bool:
    """The prefix alone does not tell, as a tool's name or a run's own id may begin with it too."""
    return re.fullmatch(r"act_[0-9a-f]+", text) is not None


def call_key(run_id: str, step: int) -> str:
    """Never Temporal's run id, which changes on a reset, nor the model's call id, which models reuse."""
    return f"{run_id}-{step}"


def undo_key(run_id: str, step: int) -> str:
    return f"{call_key(run_id, step)}-undo"
