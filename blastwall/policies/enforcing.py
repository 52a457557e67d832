"""Casbin, with `model.conf`. It scans every rule that an enforcer has, so each gets only the likely ones."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import casbin
from casbin.persist import Adapter

from blastwall.domain.targets import fold
from blastwall.policies.parsing_fault import parsing_again
from blastwall.policies.patterns import ANY, covers, matches
from blastwall.policies.rules import Grant, Rule

_MODEL = files(__package__).joinpath("model.conf").read_text()


class Subject(NamedTuple):
    """A person, to Casbin. Not a text, so that no name in the policy can pass for it."""

    name: str
    groups: tuple[str, ...]


class _Lines(Adapter):  # type: ignore[misc]
    """Casbin's own adapters do not honour CSV quotes, and `add_policies` takes quadratic time."""

    def __init__(self, rules: Iterable[Rule] = (), grants: Iterable[Grant] = ()) -> None:
        self._rules, self._grants = rules, grants

    def load_policy(self, model: Any) -> None:
        model["p"]["p"].policy += [
            [fold(r.who), r.verb, r.tool, r.object, r.condition.text, r.effect, r.line] for r in self._rules
        ]
        model["g"]["g"].policy += [[fold(grant.member), grant.role] for grant in self._grants]


class Enforcers:
    def __init__(self, rules_by_line: Mapping[int, Rule], grants: Sequence[Grant]) -> None:
        self._rules = rules_by_line
        self._patterns = {fold(rule.who) for rule in rules_by_line.values() if ANY in rule.who}
        self._roles = casbin.Enforcer(casbin.Enforcer.new_model(text=_MODEL), _Lines(grants=grants))
        self._lock = threading.Lock()  # Casbin's objects have none of their own.
        self._enforcer = lru_cache(maxsize=1_000)(self._build)
        self.roles_of = lru_cache(maxsize=10_000)(self._find_roles)
        self.names_for = lru_cache(maxsize=10_000)(self._link)

    @parsing_again  # Casbin parses its matcher for each request.
    def enforce(
        self,
        rules: Sequence[Rule],
        subject: Subject,
        verb: str,
        tool: str,
        target: str | None,
        holds: Callable[[Rule], bool],
    ) -> bool:
        """With `target` None, an allow counts if it covers some object, and a deny if it covers every one."""
        self.names_for(subject)
        with self._lock:
            enforcer = self._enforcer(tuple(rule.line for rule in rules))
            return bool(rules) and bool(enforcer.enforce(subject, verb, tool, target, holds))

    def is_about(self, who: str, subject: Subject) -> bool:
        """Whether a line's `who` matches the person's name, or one of their roles."""
        return any(matches(fold(who), name) for name in self._own_names(subject))

    def _own_names(self, subject: Subject) -> set[str]:
        return {fold(subject.name), *self.roles_of(subject)}

    def _find_roles(self, subject: Subject) -> frozenset[str]:
        members = [fold(name) for name in (subject.name, *subject.groups)]
        with self._lock:
            inherited = [role for name in members for role in self._roles.get_implicit_roles_for_user(name)]
        return frozenset([*members[1:], *inherited])

    def _link(self, subject: Subject) -> frozenset[str]:
        """All that a rule may call the person. Each is linked directly, as `g` gives up after nine links."""
        names = self._own_names(subject) | {who for who in self._patterns if self.is_about(who, subject)}
        with self._lock:
            links = self._roles.get_role_manager()
            for name in names.difference(links.get_roles(subject)):
                links.add_link(subject, name)
        return frozenset(names)

    def _build(self, lines: tuple[int, ...]) -> casbin.Enforcer:
        model = casbin.Enforcer.new_model(text=_MODEL)
        _Lines(self._rules[line] for line in lines).load_policy(model)
        enforcer = casbin.Enforcer(model)
        model["g"]["g"].rm = self._roles.get_role_manager()  # Shared, so that the links are made once.
        enforcer.add_function("glob", matches)
        enforcer.add_function("covers", _covers)
        enforcer.add_function("holds", lambda holds, line: holds(self._rules[line]))
        return enforcer


def _covers(pattern: str, target: str | None, effect: str) -> bool:
    allows = effect == "allow"
    return allows or pattern == ANY if target is None else covers(pattern, target, allows=allows)
