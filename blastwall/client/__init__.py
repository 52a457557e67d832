"""The HTTP API from Python: the small client's calls, and those that need the server's package."""

from blastwall.client.audit import AuditCalls
from blastwall.client.documents import DocumentCalls
from blastwall.client.replays import ReplayCalls
from blastwall_client import clients


class Client(clients.Client, AuditCalls, DocumentCalls, ReplayCalls):
    """`blastwall_client.Client`, which can also audit, ingest and replay."""
