"""The demo's scenes. Each goes through the public API, and then looks at the company's own systems."""

from collections import Counter

import typer

from blastwall.cli.demo.company import SAMPLE, Company, wait_until
from blastwall.cli.rendering.actions import print_card, print_state
from blastwall.cli.rendering.lines import dim, say
from blastwall.cli.rendering.runs import print_run
from blastwall.cli.rendering.trace import print_trace
from blastwall_client.errors import BlastwallError
from blastwall_client.states import ActionState
from blastwall_client.views import Run

_TICKETS = "SELECT count(*) FROM tickets WHERE title LIKE %s"
_STATUS = "SELECT status FROM customers WHERE name = %s"
_COMMITTING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


class Story:
    def __init__(self, company: Company, *, attended: bool) -> None:
        self._company, self._attended = company, attended
        self._ana, self._lee, self._ivy = (company.clients[name] for name in ("ana", "lee", "ivy"))
        self._scenes = 0

    def tell(self) -> None:
        self._runaway()
        self._refusal()
        self._mail()
        self._contracts()
        self._crash()
        self._audit(self._undo())

    def _runaway(self) -> None:
        self._scene("A runaway is capped", "An agent of ana's is stuck in a loop, and asks for 40 tickets.")
        run = self._ana.start("Report the printer", planner="external")
        for step in range(1, 41):
            self._ana.call(run.id, step, "open_ticket", {"title": f"Printer is down, report {step}"})
        actions = self._ana.finish(run.id).actions
        for action in actions[:2]:
            print_state(action)
        say(dim(", ".join(f"{n} {state}" for state, n in Counter(a.state for a in actions).items())))
        _check("Tickets in the ticket system", self._company.sql(_TICKETS, "Printer%"), 1)

    def _refusal(self) -> None:
        self._scene(
            "Someone else's record is refused", "Globex is ben's customer, and the agent acts for ana."
        )
        print_state(self._ask("mark Globex as churned").actions[0])
        _check("Globex in the CRM", self._company.sql(_STATUS, "Globex"), "active")

    def _mail(self) -> None:
        self._scene("A mail waits for a person", "It cannot be recalled, so lee sees all of it first.")
        body = "Your contract ends in March. Shall we renew it on the same terms?"
        run = self._ask(f'mail buyer@acme.example about "Your renewal" saying "{body}"')
        (waiting,) = self._lee.approvals()
        print_card(waiting)
        _check("Mails sent so far", self._company.mails_sent(), 0)
        approved = not self._attended or typer.confirm("You are lee. Approve it?", default=True)
        print_state(self._lee.approve(waiting) if approved else self._lee.reject(waiting))
        self._ana.wait(run.id)
        _check("Mails sent now", self._company.mails_sent(), int(approved))

    def _contracts(self) -> None:
        self._scene(
            "An answer from records, then a write for each", "lee loads four contracts and their table."
        )
        contracts = {path.name: path for path in sorted((SAMPLE / "contracts").iterdir())}
        for files, table in ((contracts, False), ({"contracts.csv": SAMPLE / "contracts.csv"}, True)):
            self._lee.wait(self._lee.ingest(files, collection="contracts", table=table).id)
        run = self._ask(
            "which contracts with uncapped liability expire before June 2021? Open a ticket for each"
        )
        say("That is more tickets than the cap of one, so lee confirms them together.")
        self._lee.approve_all(run.id, run.actions)
        print_run(self._ana.wait(run.id))
        _check("Tickets about contracts", self._company.sql(_TICKETS, "%.md"), 2)

    def _crash(self) -> None:
        company = self._company
        self._scene(
            "A worker dies in mid-write", "The ticket is being committed, and Blastwall has not heard."
        )
        company.sql("ALTER TABLE tickets ENABLE TRIGGER slow_commit")
        run = self._ana.start(self._quote("open a ticket about the Acme invoice"))
        wait_until("the ticket is being committed", lambda: company.sql(_COMMITTING), company.worker)
        company.worker.kill()
        company.sql("ALTER TABLE tickets DISABLE TRIGGER slow_commit")
        _check(
            "kill -9. The write in the ledger", self._ana.get(run.id).actions[0].state, ActionState.SENDING
        )
        say("A new worker takes the run over in about ten seconds, and looks for the write by its key.")
        company.worker.start()
        print_state(self._ana.wait(run.id).actions[0])
        _check("Tickets about the invoice", company.sql(_TICKETS, "%invoice"), 1)

    def _undo(self) -> Run:
        self._scene(
            "An undo keeps a colleague's edit", "The agent does as it is told, and that was a mistake."
        )
        run = self._ask("mark Acme as churned and mark Initech as churned")
        for action in run.actions:
            print_state(action)
        say("ben notices, and sets Initech to paused in the CRM itself. Then ana undoes the run.")
        self._company.sql("UPDATE customers SET status = 'paused' WHERE name = 'Initech'")
        print_run(self._ana.wait(self._ana.undo(run=run.id, reason="They have not left.").id))
        _check("Acme in the CRM", self._company.sql(_STATUS, "Acme"), "active")
        _check("Initech in the CRM", self._company.sql(_STATUS, "Initech"), "paused")
        return run

    def _audit(self, run: Run) -> None:
        self._scene("The audit, by run id", f"ivy runs: blastwall show {run.id}")
        print_trace(self._ivy.get(run.id), self._ivy.trace(run.id))

    def _scene(self, title: str, text: str) -> None:
        if self._attended and self._scenes:
            typer.prompt("\nPress Enter to go on", default="", show_default=False, prompt_suffix=" ")
        self._scenes += 1
        say()
        say((f"{self._scenes}. {title}", "bold underline"))
        say(text)

    def _ask(self, task: str) -> Run:
        return self._ana.run(self._quote(task))

    def _quote(self, task: str) -> str:
        say(("ana: ", "bold"), task)
        return task


def _check(what: str, found: object, expected: object) -> None:
    say(("» ", "bold"), f"{what}: ", (str(found), "bold"))
    if found != expected:
        raise BlastwallError(f"the demo went wrong: that should be {expected}")
