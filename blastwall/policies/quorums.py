"""Whose approval of a write counts, and whether there are enough."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from blastwall.domain.people import Person
from blastwall.domain.targets import fold
from blastwall.domain.verdicts import Proposal
from blastwall.policies.patterns import ANY
from blastwall.policies.rights import Rights
from blastwall_client.verdicts import Notice, Progress, Quorum


@dataclass(frozen=True)
class Tally:
    """The approvals of one write. With no quorum, one is enough."""

    rights: Rights
    """Over the write's run, whoever their `user` is."""
    proposal: Proposal
    quorums: Sequence[Quorum] = ()
    given: Sequence[Person] = ()
    """Those who have approved this payload, oldest first, whether or not they still may."""

    def plus(self, *people: Person) -> "Tally":
        return replace(self, given=[*self.given, *people])

    @cached_property
    def _standing(self) -> list[Person]:
        by_name: dict[str, Person] = {}
        for person in filter(self._is_eligible, self.given):
            by_name.setdefault(fold(person.name), person)
        return list(by_name.values())

    @property
    def approvers(self) -> list[str]:
        """Those whose approval stands."""
        return [person.name for person in self._standing]

    @cached_property
    def progress(self) -> list[Progress]:
        """Somebody who holds the roles of several quorums counts for each."""
        return [
            Progress(**vars(quorum), approvers=[p.name for p in self._standing if self._holds(p, quorum)])
            for quorum in self.quorums
        ]

    @property
    def _open(self) -> list[Progress]:
        return [each for each in self.progress if each.missing]

    @property
    def is_met(self) -> bool:
        return bool(self._standing) and not self._open

    def asks(self, person: Person) -> bool:
        """Whether this person's approval would bring the write closer to being sent."""
        return self._is_eligible(person) and self.why_not_asked(person) is None

    def why_not_asked(self, person: Person) -> Notice | None:
        """For somebody whom the policy lets approve the write."""
        name = person.name
        if self._is_barred(person):
            message = f"{name} is a requester of this write, and a requester never counts towards a quorum."
            return Notice(code="own_request", message=message)
        if not self._open:  # If a change of the policy has closed them, any approver can send it on.
            return None
        rest = " and ".join(f"{each.missing} more from {each.source}" for each in self._open)
        if fold(name) in map(fold, self.approvers):
            return Notice(code="counted", message=f"{name}'s approval is counted. It needs {rest}.")
        if not any(self._holds(person, quorum) for quorum in self._open):
            return Notice(code="not_needed", message=f"{name}'s approval would not count. It needs {rest}.")
        return None

    def out_of_reach(self, people: Iterable[Person], *, escalates: bool = False) -> Notice | None:
        """Why these people cannot approve it, even all together. `escalates`: more may be let in later."""
        what, people = f"{self.proposal.tool} on {self.proposal.target}", list(people)
        if not self.quorums:
            message = f"{what} needs approval, and the policy lets nobody give it."
            return None if any(map(self.asks, people)) else Notice(code="no_approver", message=message)
        stages = [self, *[replace(self, rights=replace(self.rights, escalated=True))] * escalates]
        gaps = [stage.plus(*people)._open for stage in stages]
        if not all(gaps):
            return None
        gap = gaps[-1][0]
        able = f"only {', '.join(gap.approvers)}" if gap.approvers else "nobody"
        message = f"{what} needs {gap.need}, and {able} could give one. A requester never counts."
        return Notice(code="no_approver", message=message)

    def _is_eligible(self, person: Person) -> bool:
        return not self._is_barred(person) and replace(self.rights, user=person).may_approve(self.proposal)

    def _is_barred(self, person: Person) -> bool:
        requesters = self.rights.requester.name, *self.proposal.co_requesters
        return bool(self.quorums) and fold(person.name) in map(fold, requesters)

    def _holds(self, person: Person, quorum: Quorum) -> bool:
        return quorum.role == ANY or fold(quorum.role) in self.rights.policy.roles_of(person)


def fewest_approvers(quorums: Iterable[Quorum], role: str = ANY) -> int:
    """How many people with this role the quorums take at least."""
    return max((quorum.count for quorum in quorums if role in (ANY, quorum.role)), default=0)


def takes_more(these: Sequence[Quorum], than: Sequence[Quorum]) -> bool:
    """Whether approvals that meet the other quorums could fall short of these."""
    return any(quorum.count > fewest_approvers(than, quorum.role) for quorum in these)
