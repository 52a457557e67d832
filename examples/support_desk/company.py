"""The company's tools. Its ticketing, CRM, payments and outgoing mail are one SQLite file of sample data."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from blastwall import Context, Preview, Refused, Toolkit, Write

company = Toolkit()
HERE = Path(__file__).parent
UNDOABLE = {"tier": 2, "owner": "role:leads", "cap": 2, "rate": "100/hour", "mergeable": True}
# The key is the table's own, so a write that is sent twice is booked once.
FINAL = {"tier": 3, "owner": "role:leads", "cap": 2, "honours_key": True}


def execute(statement: str, *values: object) -> list[dict]:
    with closing(sqlite3.connect(HERE / "company.db")) as db, db:
        db.executescript((HERE / "company.sql").read_text())
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


def one(what: str, statement: str, number: int) -> dict:
    if not (rows := execute(statement, number)):
        raise Refused(f"There is no {what} {number}.")
    return rows[0]


@company.read(phrasings=["show ticket {ticket}"])
def get_ticket(ctx: Context, ticket: int) -> dict:
    """Use to read a ticket, and to learn which order it is about."""
    return one("ticket", "SELECT id, order_id, text, status FROM tickets WHERE id = ?", ticket)


@company.read(phrasings=["show order {order}"])
def get_order(ctx: Context, order: int) -> dict:
    """Use to see whose order it is, what was paid, and how much of that is left to refund."""
    row = one("order", "SELECT * FROM orders WHERE id = ?", order)
    refunded = sum(each["cents"] for each in execute("SELECT cents FROM refunds WHERE order_id = ?", order))
    paid, left = Decimal(row["cents"]) / 100, Decimal(row["cents"] - refunded) / 100
    return {"id": order, "customer": row["customer"], "paid": paid, "refundable": left}


@company.read(phrasings=["show customer {customer}"])
def get_customer(ctx: Context, customer: int) -> dict:
    """Use to see a customer's name, address and status in the CRM."""
    return one("customer", "SELECT * FROM customers WHERE id = ?", customer)


@company.write(on_misfire="Undo puts the old status back.", **UNDOABLE)
class FlagCustomer(Write):
    """Use to set a customer's status in the CRM. One who complains is at risk."""

    customer: int
    status: Literal["active", "at_risk"]

    def preview(self, ctx: Context) -> Preview:
        return Preview(
            target=f"customer/{self.customer}", before=self.current(ctx, {}), after={"status": self.status}
        )

    def apply(self, ctx: Context) -> None:
        execute("UPDATE customers SET status = ? WHERE id = ?", self.status, self.customer)

    def current(self, ctx: Context, receipt: dict) -> dict:
        return {"status": get_customer(ctx, self.customer)["status"]}

    def undo(self, ctx: Context, receipt: dict) -> None:
        execute("UPDATE customers SET status = ? WHERE id = ?", ctx.before["status"], self.customer)


@company.write(on_misfire="Undo opens the ticket again.", **UNDOABLE)
class CloseTicket(Write):
    """Use to close a ticket, once the customer has their refund and has been told."""

    ticket: int

    def preview(self, ctx: Context) -> Preview:
        return Preview(
            target=f"ticket/{self.ticket}", before=self.current(ctx, {}), after={"status": "closed"}
        )

    def apply(self, ctx: Context) -> None:
        execute("UPDATE tickets SET status = 'closed' WHERE id = ?", self.ticket)

    def current(self, ctx: Context, receipt: dict) -> dict:
        return {"status": get_ticket(ctx, self.ticket)["status"]}

    def undo(self, ctx: Context, receipt: dict) -> None:
        execute("UPDATE tickets SET status = ? WHERE id = ?", ctx.before["status"], self.ticket)


@company.write(on_misfire="Ask the customer to return the money.", amount="amount", **FINAL)
class Refund(Write):
    """Use to pay money back on an order."""

    order: int
    amount: Annotated[Decimal, Field(gt=0, decimal_places=2)]

    def preview(self, ctx: Context) -> Preview:
        if self.amount > (left := get_order(ctx, self.order)["refundable"]):
            raise Refused(f"Only {left} of order {self.order} is left to refund.")
        return Preview(target=f"order/{self.order}")

    def apply(self, ctx: Context) -> dict:
        execute("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", ctx.key, self.order, int(self.amount * 100))
        return {"refunded": self.amount}


@company.write(on_misfire="Send a correction.", **FINAL)
class MailCustomer(Write):
    """Use to mail a customer, at the address that the CRM has."""

    to: str
    subject: str
    body: str

    def preview(self, ctx: Context) -> Preview:
        if not (known := execute("SELECT id FROM customers WHERE email = ?", self.to)):
            raise Refused(f"{self.to} is no customer's address.")
        return Preview(target=f"customer/{known[0]['id']}")

    def apply(self, ctx: Context) -> None:
        execute("INSERT OR IGNORE INTO mails VALUES (?, ?, ?, ?)", ctx.key, self.to, self.subject, self.body)
