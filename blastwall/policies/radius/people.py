"""The radius for each person and agent, and how a draft changes it."""

from collections.abc import Iterable

from blastwall.domain.people import Person, is_role
from blastwall.domain.targets import fold
from blastwall.domain.verdicts import IRREVERSIBLE
from blastwall.infra.settings import Settings
from blastwall.policies.patterns import ANY, matches
from blastwall.policies.policy import Policy
from blastwall.policies.radius.amounts import Scale
from blastwall.policies.radius.outcomes import Knowledge
from blastwall.policies.radius.tool import Line, tool_radius
from blastwall.policies.rules import Verb
from blastwall.policies.scopes import scope_of
from blastwall.tools.catalog import Catalog
from blastwall.tools.definitions import WriteTool
from blastwall_client.radius import Bound, Radius, RadiusChange, ToolRadius


def everybody(settings: Settings, directory: Iterable[Person], *policies: Policy) -> list[Person]:
    """With sign-in, also a stand-in for each role and each pattern of names, as anybody may come with it."""
    people = list(directory)
    for policy in policies:
        people = policy.everybody(people)
    roles = {role for policy in policies for role in policy.roles if settings.oidc and ANY not in role}
    patterns = {
        fold(rule.who)
        for policy in policies
        for rule in policy.rules
        if settings.oidc and ANY in rule.who and policy.knows(Person(name=rule.who))
    }
    return people + [Person(name=name) for name in sorted(roles | patterns)]


def radius_of(policy: Policy, people: Iterable[Person], settings: Settings, catalog: Catalog) -> list[Radius]:
    """For each of them with each agent. A person whose name is a role is anybody who has just that role."""
    scales = {name: Scale.of(tool) for name, tool in catalog.writes.items()}
    found: dict[object, ToolRadius | None] = {}  # Most people share their rules with others.

    def of_tool(user: Person, agent: str, tool: WriteTool) -> ToolRadius | None:
        use = policy.rules_of(user, Verb.USE, tool.name)
        if tool.options.tier == IRREVERSIBLE or not use:
            return None
        known = _knowledge(policy, settings, user, agent, tool, scales[tool.name])
        quorums = [rule for rule in policy.quorums if matches(rule.tool, tool.name)]
        lines = [
            tuple(Line(rule, known.outcome(rule.condition.tree)) for rule in rules)
            for rules in (use, policy.rules_of(user, Verb.UNASKED, tool.name), quorums)
        ]
        if (key := (tool.name, *lines)) not in found:
            found[key] = tool_radius(tool, known.scale, *lines)
        return found[key]

    def of_agent(user: Person, agent: str) -> Radius:
        own = settings.agents[agent].tools
        offered = (tool for name, tool in catalog.writes.items() if own is None or name in own)
        tools = [each for tool in offered if (each := of_tool(user, agent, tool))]
        run, day = Bound.sum_of([each.run for each in tools]), Bound.sum_of([each.day for each in tools])
        return Radius(user=user.name, agent=agent, run=run, day=day, tools=tools)

    return [of_agent(user, agent) for user in people for agent in settings.agents]


def radius_changes(
    present: Policy, draft: Policy, directory: Iterable[Person], settings: Settings, catalog: Catalog
) -> list[RadiusChange]:
    """People with the same change are listed together. A line that has only moved is no change."""
    people = everybody(settings, directory, present, draft)
    changes: dict[object, RadiusChange] = {}
    for old, new in zip(
        *(radius_of(each, people, settings, catalog) for each in (present, draft)), strict=True
    ):
        before, after = ({each.tool: each for each in radius.tools} for radius in (old, new))
        for tool in before | after:
            now, then = before.get(tool), after.get(tool)
            if _meaning(now) != _meaning(then):
                change = RadiusChange(users=[], agent=old.agent, tool=tool, now=now, then=then)
                key = old.agent, tool, _meaning(now), _meaning(then)
                changes.setdefault(key, change).users.append(old.user)
    return list(changes.values())


def _meaning(radius: ToolRadius | None) -> object:
    return radius and (str(radius), frozenset(map(str, radius.records)))


def _knowledge(
    policy: Policy, settings: Settings, user: Person, agent: str, tool: WriteTool, scale: Scale
) -> Knowledge:
    attributes, is_stand_in = tool.known_attributes, is_role(user.name) or ANY in user.name
    is_known = {
        "agent": True,
        "user": not is_stand_in,
        "requester": not is_stand_in,
        # An attribute of that name would take its place.
        "env": "env" not in attributes.names and (attributes.is_complete or policy.env is not None),
        "total": tool.options.amount is None,
    }
    scope = policy.completed(scope_of(user, user, agent) | {"total": {}})
    claimed = settings.sign_in_fields - user.fields.keys()
    but = frozenset(f"{name}.{field}" for name in ("user", "requester") for field in claimed)
    return Knowledge(scope, frozenset(filter(is_known.get, is_known)), but, tool.options.amount, scale)
