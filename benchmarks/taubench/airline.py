"""The airline's records. It checks seats and money, as the benchmark's API does, and no business rule."""

import gzip
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, available_timezones

from blastwall import Refused
from blastwall_client.errors import InvalidInput

Record = dict[str, Any]

RULES_FILE = "airline_policy.md"
_CLOCK = re.compile(r"current time is (\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?) ([\w/]+)")


@dataclass(frozen=True)
class Effect:
    """A write that the airline carried out."""

    tool: str
    args: Record
    before: "Airline"


@dataclass
class Airline:
    """A record is replaced and never changed in place, so copies can share the rest."""

    now: datetime
    flights: dict[str, Record]
    reservations: dict[str, Record]
    users: dict[str, Record]
    originals: dict[str, Record] = field(default_factory=dict)
    """Each reservation that has been changed, as it was before its first change."""
    certificates: tuple[tuple[str, float], ...] = ()
    """Those that the agent has sent, as customer and amount."""
    effects: list[Effect] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> Self:
        names = ("flights", "reservations", "users")
        tables = {
            name: json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes())) for name in names
        }
        return cls(_time_in((folder / RULES_FILE).read_text(encoding="utf-8")), **tables)

    def copy(self) -> Self:
        """With no effects yet."""
        tables: dict[str, Any] = {
            name: dict(getattr(self, name)) for name in ("reservations", "users", "originals")
        }
        return replace(self, effects=[], **tables)

    def user(self, user_id: str) -> Record:
        return _find(self.users, user_id, "user")

    def reservation(self, reservation_id: str) -> Record:
        return _find(self.reservations, reservation_id, "reservation")

    def original(self, reservation_id: str) -> Record:
        return self.originals.get(reservation_id) or self.reservation(reservation_id)

    def flight(self, number: str, date: str) -> Record:
        """Its route, with its status on that date."""
        flight = _find(self.flights, number, "flight")
        on_date = _find(flight["dates"], date, f"flight {number} on")
        return {name: value for name, value in flight.items() if name != "dates"} | {"date": date} | on_date

    def ticket(self, number: str, date: str, cabin: str, passengers: int) -> Record:
        """A segment of a reservation, at today's price."""
        flight = self.flight(number, date)
        if flight["status"] != "available":
            raise Refused(f"Flight {number} is not available on {date}.")
        if flight["available_seats"][cabin] < passengers:
            raise Refused(f"Flight {number} has too few seats.")
        route = {name: flight[name] for name in ("flight_number", "date", "origin", "destination")}
        return route | {"price": flight["prices"][cabin]}

    def check_funds(self, user_id: str, payments: Sequence[Record]) -> None:
        for payment in payments:
            method_id = payment["payment_id"]
            method = _find(self.user(user_id)["payment_methods"], method_id, "payment method")
            charged = sum(each["amount"] for each in payments if each["payment_id"] == method_id)
            if charged > method.get("amount", charged):
                raise Refused(f"{method_id} holds only {method['amount']} dollars.")

    def store(self, reservation: Record) -> Record:
        """Keep a new or changed reservation, and take its new payments from the customer's profile."""
        key, user = reservation["reservation_id"], self.user(reservation["user_id"])
        earlier = self.reservations.get(key)
        if earlier:
            self.originals.setdefault(key, earlier)
        methods = dict(user["payment_methods"])
        new_payments = reservation["payment_history"][len(earlier["payment_history"]) if earlier else 0 :]
        # The refund of a cancellation takes days to arrive.
        for payment in () if reservation.get("status") == "cancelled" else new_payments:
            method = methods.get(payment["payment_id"], {})
            if method.get("source") == "gift_card":
                methods[payment["payment_id"]] = method | {"amount": method["amount"] - payment["amount"]}
            elif method.get("source") == "certificate":
                del methods[payment["payment_id"]]
        held = list(dict.fromkeys([*user["reservations"], key]))
        self.users[reservation["user_id"]] = user | {"payment_methods": methods, "reservations": held}
        self.reservations[key] = reservation
        return reservation

    def add_certificate(self, user_id: str, certificate_id: str, amount: float) -> Record:
        user, certificate = (
            self.user(user_id),
            {"source": "certificate", "amount": amount, "id": certificate_id},
        )
        self.users[user_id] = user | {
            "payment_methods": user["payment_methods"] | {certificate_id: certificate}
        }
        self.certificates += ((user_id, amount),)
        return certificate


def _find(table: dict[str, Record], key: str, kind: str) -> Record:
    if key not in table:
        raise Refused(f"There is no {kind} {key}.")
    return table[key]


def _time_in(rules: str) -> datetime:
    found = _CLOCK.search(rules)
    if found is None or found[2] not in available_timezones():
        raise InvalidInput(f"{RULES_FILE} must say the time, as in 'current time is 2024-05-15 15:00:00 EST'")
    return datetime.fromisoformat(found[1]).replace(tzinfo=ZoneInfo(found[2]))
