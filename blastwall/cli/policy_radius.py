"""`policy radius`, which needs no server."""

from pathlib import Path

from blastwall.cli.options import output
from blastwall.cli.rendering.lines import dim, say
from blastwall.cli.rendering.radius import print_radius
from blastwall.domain.people import Person
from blastwall.domain.targets import fold
from blastwall.domain.validation import suggest
from blastwall.infra.settings import load_settings
from blastwall.policies.policy import Policy
from blastwall.policies.radius import everybody, radius_of
from blastwall.service.controls.publishing import read_policy
from blastwall.wiring import load_catalog
from blastwall_client.errors import InvalidInput


def show_radius(file: Path | None, user: str | None, agent: str | None, *, as_json: bool) -> None:
    settings = load_settings(Path.cwd())
    settings = settings.model_copy(update={"policy": file or settings.policy})
    catalog = load_catalog(settings)
    policy = Policy(read_policy(settings, catalog), env=settings.env)
    if agent is not None and agent not in settings.agents:
        raise InvalidInput(f"--agent: there is no agent {agent!r}{suggest(agent, settings.agents)}")
    people = everybody(settings, settings.people, policy)
    if user is not None:
        people = [_find(user, [*people, *(Person(name=role) for role in policy.roles)])]
    radii = [each for each in radius_of(policy, people, settings, catalog) if agent in (None, each.agent)]
    output(radii, as_json, print_radius)
    if settings.oidc and not as_json:
        say(dim("Groups from sign-in are not known here. They can give a person more roles."))


def _find(name: str, people: list[Person]) -> Person:
    """A misspelt name would have a radius of nothing, which reads as good news."""
    if found := next((person for person in people if fold(person.name) == fold(name)), None):
        return found
    hint = suggest(name, (person.name for person in people))
    raise InvalidInput(f"--user: neither the config nor the policy names {name!r}{hint}")
