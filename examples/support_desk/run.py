"""The whole example in one command, on a copy of this folder and servers of its own.

At a terminal you decide for each approver. With --yes, or with no terminal, they all approve.
"""

import argparse
import json
import logging
import shutil
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from blastwall import Client
from blastwall.testing import LocalStack, Rig

APPROVERS = {"ana": "support", "lee": "a lead", "fay": "finance"}


def say(text: str) -> None:
    sys.stdout.write(f"{text}\n")


def decide(rig: Rig, *, ask: bool) -> None:
    """Everybody who has the waiting write in their inbox decides, from the foot of the ladder up."""
    for name, role in APPROVERS.items():
        for write in (person := rig.client(name)).approvals():
            say(f"  {name} ({role}) is asked: {write.tool} {json.dumps(write.args)}")
            if ask and input("  Approve? [y/N] ").strip().lower() not in ("y", "yes"):
                person.reject(write, "Not this time.")
                say(f"  {name} rejects.")
            else:
                still = "; ".join(quorum.text for quorum in person.approve(write).quorums)
                say(f"  {name} approves." + (f" So far: {still}" if still else ""))


def play(rig: Rig, tickets: list[int], *, ask: bool) -> None:
    work_on = import_module("agent").work_on
    with Client(rig.url, rig.token("ana", for_agent=True)) as blastwall:
        for ticket in tickets:
            say(f"\nThe agent takes ticket {ticket}, for ana.")
            answer, waiting = work_on(ticket, blastwall)
            while waiting:
                say(f"The agent saves its place and stops: {blastwall.action(waiting['action']).tool} waits.")
                decide(rig, ask=ask)
                answer, waiting = work_on(ticket, blastwall)
            say(f"The agent: {answer}")
    say("\nWhat ivy, the auditor, finds:")
    for write in reversed(rig.client("ivy").actions()):
        by = f", approved by {' and '.join(write.approvers)}" if write.approvers else ""
        say(f"  {write.run}  {write.tool} {write.target}: {write.state}{by}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tickets", nargs="*", type=int, default=[1, 2, 3])
    parser.add_argument("--yes", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder for the copy, which is then not removed")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    say("Starting PostgreSQL, Temporal and Blastwall for a sample company.")
    with TemporaryDirectory() as scratch:
        left_by_a_try = shutil.ignore_patterns("*.db*", ".blastwall")
        folder = shutil.copytree(
            Path(__file__).parent, options.keep or Path(scratch, "desk"), ignore=left_by_a_try
        )
        sys.path[0] = str(folder)
        with LocalStack(Path(scratch, "servers")) as servers, Rig(folder, servers) as running:
            play(running, options.tickets, ask=sys.stdin.isatty() and not options.yes)
