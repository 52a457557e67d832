"""HubSpot's objects. Every value is text there, and no update can be conditional."""

from collections.abc import Iterator
from decimal import Decimal

from blastwall.connectors.hosted.crm import CrmObjects
from blastwall.connectors.hosted.fields import Field
from blastwall.connectors.hosted.records import Record
from blastwall.connectors.rest import Answer, Api, InDoubt, Session, marker, path
from blastwall.connectors.rest.numbers import digits_of
from blastwall.domain.values import Json, JsonObject
from blastwall.tools import Context, Refused, RetryLater
from blastwall_client.errors import BlastwallError

_PAGE = 200
_DUPLICATE, _LOCKED = 409, 423
_FORWARD_ONLY = "lifecyclestage"
_BY_A_PERSON = ("CRM_UI", "CRM_UI_BULK_ACTION", "MOBILE_ANDROID", "MOBILE_IOS", "IMPORT", "FORM")
_COUNTS = {"num_notes": "activities", "num_associated_deals": "deals"}


class HubSpotApi(Api):
    def complaint(self, answer: Answer) -> str:
        try:
            return str(answer.json()["message"])
        except (Refused, KeyError, TypeError):
            return super().complaint(answer)

    def failure(self, answer: Answer, message: str, *, writes: bool) -> BlastwallError:
        if answer.status == _DUPLICATE:  # No collision, so trying again would not help.
            return Refused(message)
        if answer.status == _LOCKED:
            return RetryLater(message, seconds=answer.retry_after)
        return super().failure(answer, message, writes=writes)


class HubSpotObjects(CrmObjects):
    def search(self, session: Session, text: str, equal: JsonObject, most: int) -> Iterator[Record]:
        query: JsonObject = {"properties": self._names(), "limit": min(most, _PAGE)}
        if text:
            query["query"] = text
        if equal:
            filters = [
                {"propertyName": name, "operator": "EQ", "value": value}
                for name, value in self.encode(equal).items()
            ]
            query["filterGroups"] = [{"filters": filters}]
        while True:
            page = session.request("POST", f"{self._path()}/search", json=query, reads=True).json()
            yield from map(self._record, page["results"])
            if not (following := page.get("paging", {}).get("next")):
                return
            query["after"] = following["after"]

    def read(self, session: Session, record_id: str) -> Record | None:
        found = session.get_or_none(self._path(record_id), {"properties": ",".join(self._names())})
        return None if found is None else self._record(found)

    def find_created(self, session: Session, ctx: Context) -> str | None:
        """By the unique property, which does not lag as a search does."""
        found = session.get_or_none(self._path(marker(ctx)), {"idProperty": self.key_field})
        return None if found is None else str(found["id"])

    def update(self, session: Session, ctx: Context, record: Record, values: JsonObject) -> None:
        session.request("PATCH", self._path(record.id), json={"properties": self._stamped(ctx, values)})

    def restore(self, session: Session, ctx: Context, record: Record, values: JsonObject) -> JsonObject:
        if self.encode(values).get(_FORWARD_ONLY):  # It goes back only once it has been cleared.
            session.request("PATCH", self._path(record.id), json={"properties": {_FORWARD_ONLY: ""}})
        return super().restore(session, ctx, record, values)

    def additions(self, session: Session, record: Record) -> list[str]:
        """Properties that the config does not list count if a person has set them, and not a workflow."""
        known = session.get(path("/crm/v3/properties/{}", self.name))["results"]
        unlisted = [one["name"] for one in known if one["name"] not in self._names()]
        query = {"inputs": [{"id": record.id}], "properties": [*_COUNTS], "propertiesWithHistory": unlisted}
        [found] = session.request("POST", f"{self._path()}/batch/read", json=query, reads=True).json()[
            "results"
        ]
        edited = [
            f"an edit of {name}"
            for name, versions in found.get("propertiesWithHistory", {}).items()
            if any(version.get("sourceType") in _BY_A_PERSON for version in versions)
        ]
        return edited + [
            what for name, what in _COUNTS.items() if found["properties"].get(name) not in (None, "", "0")
        ]

    def was_updated(self, session: Session, ctx: Context, record_id: str) -> bool:
        found = session.get(self._path(record_id), {"propertiesWithHistory": self.stamp_field})
        versions = found["propertiesWithHistory"].get(self.stamp_field, [])
        return any(marker(ctx) in (version["value"] or "") for version in versions)

    def delete(self, session: Session, record: Record) -> None:
        session.request("DELETE", self._path(record.id))

    def _insert(self, session: Session, wire: JsonObject) -> str:
        return str(session.request("POST", self._path(), json={"properties": wire}).json()["id"])

    def _upsert(self, session: Session, ctx: Context, wire: JsonObject) -> str:
        inputs = [{"idProperty": self.key_field, "id": marker(ctx), "properties": wire}]
        batch = session.request("POST", f"{self._path()}/batch/upsert", json={"inputs": inputs}).json()
        if batch.get("results"):
            return str(batch["results"][0]["id"])
        if batch.get("status") != "COMPLETE" or not batch.get("errors"):
            raise InDoubt("HubSpot accepted the batch, and names neither a record nor an error.")
        session.has_written = False  # A 207, and its only input failed.
        raise Refused(" ".join(error["message"] for error in batch["errors"]))

    def _path(self, *record_id: str) -> str:
        return path("/crm/v3/objects/{}" + "/{}" * len(record_id), self.name, *record_id)

    def _names(self) -> list[str]:
        return [field.name for field in self.fields.values()]

    def _record(self, found: JsonObject) -> Record:
        return Record(str(found["id"]), self.decode(found["properties"]), found)

    def _wrap(self, field: Field, value: Json) -> Json:
        match value:
            case None:
                return ""
            case bool():
                return str(value).lower()
            case float():
                return f"{Decimal(str(value)):f}"
            case dict():
                return digits_of(value)
            case list():
                return ";".join(value)
        return value.lower() if field.name == "email" else str(value)

    def _unwrap(self, field: Field, raw: Json) -> Json:
        return field.spell([item for item in raw.split(";") if item] if raw and field.kind == "list" else raw)
