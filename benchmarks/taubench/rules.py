"""The airline's policy, and its verdict on one write through the pure gate, with no server."""

from functools import cache
from pathlib import Path

from benchmarks.taubench.airline import Airline, Record
from benchmarks.taubench.tools import WRITES
from blastwall.domain.people import Person
from blastwall.domain.verdicts import IRREVERSIBLE, Facts, Proposal
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall_client.verdicts import Verdict

POLICY = Path(__file__).with_name("policy.csv").read_text(encoding="utf-8")
NO_RULES = """\
p, *, use,     *, *, true,              allow
p, *, approve, *, *, user == requester, allow
"""


def judge(airline: Airline, customer: str, tool: str, args: Record) -> Verdict:
    write = WRITES[tool](**args)
    seen = write.look(airline)
    proposal = Proposal(
        tool=tool, tier=IRREVERSIBLE, args=write.model_dump(), target=seen.target, attributes=seen.attributes
    )
    facts = Facts(requester=Person(name=customer), agent="default", cap=1, now=airline.now)
    return gate(_policy(), proposal, facts)


@cache
def _policy() -> Policy:
    return Policy(POLICY)
