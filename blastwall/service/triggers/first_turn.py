"""A trigger's payload enters its run as the result of a read. It is data, and never the user's request."""

from blastwall.domain.planning import GIVEN, PAYLOAD_TOOL
from blastwall.domain.values import JsonObject
from blastwall.ledger import runs
from blastwall.ledger.book import Book
from blastwall.ledger.rows import RunRow, StepKind, StepRow, TurnRow


def give(book: Book, result: JsonObject) -> None:
    """For a new run. The turn is on top of its budget."""
    run = book.run
    plan = book.seal({"text": None, "memo": {GIVEN: True}, "calls": [{"step": 1, "tool": PAYLOAD_TOOL}]})
    book.add_turn(TurnRow(run_id=run.id, turn=1, plan=plan, origin={"model": "trigger"}))
    book.set(turns=1, terms=run.terms | {"turns": run.terms["turns"] + 1})
    book.record("planned", plan, turn=1, model="trigger", input_tokens=0, output_tokens=0)
    call, outcome = book.seal({"tool": PAYLOAD_TOOL, "args": {}}), book.seal({"result": result})
    read = StepRow(
        run_id=run.id,
        step=1,
        turn=1,
        kind=StepKind.READ,
        tool=PAYLOAD_TOOL,
        call=call,
        done=True,
        outcome=outcome,
        size=book.tx.size_of(outcome),
    )
    book.add_steps(read)
    book.record("read", call, outcome, step=1, tool=PAYLOAD_TOOL)


def hand_on(old: RunRow, book: Book) -> None:
    """A run that continues a triggered one needs the same payload."""
    if "trigger" in old.terms and (read := runs.step(book.tx, old.id, 1)):
        book.set(terms=book.run.terms | {key: old.terms[key] for key in ("trigger", "hand_off_to")})
        give(book, book.tx.open(read.outcome).get("result", {}))
