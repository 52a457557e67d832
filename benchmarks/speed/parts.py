"""The measures that need no peer: the gate, and start-up."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from blastwall.domain.people import Person
from blastwall.domain.verdicts import Facts, Proposal
from blastwall.local_stack import LocalStack
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall_client.verdicts import Decision

_DECISIONS = 200
_LIBRARIES = (
    "import gc, os; gc.disable(); import temporalio.worker, sqlalchemy, psycopg, fastapi; os._exit(0)"
)


class Gate:
    """Half of the rules are for teams, ten for each. The other half give the asker one account each."""

    def __init__(self, rules: int) -> None:
        lines = [
            f"p, role:r{n // 10}, {('use', 'unasked')[n % 2]}, tool{n % 10 // 2}, *, owner == user, allow"
            for n in range(rules // 2)
        ]
        lines += [f"p, ana, use, *, customer/{n}, true, allow" for n in range(rules // 2)]
        self._policy = Policy("\n".join([*lines, "g, ana, role:r0", "g, ana, role:r7"]))

    async def decide(self) -> float:
        facts, began = Facts(requester=Person(name="ana"), agent="default", cap=5), time.perf_counter()
        for n in range(_DECISIONS):
            write = Proposal(
                tool=f"tool{n % 5}", tier=2, args={}, target=f"customer/{n % 50}", attributes={"owner": "ana"}
            )
            assert gate(self._policy, write, facts).decision is Decision.ALLOW
        return (time.perf_counter() - began) / _DECISIONS


class StartUp:
    def __init__(self, folder: Path) -> None:
        self._folder, self._command = folder, [sys.executable, "-m", "blastwall"]
        subprocess.run([*self._command, "init", str(folder)], check=True, stdout=subprocess.DEVNULL)

    async def servers_alone(self) -> float:
        began = time.perf_counter()
        with LocalStack(self._folder / ".blastwall"):
            return time.perf_counter() - began

    async def libraries_alone(self) -> float:
        began = time.perf_counter()
        importing = await asyncio.create_subprocess_exec(sys.executable, "-c", _LIBRARIES)
        assert await importing.wait() == 0
        return time.perf_counter() - began

    async def up(self) -> float:
        return self._up()

    def _up(self) -> float:
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | {
            "BLASTWALL_LOG": "error"
        }
        command, began = [*self._command, "up", "--port", "0"], time.perf_counter()
        with subprocess.Popen(command, cwd=self._folder, env=environment, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            is_ready, seconds = b"ready" in process.stdout.readline(), time.perf_counter() - began
            process.send_signal(signal.SIGINT)
        assert is_ready
        return seconds
