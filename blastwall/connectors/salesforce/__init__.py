"""The salesforce connector: any sObject, within the fields that the config lists."""

from typing import Annotated, Any

from pydantic import Field

from blastwall.connectors.hosted.crm import crm_toolkit
from blastwall.connectors.hosted.fields import Name
from blastwall.connectors.hosted.records import Owners
from blastwall.connectors.hosted.settings import HostedSettings
from blastwall.connectors.rest import People
from blastwall.connectors.rest.settings import BaseUrl
from blastwall.connectors.salesforce.api import SalesforceApi
from blastwall.connectors.salesforce.objects import SObjects, SObjectSettings
from blastwall.infra.config_tables import Place
from blastwall.tools import Toolkit


class SalesforceSettings(HostedSettings):
    version: Annotated[str, Field(pattern=r"^[0-9]+\.0$")] = "62.0"
    """The version of the REST API."""
    consumer_key: str | None = None
    """The key of the external client app, for a credential that impersonates."""
    login_url: BaseUrl = "https://login.salesforce.com"
    """Where a credential that impersonates signs in. A sandbox has "https://test.salesforce.com"."""
    key_field: Name = "Blastwall_Key__c"
    """A unique external id on each object, which holds the marker of the create."""
    stamp_field: Name = "Blastwall_Write__c"
    """A text field on each object, which holds person, run and marker of the latest write."""
    objects: dict[str, SObjectSettings] = Field(default_factory=dict)
    """The kinds of record that tools may use, by the name with which their targets begin."""


def load(place: Place, table: dict[str, Any], people: People) -> Toolkit:
    settings = place.parse(SalesforceSettings, table)
    kinds = ("impersonate", "oauth", "token", "shared")
    if people.check_credential(place / "credential", settings.credential, kinds).type == "impersonate":
        if settings.consumer_key is None:
            raise (place / "consumer_key").error("missing; a credential that impersonates needs it")
        if settings.ids in (None, settings.credential):
            raise (place / "ids").error(
                f"ids.{settings.credential} holds each user's username, so name another key for their id"
            )
    api = SalesforceApi(
        settings.url, settings.credential, settings.version, settings.login_url, settings.consumer_key
    )
    owners, marks = (
        Owners(people, settings.ids or settings.credential),
        (settings.key_field, settings.stamp_field),
    )
    return crm_toolkit(
        place,
        settings,
        settings.objects,
        lambda here, noun, declared: SObjects(here, api, owners, noun, declared, marks),
    )
