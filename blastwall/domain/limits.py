"""Limits of size and nesting. docs/reference/limits.md lists them for users."""

from blastwall_client import limits as shared

REQUEST_BYTES = 2_000_000
PAYLOAD_BYTES = 1_000_000
RESULT_BYTES = 16_000_000
UPLOAD_BYTES = 20_000_000
POLICY_BYTES = 5_000_000
CONFIG_BYTES = 1_000_000

NESTING = 32
TASK_CHARS = 100_000
NOTE_CHARS = 10_000
NAME_CHARS = 200
RUN_NAME_CHARS = 128
TARGET_CHARS = 500
RULE_REASON_CHARS = 500
QUORUM = 20
CONDITION_CHARS = 2_000

CALLS_PER_TURN = 500
CALLS_AT_ONCE = 8
STEPS_PER_RUN = 100_000
UNDOS_PER_RUN = 10_000
FILES_PER_RUN = 2_000
PAGE_ITEMS = shared.PAGE_ITEMS
RUNS_RECALLED = 8

CALL_SECONDS = 600
WAIT_SECONDS = shared.WAIT_SECONDS
FRESH_SECONDS = 10
"""The most age of a preview when its intent is committed. Less, and a busy worker previews many times."""
