"""Which writes the `--digest` options of a command stand for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from blastwall_client.errors import InvalidInput, Stale
from blastwall_client.states import ActionState

if TYPE_CHECKING:
    from blastwall_client.views import Action


def chosen_by_digest(
    found: list["Action"], digests: list[str], which: list[str], spare: Sequence["Action"] = ()
) -> list["Action"]:
    """In their order, one write for each digest, or with none all that wait. `spare` ones need no digest."""
    named = {*which, *(action.id for action in spare)}
    if not digests:
        if late := [each for each in found if each.id in named and each.state is not ActionState.AWAITING]:
            raise Stale(f"{late[0].id} is {late[0].state}, and waits for nobody")
        if not (waiting := [action for action in found if action.state is ActionState.AWAITING]):
            raise Stale(f"no write {'of ' + ', '.join(which) if which else 'like that'} waits for a person")
        return waiting
    # A decided write is a candidate too, since the command may be a repeat.
    left = sorted(
        found, key=lambda each: (each in spare, each.id not in named, each.state is not ActionState.AWAITING)
    )
    chosen, unknown = {action.id: action for action in spare}, []
    for digest in digests:
        if action := next((each for each in left if each.digest == digest), None):
            left.remove(action)
            chosen[action.id] = action
        else:
            unknown.append(digest)
    if twins := [
        each
        for each in left
        if each.digest in digests and each.state is ActionState.AWAITING and each not in spare
    ]:
        raise InvalidInput(
            f"--digest: nothing was decided, as {twins[0].id} has the same digest as another write. Name the "
            "actions, or give the digest once for each"
        )
    # The server refuses a digest that is out of date, and says what has changed.
    likely = [
        each for each in left if each.id in named or (each.edited and each.state is ActionState.AWAITING)
    ]
    if len(unknown) > len(likely):
        raise Stale(
            f"nothing was decided: no write that waits there has the digest {unknown[-1]}. It has changed "
            "since you saw it; look at it again",
            code="stale_digest",
        )
    chosen |= {
        each.id: each.model_copy(update={"digest": old}) for each, old in zip(likely, unknown, strict=False)
    }
    if missing := [each.id for each in found if each.id in named and each.id not in chosen]:
        raise InvalidInput(f"--digest: nothing was decided, as none is given for {missing[0]}")
    return [chosen[action.id] for action in found if action.id in chosen]
