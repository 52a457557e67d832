"""What an undo found at a write's record, and what it makes of that. A preview shows it, and binds it."""

from pydantic import BaseModel, ConfigDict

from blastwall.domain.values import JsonObject, pick, same_field


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True)

    found: JsonObject | None = None
    """The fields that are no longer as written, with their present values. None if it was not read."""
    gone: bool = False
    """The record has been deleted since."""
    restore: list[str] | None = None
    """The fields that go back, if not all do. With none, nothing is sent."""
    keep: list[str] = []
    """The fields whose later value a merge leaves."""
    over: list[str] = []
    """The ids of later writes that the whole undo would overwrite."""

    @property
    def is_already_right(self) -> bool:
        return self.restore == [] and not self.keep

    def restored(self, before: JsonObject | None) -> JsonObject | None:
        """The values that the undo puts back."""
        return before if before is None or self.restore is None else pick(before, self.restore)

    def overwritten(self, before: JsonObject | None) -> JsonObject:
        """The later values that the undo destroys. Undoing a create takes them all."""
        found, restored = self.found or {}, self.restored(before)
        if restored is None:
            return found if self.restore is None else {}
        return {name: found[name] for name in pick(found, restored) if not same_field(name, found, restored)}

    def is_within(self, shown: "Finding") -> bool:
        """Whether acting on this does what was shown, and overwrites nothing that was not."""
        found, known = self.found or {}, shown.found or {}
        return (
            (self.restore, self.gone) == (shown.restore, shown.gone)
            and (self.found is not None or shown.found is None)
            and all(same_field(name, found, known) for name in found)
            and set(self.over) <= set(shown.over)
        )
