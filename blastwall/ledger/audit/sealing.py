"""Making checkpoints. It reads only the queue of unsealed events, and takes no lock that a run does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from sqlalchemy import func, select, tuple_

from blastwall.domain.audit import Checkpoint
from blastwall.domain.values import fingerprint
from blastwall.ledger import controls
from blastwall.ledger.audit import merkle
from blastwall.ledger.audit.records import Seal
from blastwall.ledger.audit.signing import Signer
from blastwall.ledger.audit.tables import checkpoints, seals, unsealed
from blastwall.ledger.transaction import Transaction

EVENTS_PER_CHECKPOINT = 10_000
"""More would hold a transaction open for long, and make a checkpoint too large to post."""
_LOCK = select(func.pg_advisory_xact_lock(0xB1A59))
KEY_PURPOSE = "audit checkpoints"
_CHECKPOINTS = select(*(column for column in checkpoints.c if column.name != "sent"))
_number = checkpoints.c.number


@dataclass(frozen=True, order=True)
class _Waiting:
    chain: str
    seq: int
    at: datetime
    hash: str


def seal(tx: Transaction, signer: Signer) -> Checkpoint | None:
    """None if every event is sealed. No other checkpoint is made until the transaction ends."""
    tx.connection.execute(_LOCK)
    key = unsealed.c["chain", "seq"]
    taken = tuple_(*key).in_(select(*key).order_by(*key).limit(EVENTS_PER_CHECKPOINT))
    waiting = sorted(tx.rows(_Waiting, unsealed.delete().where(taken).returning(unsealed)))
    if not waiting:
        return None
    last = latest(tx)
    number = last.number + 1 if last else 1
    leaves = [
        Seal(
            chain=events[0].chain,
            first_seq=events[0].seq,
            hashes=[event.hash for event in events],
            began=min(event.at for event in events),
            ended=max(event.at for event in events),
            checkpoint=number,
            position=position,
            proof=[],
        )
        for position, events in enumerate(_stretches(waiting))
    ]
    root, proofs = merkle.build([leaf.leaf for leaf in leaves])
    chains = [leaf.chain for leaf in leaves]
    draft = Checkpoint(
        installation=controls.read(tx).id,
        number=number,
        at=tx.now,
        since=(last.at if last.complete else last.since) if last else None,
        complete=len(waiting) < EVENTS_PER_CHECKPOINT,
        previous=last.digest if last else "",
        size=len(leaves),
        root=root,
        roster=fingerprint(chains),
        key=signer.key,
        signature="",
        chains=chains,
    )
    checkpoint = draft.model_copy(update={"signature": signer.sign(draft.statement)})
    tx.insert(checkpoints, [checkpoint])
    tx.insert(seals, [leaf.model_copy(update={"proof": p}) for leaf, p in zip(leaves, proofs, strict=True)])
    return checkpoint


def latest(tx: Transaction) -> Checkpoint | None:
    return tx.row(Checkpoint, _CHECKPOINTS.order_by(_number.desc()).limit(1))


def last_under_another_key(tx: Transaction, key: str) -> tuple[int, datetime | None] | None:
    """That checkpoint's number, and the time of the next one if there is any."""
    number = tx.connection.scalar(select(func.max(_number)).where(checkpoints.c.key != key))
    if number is None:
        return None
    return number, next((checkpoint.at for checkpoint in after(tx, number, 1)), None)


def after(tx: Transaction, number: int, limit: int) -> list[Checkpoint]:
    return tx.rows(Checkpoint, _CHECKPOINTS.where(_number > number).order_by(_number).limit(limit))


def numbered(tx: Transaction, numbers: Sequence[int]) -> list[Checkpoint]:
    return tx.rows(Checkpoint, _CHECKPOINTS.where(_number.in_(numbers)).order_by(_number)) if numbers else []


def unsent(tx: Transaction, limit: int) -> list[Checkpoint]:
    return tx.rows(Checkpoint, _CHECKPOINTS.where(~checkpoints.c.sent).order_by(_number).limit(limit))


def mark_sent(tx: Transaction, numbers: Sequence[int]) -> None:
    tx.connection.execute(checkpoints.update().where(_number.in_(numbers)).values(sent=True))


def _stretches(waiting: Sequence[_Waiting]) -> Iterator[list[_Waiting]]:
    """Of one chain, with no gap. A chain's events commit in order, so only tampering splits one."""
    for _, stretch in groupby(enumerate(waiting), lambda pair: (pair[1].chain, pair[1].seq - pair[0])):
        yield [event for _, event in stretch]
