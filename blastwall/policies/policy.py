"""A policy, enforced by Casbin: nothing is allowed by default, and a deny wins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from blastwall.domain.people import ROLE_PREFIX, Person, is_role
from blastwall.domain.targets import fold
from blastwall.domain.verdicts import Proposal
from blastwall.policies.comparisons import Role
from blastwall.policies.conditions import ConditionError, Scope
from blastwall.policies.enforcing import Enforcers, Subject
from blastwall.policies.patterns import ANY, matches
from blastwall.policies.policy_file import parse_policy, refuse_if_broken
from blastwall.policies.rule_index import RuleIndex
from blastwall.policies.rules import MaskRule, QuorumRule, Rule, Verb


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    rule: Rule | None = None
    """The rule that decided; None when no rule applied."""
    error: str | None = None
    """Why that rule's condition could not be decided."""
    unmet: tuple[Rule, ...] = ()
    """Allow rules for this object whose condition was false."""

    @property
    def denied_by_rule(self) -> bool:
        return not self.allowed and self.rule is not None

    @property
    def forbidden(self) -> bool:
        """By a deny rule, as against by the lack of an allow."""
        return self.rule is not None and not self.rule.allows


@dataclass
class _Conditions:
    """Tests the conditions that Casbin asks for, and notes the answers, so that a ruling can say why."""

    scope: Scope
    has_object: bool
    held: list[Rule] = field(default_factory=list)
    unmet: list[Rule] = field(default_factory=list)
    errors: list[tuple[Rule, str]] = field(default_factory=list)

    def holds(self, rule: Rule) -> bool:
        try:
            holds = rule.condition.holds(self.scope)
        except ConditionError as error:
            if self.has_object:
                self.errors.append((rule, str(error)))
                return False
            holds = rule.allows  # It may need the record, and the check on the object will see to it.
        if holds:
            self.held.append(rule)
        elif rule.allows:
            self.unmet.append(rule)
        return holds


class Policy:
    def __init__(self, text: str, *, published: bool = False, env: str | None = None) -> None:
        """A policy that was `published` is a record of what held, so no later check refuses it."""
        parsed = parse_policy(text)
        if not published:
            refuse_if_broken(parsed.problems, "policy")
        self.env = env
        self.now: datetime | None = None
        self.quorums = parsed.quorums
        conditions = [rule.condition for rule in parsed.rules] + [rule.condition for rule in parsed.quorums]
        self.masks = parsed.masks
        conditions += [rule.condition for rule in parsed.masks]
        self.reads = {name for each in conditions for name in each.names | each.paths} | {
            f"{name}.{key}" for each in conditions for name in each.names for key in each.fields_of(name)
        }
        """The names that its conditions read, such as "run" and "run.writes"."""
        self.limits_reads = bool(parsed.masks) or any(
            rule.verb in (Verb.READ, ANY) and not rule.allows for rule in parsed.rules
        )
        self._rules = {rule.line: rule for rule in parsed.rules}
        self._by_who: dict[str, list[Rule]] = defaultdict(list)
        for rule in parsed.rules:
            self._by_who[fold(rule.who)].append(rule)
        self._members = {fold(grant.member) for grant in parsed.grants}
        named = [rule.who for rule in parsed.rules] + [grant.member for grant in parsed.grants]
        self.users = sorted({who for who in named if not is_role(who) and ANY not in who})
        """Everybody whom the policy names."""
        self.roles = {fold(name) for name in named if is_role(name)} | {each.role for each in parsed.grants}
        """Every role that its `p` and `g` lines name."""
        self._casbin = Enforcers(self._rules, parsed.grants)
        self._for_subject = lru_cache(maxsize=10_000)(self._find_rules)
        self._for_any = lru_cache(maxsize=10_000)(self._enforce_for_any)
        self._index = lru_cache(maxsize=1_000)(lambda lines: RuleIndex([self._rules[n] for n in lines]))

    def at(self, now: datetime | None) -> "Policy":
        """The same policy, with this as the `now` of its conditions."""
        timed = copy(self)
        timed.now = now
        return timed

    @property
    def rules(self) -> list[Rule]:
        return list(self._rules.values())

    def completed(self, scope: Scope) -> Scope:
        """With the names that only the policy knows. An attribute may have one of them, and then keeps it."""
        own = {name: value for name, value in (("now", self.now), ("env", self.env)) if value}
        people = {
            name: person.model_copy(
                update={"fields": person.fields | {"roles": [*map(Role, self.roles_of(person))]}}
            )
            for name in ("user", "requester")
            if f"{name}.roles" in self.reads and (person := scope.get(name))
        }
        return {**own, **scope, **people}

    def everybody(self, directory: Iterable[Person]) -> list[Person]:
        """Those of the directory and those whom only the policy names, by name."""
        people = {user.name.lower(): user for user in (*(Person(name=n) for n in self.users), *directory)}
        return [people[name] for name in sorted(people)]

    def knows(self, user: Person) -> bool:
        """Whether a line is about them or a role of theirs. One for `*` is about nobody in particular."""
        names = self._casbin.names_for(_subject(user))
        return any(
            name in self._members or (name in self._by_who and name.strip(ANY) not in ("", ROLE_PREFIX))
            for name in names
        )

    def roles_of(self, user: Person) -> list[str]:
        return sorted(self._casbin.roles_of(_subject(user)))

    def decide(self, user: Person, verb: Verb, tool: str, target: str | None, scope: Scope) -> Ruling:
        """With `target` None, ask whether the user may do this at all, to any object."""
        rules = self._of(user, verb, tool).near(target)
        if not any(
            not rule.condition.is_unconditional or (target is not None and rule.object != ANY)
            for rule in rules
        ):
            return self._for_any(tuple(rule.line for rule in rules), _subject(user), verb, tool)
        return self._enforce(rules, _subject(user), verb, tool, target, self.completed(scope))

    def _enforce_for_any(self, lines: tuple[int, ...], subject: Subject, verb: Verb, tool: str) -> Ruling:
        """These lines read neither the record nor any value, so their ruling can be remembered."""
        return self._enforce([self._rules[line] for line in lines], subject, verb, tool, None, {})

    def _enforce(
        self, rules: list[Rule], subject: Subject, verb: Verb, tool: str, target: str | None, scope: Scope
    ) -> Ruling:
        asked = _Conditions(scope, target is not None)
        allowed = self._casbin.enforce(rules, subject, verb, tool, target, asked.holds)
        if denial := next((rule for rule in asked.held if not rule.allows), None):
            return Ruling(allowed=False, rule=denial)
        if asked.errors:
            return Ruling(False, *min(asked.errors, key=lambda error: error[0].allows))
        if allowed:
            return Ruling(allowed=True, rule=asked.held[0])
        return Ruling(allowed=False, unmet=tuple(asked.unmet))

    def decide_on(self, user: Person, verb: Verb, write: Proposal, scope: Scope) -> Ruling:
        """An allow must cover the write's target. A deny may also name what else it reaches, or has made."""
        for name in filter(None, [*write.also_reaches, write.receipt_target]):
            if (ruling := self.decide(user, verb, write.tool, name, scope)).forbidden:
                return ruling
        return self.decide(user, verb, write.tool, write.target or ANY, scope)

    def quorums_for(self, write: Proposal, scope: Scope) -> Iterator[tuple[QuorumRule, str | None]]:
        """The `q` lines that apply, and those that cannot be decided, each with why not."""
        for rule in self.quorums:
            if matches(rule.tool, write.tool) and any(
                map(rule.covers, [write.target or ANY, *write.also_reaches])
            ):
                try:
                    if rule.condition.holds(self.completed(scope)):
                        yield rule, None
                except ConditionError as error:
                    yield rule, str(error)

    def decide_read(self, user: Person, tool: str, scope: Scope) -> Ruling:
        """A read is open unless a deny closes it."""
        scope = self.completed(scope)
        for rule in self._of(user, Verb.READ, tool).rules:
            if rule.closes_read(tool):
                try:
                    if rule.condition.holds(scope):
                        return Ruling(False, rule)
                except ConditionError as error:
                    is_due_later = rule.tests_rows or ("args" in rule.condition.names and "args" not in scope)
                    if not is_due_later:
                        return Ruling(False, rule, str(error))
        return Ruling(allowed=True)

    def row_rules(self, user: Person, tool: str) -> list[Rule]:
        rules = self._of(user, Verb.READ, tool).rules
        return [rule for rule in rules if rule.tests_rows and rule.closes_read(tool)]

    def masks_for(self, user: Person, tool: str | None = None) -> list[MaskRule]:
        """Those that apply if their conditions hold. With no tool, for any."""
        return [
            rule
            for rule in self.masks
            if (tool is None or matches(rule.tool, tool)) and self._casbin.is_about(rule.who, _subject(user))
        ]

    def rules_of(self, user: Person, verb: Verb, tool: str) -> Sequence[Rule]:
        """Whatever their object."""
        return self._of(user, verb, tool).rules

    def rules_for(self, user: Person, verb: Verb, tool: str, target: str) -> list[Rule]:
        """Those that apply if their conditions hold."""
        return [rule for rule in self._of(user, verb, tool).near(target) if rule.covers(target)]

    def looks_closer_than(self, other: "Policy") -> bool:
        """Whether it has an object, or a condition on a write, that the other has not."""
        return not self._tests() <= other._tests() | {ANY}

    def _tests(self) -> set[str]:
        rules: list[Rule | QuorumRule] = [*self.rules, *self.quorums]
        about_people = {"user", "requester", "agent", "escalated"}
        conditions = {rule.condition.text for rule in rules if not rule.condition.names <= about_people}
        return {rule.object for rule in rules} | {f"if {text}" for text in conditions}

    def has_rules(self, user: Person, verb: Verb) -> bool:
        return bool(self._of(user, verb, None).rules)

    def may_ever(self, user: Person, verb: Verb) -> bool:
        """Whether any allow rule gives the user this verb, for any tool."""
        return any(rule.allows for rule in self._of(user, verb, None).rules)

    def _of(self, user: Person, verb: Verb, tool: str | None) -> RuleIndex:
        return self._for_subject(_subject(user), verb, tool)

    def _find_rules(self, subject: Subject, verb: Verb, tool: str | None) -> RuleIndex:
        lines = (
            rule.line
            for who in self._casbin.names_for(subject)
            for rule in self._by_who.get(who, ())
            if rule.verb in (verb, ANY) and (tool is None or matches(rule.tool, tool))
        )
        return self._index(tuple(sorted(lines)))


def _subject(user: Person) -> Subject:
    return Subject(user.name, user.roles)
