"""Reading the ledger as records, in many short transactions, while runs go on."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sqlalchemy import bindparam, func, select, union

from blastwall.domain.audit import Checkpoint, Export
from blastwall.ledger import controls, runs, search, tables
from blastwall.ledger.audit import sealing
from blastwall.ledger.audit.records import LONGEST_COMMIT, Entry, Head, Header, Piece, Record, Seal
from blastwall.ledger.audit.signing import Signer
from blastwall.ledger.audit.tables import checkpoints, seals
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction

Sees = Callable[[Transaction, RunRow], bool]

_AT_ONCE = 500
_PAGE_BYTES = 32_000_000
_SEALS = (
    select(seals)
    .where(seals.c.chain == bindparam("chain"), seals.c.checkpoint <= bindparam("latest"))
    .order_by(seals.c.checkpoint, seals.c.position)
)


def begin(chosen: Export, signer: Signer, former_keys: Sequence[str], tx: Transaction) -> Header:
    """Seal what is left, and fix which checkpoints the export answers for."""
    sealing.seal(tx, signer)
    number, latest = checkpoints.c.number, newest.number if (newest := sealing.latest(tx)) else 0
    first, last = 1, 0 if chosen.run else latest
    # Each bound is a checkpoint beyond the span, so that a date changed to narrow it breaks a signature.
    if chosen.since:
        first = tx.connection.scalar(select(func.max(number)).where(checkpoints.c.at < chosen.since)) or 1
    if chosen.until:
        beyond = checkpoints.c.since - LONGEST_COMMIT > chosen.until
        last = tx.connection.scalar(select(func.min(number)).where(beyond)) or latest
    return Header(
        **chosen.model_dump(exclude={"format"}),
        installation=controls.read(tx).id,
        at=tx.now,
        first=first,
        last=last,
        latest=latest,
        keys=[signer.key, *former_keys],
    )


def records(ledger: Ledger, header: Header, sees: Sees | None = None) -> Iterator[Record]:
    """Each chain comes whole, after the checkpoints and seals that hold it. It blocks."""
    transact = ledger.transact_blocking
    yield header
    for start in range(header.first, header.last + 1, _AT_ONCE):
        numbers = range(start, min(start + _AT_ONCE, header.last + 1))
        yield from transact(partial(sealing.numbered, numbers=numbers))
    others: set[int] = set()
    for chain in [header.run] if header.run else _chains(ledger, header):
        opening, page = transact(partial(_open, header, chain, others, sees))
        others.update(record.number for record in opening if isinstance(record, Checkpoint))
        yield from opening
        # Until a page is empty: an erasure that comes in between is then followed by its event.
        while page:
            yield from page
            page = transact(partial(_page, chain, page[-1].seq))


def _chains(ledger: Ledger, header: Header) -> Iterator[str]:
    cursor = None
    while chains := ledger.transact_blocking(partial(_chains_after, header, cursor)):
        yield from chains
        cursor = chains[-1]


def _chains_after(header: Header, cursor: str | None, tx: Transaction) -> Sequence[str]:
    sources = [(seals.c.chain, [seals.c.checkpoint.between(header.first, header.last)])]
    if not (header.since or header.until):  # Also those that have escaped sealing.
        sources += [(tables.events.c.chain, []), (tables.runs.c.id, [])]
    pages = (
        select(column.label("chain"))
        .where(*conditions, *([] if cursor is None else [column > cursor]))
        .distinct()
        .order_by("chain")
        .limit(_AT_ONCE)
        for column, conditions in sources
    )
    found = union(*pages).subquery()
    return tx.connection.scalars(select(found.c.chain).order_by(found.c.chain).limit(_AT_ONCE)).all()


def _open(
    header: Header, chain: str, written: set[int], sees: Sees | None, tx: Transaction
) -> tuple[list[Record], list[Entry]]:
    """All that comes before a chain's events, and the first of those."""
    own = tx.rows(Seal, _SEALS, chain=chain, latest=header.latest)
    counted = [seal for seal in own if header.first <= seal.checkpoint <= header.last]
    if own and not any(header.spans(seal.began, seal.ended) for seal in own):
        return [*counted], []  # They show that it lies outside the span.
    run = runs.run(tx, chain)
    length = run.event_seq if run else controls.read(tx).event_seq if chain == SYSTEM_CHAIN else None
    if run and sees and not sees(tx, run):
        return [Head(chain=chain, length=None, withheld=True), *counted], []
    needed = {seal.checkpoint for seal in own} - {seal.checkpoint for seal in counted} - written
    others = [found.model_copy(update={"chains": None}) for found in sealing.numbered(tx, sorted(needed))]
    return [*others, Head(chain=chain, length=length), *own], _page(chain, 0, tx)


def _page(chain: str, after_seq: int, tx: Transaction) -> list[Entry]:
    rows = search.events_of(tx, chain, after_seq, _AT_ONCE, _PAGE_BYTES)
    bodies = tx.bodies_of(content for row in rows for content in row.contents) if rows else {}
    return [
        Entry(**vars(row) | {"contents": [Piece.of(each, bodies.get(each)) for each in row.contents]})
        for row in rows
    ]
