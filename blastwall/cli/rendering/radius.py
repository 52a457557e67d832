"""The blast radius, and how a draft changes it."""

from collections import defaultdict
from collections.abc import Sequence

from blastwall.cli.rendering.lines import dim, say
from blastwall.domain.people import is_role
from blastwall_client.radius import Radius, RadiusChange, ToolRadius


def print_radius(radii: Sequence[Radius]) -> None:
    """People with the same radius are shown together."""
    alike: dict[str, list[Radius]] = defaultdict(list)
    for radius in radii:
        alike[radius.model_dump_json(exclude={"user"})].append(radius)
    for group in alike.values():
        radius, who = group[0], _who([each.user for each in group], group[0].agent)
        if not radius.tools:
            say((who, "bold"), ": nothing unasked")
            continue
        say((who, "bold"), f": {radius.run} in a run; {radius.day} in a day")
        for tool in radius.tools:
            say((tool.tool, "bold magenta"), f": {tool}", indent=2)
            _print_records(tool)
            _print_unbounded(tool)
            if tool.supervised:
                say(dim("It starts under supervision, which an admin can lift."), indent=4)
    if not radii:
        say("Neither the config nor the policy names anybody. Name a person or a role with --user.")


def print_radius_changes(changes: Sequence[RadiusChange]) -> None:
    say("The blast radius would change:" if changes else "The blast radius would stay as it is.")
    for change in changes:
        say((change.tool, "bold magenta"), f" for {_who(change.users, change.agent)}", indent=2)
        for label, tool in (("now", change.now), ("then", change.then)):
            say(dim(f"{label}: "), str(tool or "nothing unasked"), indent=4)
            if tool:
                _print_records(tool, indent=6)
        if change.then:
            _print_unbounded(change.then, indent=6)


def _who(users: Sequence[str], agent: str) -> str:
    names = (f"anybody with just {name}" if is_role(name) else name for name in users)
    return f"{', '.join(names)}, with the agent {agent}"


def _print_records(tool: ToolRadius, indent: int = 4) -> None:
    for records in tool.records:
        lines = sorted({*records.lines, *(caveat.line for caveat in records.caveats)})
        say(f"on {records}  ", dim(f"line {', '.join(map(str, lines))}"), indent=indent)


def _print_unbounded(tool: ToolRadius, indent: int = 4) -> None:
    for each in tool.unbounded:
        remedy = (
            f"add a line like: {each.line}" if each.line else f"give the tool an option like: {each.option}"
        )
        say((f"To bound its {each.what}, ", "yellow"), remedy, indent=indent)
