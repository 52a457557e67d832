"""What people may do about a run and its actions: approve, see, undo, administer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from blastwall.domain.people import Person
from blastwall.domain.targets import fold
from blastwall.domain.verdicts import History, Proposal
from blastwall.policies.patterns import ANY
from blastwall.policies.policy import Policy, Ruling
from blastwall.policies.rules import Verb
from blastwall.policies.scopes import scope_of


@dataclass(frozen=True)
class Rights:
    """The rights of `user` over the run that `requester` started with `agent`."""

    policy: Policy
    user: Person
    requester: Person
    agent: str
    escalated: bool = False
    person: Callable[[str], Person] = lambda name: Person(name=name)
    """Looks a co-requester up."""
    history: Callable[[], History | None] = lambda: None
    """What the run had done before the write, for the rules of `use`."""

    def may_approve(self, proposal: Proposal) -> bool:
        """Whether it covers one's own request is the policy's choice."""
        others = (replace(self, requester=self.person(name)) for name in proposal.co_requesters)
        return all(each._ruling(Verb.APPROVE, proposal).allowed for each in (self, *others))

    def may_review(self, proposal: Proposal) -> bool:
        """See, reject and edit, which somebody still may whom their own edit keeps from approving."""
        if self._ruling(Verb.APPROVE, proposal).allowed:
            return True
        others = [name for name in proposal.editors if fold(name) != fold(self.user.name)]
        return others != proposal.editors and self.may_review(proposal.model_copy(update={"editors": others}))

    def may_resolve(self, proposal: Proposal) -> bool:
        return self.may_review(proposal) or self._ruling(Verb.UNDO, proposal).allowed

    def may_follow_up(self, proposal: Proposal) -> bool:
        """Propose a write again that was not done, or leave it undone. Neither sends anything."""
        return self.may_undo([proposal]) or self.may_review(proposal)

    def may_take_back(self, proposal: Proposal) -> bool:
        """An undo is a write, so even one's own takes a right to the record that one still has."""
        if self._ruling(Verb.UNDO, proposal).allowed:
            return True
        return self._own and self.may_undo([proposal]) and self._ruling(Verb.USE, proposal).allowed

    def may_force(self, proposal: Proposal, fresh: Proposal | None) -> bool:
        """Overwriting what others have done takes that right to the record as `fresh` previews it now."""
        now = fresh.model_dump(include={"attributes", "types"}) if fresh else {"attributes": {}}
        return self.may_take_back(proposal.model_copy(update=now))

    def may_see_later(self, proposal: Proposal) -> bool:
        """See what became of the record after the write. Having asked for the write is not enough."""
        return any(self._ruling(verb, proposal).allowed for verb in (Verb.UNDO, Verb.AUDIT))

    def may_undo(self, proposals: Sequence[Proposal]) -> bool:
        """For a whole run: cancel, continue and dismiss it."""
        return self._over_all(Verb.UNDO, proposals)

    def may_audit(self, proposals: Sequence[Proposal]) -> bool:
        return self._over_all(Verb.AUDIT, proposals)

    def may_follow(self, proposals: Sequence[Proposal]) -> bool:
        """See these writes, whether or not they were put to people."""
        return self.may_audit(proposals) or (not self._own and self.may_undo(proposals))

    @property
    def _own(self) -> bool:
        return self.user.name == self.requester.name

    def _over_all(self, verb: Verb, proposals: Sequence[Proposal]) -> bool:
        """One's own run unless a rule denies it; another's only if rules cover every write in it."""
        rulings = [self._ruling(verb, proposal) for proposal in proposals] or [self._ruling(verb, None)]
        if self._own:
            return not any(ruling.denied_by_rule and (proposals or not ruling.error) for ruling in rulings)
        return all(ruling.allowed for ruling in rulings)

    def _ruling(self, verb: Verb, proposal: Proposal | None) -> Ruling:
        history = self.history() if verb is Verb.USE else None
        scope = scope_of(self.user, self.requester, self.agent, proposal, history) | {
            "escalated": self.escalated
        }
        if proposal is None:  # With no tool and no object to name, only a rule for all of them applies.
            return self.policy.decide(self.user, verb, ANY, ANY, scope)
        return self.policy.decide_on(self.user, verb, proposal, scope)


def may_administer(policy: Policy, user: Person, tool: str | None = None) -> bool:
    """Halt, resume and promote: one tool, or with None all of them."""
    return policy.decide(user, Verb.ADMIN, tool or ANY, ANY, {"user": user}).allowed


def may_oversee(policy: Policy, user: Person) -> bool:
    """See what concerns everybody, such as each approver's load: an admin, or an auditor of all runs."""
    return may_administer(policy, user) or audits_everything(policy, user)


def audits_everything(policy: Policy, user: Person) -> bool:
    return Rights(policy, user, Person(name=ANY), ANY).may_audit([])


def reaches_others(policy: Policy, user: Person) -> bool:
    """False if the user can see no run but their own, which spares a search the rest."""
    return any(policy.may_ever(user, verb) for verb in (Verb.AUDIT, Verb.UNDO, Verb.APPROVE))
