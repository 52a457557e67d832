"""The hubspot connector: any object of HubSpot's CRM, within the fields that the config lists."""

from typing import Any

from pydantic import Field

from blastwall.connectors.hosted.crm import ObjectSettings, crm_toolkit
from blastwall.connectors.hosted.fields import Name
from blastwall.connectors.hosted.records import Owners
from blastwall.connectors.hosted.settings import HostedSettings
from blastwall.connectors.hubspot.objects import HubSpotApi, HubSpotObjects
from blastwall.connectors.rest import People
from blastwall.connectors.rest.settings import BaseUrl
from blastwall.infra.config_tables import Place
from blastwall.tools import Toolkit


class HubSpotSettings(HostedSettings):
    url: BaseUrl = "https://api.hubapi.com"
    key_field: Name = "blastwall_key"
    """A unique text field on each object, which holds the marker of the create."""
    stamp_field: Name = "blastwall_write"
    """A text field on each object, which holds person, run and marker of the latest write."""
    objects: dict[str, ObjectSettings] = Field(default_factory=dict)
    """The kinds of record that tools may use, by the name with which their targets begin."""


def load(place: Place, table: dict[str, Any], people: People) -> Toolkit:
    settings = place.parse(HubSpotSettings, table)
    people.check_credential(place / "credential", settings.credential, ("oauth", "token", "shared"))
    api, owners = (
        HubSpotApi(settings.url, settings.credential),
        Owners(people, settings.ids or settings.credential),
    )
    marks = settings.key_field, settings.stamp_field
    return crm_toolkit(
        place,
        settings,
        settings.objects,
        lambda here, noun, declared: HubSpotObjects(here, api, owners, noun, declared, marks),
    )
