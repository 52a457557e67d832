"""The HTTP API from Python."""

from blastwall.client.actions import ActionCalls
from blastwall.client.audit import AuditCalls
from blastwall.client.controls import ControlCalls
from blastwall.client.documents import DocumentCalls
from blastwall.client.runs import RunCalls


class Client(RunCalls, ActionCalls, ControlCalls, AuditCalls, DocumentCalls):
    """Acts as the holder of `token`. A refusal raises the BlastwallError that the server raised.

    The defaults are BLASTWALL_URL, or else the working folder's local stack, and BLASTWALL_TOKEN.
    """
