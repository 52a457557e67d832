"""Verifying records against their checkpoints, and against what is held elsewhere. It needs no database."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from blastwall.domain.audit import Checkpoint, Flaw, FlawCode, Verification, Verify
from blastwall.domain.values import fingerprint
from blastwall.ledger.audit import merkle
from blastwall.ledger.audit.chain_check import ChainCheck, name_of
from blastwall.ledger.audit.records import LONGEST_COMMIT, End, Entry, Head, Header, Record, Seal, Tally
from blastwall.ledger.audit.signing import is_signed
from blastwall_client.errors import InvalidInput

_MOST_FLAWS = 1_000


def verify(records: Iterable[Record | Flaw], held: Verify, *, live: bool = False) -> Verification:
    """`live`: the records come straight from the ledger, with its own keys, and nobody has signed them."""
    for checkpoint in held.checkpoints:
        if not _is_genuine(checkpoint):
            raise InvalidInput(f"the held checkpoint {checkpoint.number} does not match its own signature")
    records = iter(records)
    header = next(records, None)
    if not isinstance(header, Header):
        raise InvalidInput("this is no export of Blastwall, or its first line has been changed or removed")
    verifier = _Verifier(header, held, live=live)
    for record in records:
        verifier.add(record)
    return verifier.finish()


class _Verifier:
    def __init__(self, header: Header, held: Verify, *, live: bool) -> None:
        self._header, self._live = header, live
        self._held = {checkpoint.digest: checkpoint for checkpoint in held.checkpoints}
        self._held_by_number = {checkpoint.number: checkpoint for checkpoint in held.checkpoints}
        self._pinned = set(held.keys) or {checkpoint.key for checkpoint in held.checkpoints}
        self._keys = self._pinned or set(header.keys)
        self._strange_keys: set[str] = set()
        self._checkpoints: dict[int, Checkpoint] = {}
        self._positions: dict[int, set[int]] = defaultdict(set)
        """By checkpoint, its seals that have come."""
        self._chains: dict[str, ChainCheck] = {}
        self._flaws: list[Flaw] = []
        self._tally = Tally()
        self._tally.add(header)
        self._end: End | None = None

    def add(self, record: Record | Flaw) -> None:
        match record:
            case Flaw():
                self._flaws.append(record)
                return
            case End() if self._end is None:
                self._end = record
                return
            case Checkpoint():
                self._add_checkpoint(record)
            case Head():
                self._chain(record.chain).head = record
            case Seal():
                self._add_seal(record)
            case Entry():
                self._chain(record.chain).add_event(record)
        if not self._live:
            self._tally.add(record)

    def finish(self) -> Verification:
        header, checks = self._header, self._chains.values()
        if header.run:
            self._chain(header.run).is_due = True
        for number in self._held_by_number:
            if header.first <= number <= header.last:
                self._fill_in(number)
        flaws = [flaw for check in checks if (flaw := check.finish())]
        named = {flaw.chain for flaw in flaws}
        for flaw in (*self._gaps(), *self._disagreements()):
            if flaw.chain is None or flaw.chain not in named:
                flaws.append(flaw)
                named.add(flaw.chain)
        if not self._live:
            self._check_end(is_explained=bool(flaws or self._flaws))
        flaws += self._flaws
        matched = [c.number for c in self._checkpoints.values() if self._held and c.digest in self._held]
        return Verification(
            ok=not flaws,
            flaws=flaws[:_MOST_FLAWS],
            flaw_count=len(flaws),
            covers=_scope_of(header),
            chains=sum(bool(check.events) for check in checks),
            events=sum(check.events for check in checks),
            erased=sum(check.erased for check in checks),
            checkpoints=len(self._checkpoints),
            matched=len(matched),
            key=header.keys[0],
            unproven=list(self._unproven(max(matched, default=0))),
        )

    def _chain(self, chain: str) -> ChainCheck:
        if chain not in self._chains:
            self._chains[chain] = ChainCheck(chain)
        return self._chains[chain]

    def _add_checkpoint(self, checkpoint: Checkpoint) -> None:
        number = checkpoint.number
        if not _is_genuine(checkpoint) or checkpoint.installation != self._header.installation:
            self._flag("signature", f"Checkpoint {number} is not as it was signed for this installation.")
        elif self._checkpoints.setdefault(number, checkpoint) != checkpoint:
            self._flag("checkpoint", f"There are two checkpoints with the number {number}.")
        else:
            self._check_key(checkpoint.key, f"Checkpoint {number}")

    def _fill_in(self, number: int) -> None:
        """A held checkpoint stands in for one that has gone, so that what went with it can be named."""
        if number not in self._checkpoints and number in self._held_by_number:
            self._checkpoints[number] = self._held_by_number[number]
            self._flaws.append(_missing(number, number))

    def _add_seal(self, seal: Seal) -> None:
        self._fill_in(seal.checkpoint)
        checkpoint, check = self._checkpoints.get(seal.checkpoint), self._chain(seal.chain)
        if checkpoint is None:
            check.fail("checkpoint", seal.first_seq, f"lacks its checkpoint, number {seal.checkpoint}")
            return
        if not merkle.includes(checkpoint.root, checkpoint.size, seal.position, seal.leaf, seal.proof):
            check.fail("edited", seal.first_seq, f"is under a seal that checkpoint {seal.checkpoint} has not")
            return
        self._positions[seal.checkpoint].add(seal.position)
        check.is_due |= self._header.spans(seal.began, seal.ended)
        check.add_seal(seal)
        if checkpoint.since and checkpoint.since - seal.began > LONGEST_COMMIT:
            late = f"is dated before checkpoint {seal.checkpoint - 1}, and was not there then"
            check.fail("backdated", seal.first_seq, late)

    def _gaps(self) -> Iterator[Flaw]:
        """Of the checkpoints that must be here with all their seals."""
        header = self._header
        rosters = {checkpoint.digest: checkpoint.chains for checkpoint in self._held.values()}
        expected = header.first
        for number in sorted(n for n in self._checkpoints if header.first <= n <= header.last):
            checkpoint, before = self._checkpoints[number], self._checkpoints.get(number - 1)
            if number > expected:
                yield _missing(expected, number - 1)
            elif before and before.digest != checkpoint.previous:
                yield Flaw(code="checkpoint", message=f"Checkpoint {number} does not follow the one before.")
            expected = number + 1
            seen = self._positions[number]
            if len(seen) == checkpoint.size:
                continue
            if roster := checkpoint.chains or rosters.get(checkpoint.digest):
                yield from (self._lacks(chain, number) for at, chain in enumerate(roster) if at not in seen)
            else:
                message = f"Checkpoint {number} sealed {checkpoint.size} chains, and {len(seen)} are here."
                yield Flaw(code="removed", message=message)
        if expected <= header.last:
            yield _missing(expected, header.last)

    def _disagreements(self) -> Iterator[Flaw]:
        header = self._header
        for digest, held in self._held.items():
            number, here = held.number, self._checkpoints.get(held.number)
            if held.installation != header.installation:
                message = f"The held checkpoint {number} is of another installation."
                yield Flaw(code="checkpoint", message=message)
            elif here and here.digest != digest:
                message = f"Checkpoint {number} is not the one that is held: the record was written anew."
                yield Flaw(code="checkpoint", message=message)
            elif number > header.latest and held.at <= header.at:
                message = f"The ledger is cut off: it ends at checkpoint {header.latest}; {number} is held."
                yield Flaw(code="cut_off", message=message)
            elif not here and header.run and header.run in (held.chains or ()) and held.at <= header.at:
                yield self._lacks(header.run, number)

    def _lacks(self, chain: str, number: int) -> Flaw:
        name = name_of(chain)
        if chain in self._chains and self._chains[chain].events:
            message = f"Checkpoint {number} sealed events of {name}, and that seal is gone."
            return Flaw(code="cut_off", message=message, chain=chain)
        message = f"The whole of {name} has been removed: checkpoint {number} sealed it."
        return Flaw(code="removed", message=message, chain=chain)

    def _check_end(self, *, is_explained: bool) -> None:
        end = self._end
        if end is None:
            self._flag("cut_off", "The file is cut off: its last line, the signature, is missing.")
        elif not is_signed(end.statement, end.key, end.signature):
            self._flag("signature", "The file's last line does not match its signature.")
        elif end.digest == self._tally.digest:
            self._check_key(end.key, "The file")
        elif not is_explained:
            self._flag("file", "The file has been changed since it was signed.")

    def _check_key(self, key: str, what: str) -> None:
        if key not in self._keys and key not in self._strange_keys:
            self._strange_keys.add(key)
            self._flag("signature", f"{what} is signed with a key that is not trusted: {key}")

    def _flag(self, code: FlawCode, message: str) -> None:
        self._flaws.append(Flaw(code=code, message=message))

    def _unproven(self, matched_to: int) -> Iterator[str]:
        checks = self._chains.values()
        if not (self._pinned or self._live):
            yield "The key is the file's own, so anybody could have made it all. Give the key that you hold."
        if not matched_to:
            yield (
                "No checkpoint from elsewhere was matched. The newest checkpoints could be gone with their "
                "events, and whoever has the signing key could have written everything anew."
            )
        elif matched_to < max(self._checkpoints):
            yield f"What follows checkpoint {matched_to}, the newest held, rests on the signing key alone."
        if unsealed := sum(check.unsealed for check in checks):
            yield f"Events in no checkpoint yet, which are checked only by their own hashes: {unsealed:,}."
        if withheld := sum(bool(check.head and check.head.withheld) for check in checks):
            yield f"Runs left out because the exporter may not see them: {withheld:,}."
        if self._header.run:
            yield "An export of one run cannot show that no seal of it was taken out of the ledger before."


def _is_genuine(checkpoint: Checkpoint) -> bool:
    lists_its_own = checkpoint.chains is None or fingerprint(checkpoint.chains) == checkpoint.roster
    return lists_its_own and is_signed(checkpoint.statement, checkpoint.key, checkpoint.signature)


def _missing(first: int, last: int) -> Flaw:
    which = f"Checkpoint {first} is" if first == last else f"Checkpoints {first} to {last} are"
    return Flaw(code="checkpoint", message=f"{which} missing.")


def _scope_of(header: Header) -> str:
    since = f" from {header.since:%Y-%m-%d %H:%M:%S}" if header.since else ""
    return f"{header.run or 'everything'}{since} until {header.until or header.at:%Y-%m-%d %H:%M:%S} UTC"
