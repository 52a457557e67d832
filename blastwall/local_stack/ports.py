"""Free ports on the loopback interface."""

import random
import socket
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from blastwall_client.errors import Unavailable

HOST = "127.0.0.1"

_USUAL = range(20000, 32768)
_TRIES = 1000
_handed_out: deque[int] = deque(maxlen=256)
"""A port looks free until its server has bound it, so recent answers are not repeated."""


def free_port() -> int:
    """A port that is free now, and that no outgoing connection will take while its server is down."""
    candidates = _candidates()
    for _ in range(_TRIES):
        # The system's generator, since processes that seed `random` alike would all pick the same port.
        port = random.SystemRandom().choice(candidates)
        if port not in _handed_out and is_free(port):
            _handed_out.append(port)
            return port
    raise Unavailable(f"Found no free port on {HOST}.")


def is_free(port: int) -> bool:
    """Whether a server could listen on the port now."""
    with socket.socket() as probe:
        # As the servers do: connections that linger from the last run do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def _candidates() -> Sequence[int]:
    try:
        low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    except (OSError, ValueError):
        return _USUAL  # macOS takes its ephemeral ports from 49152 up.
    if low >= _USUAL.stop:
        return _USUAL
    outside = [*range(10000, low), *range(high + 1, 65536)]
    return outside if len(outside) >= _TRIES else _USUAL
