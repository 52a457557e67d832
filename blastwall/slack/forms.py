"""The dialogs: editing a payload, and the preview of an undo."""

from collections.abc import Mapping

from blastwall.domain.values import Json, JsonObject, parse_json
from blastwall.domain.visible import reveal
from blastwall.slack import blocks
from blastwall.slack.blocks import Block, one_line
from blastwall_client.errors import InvalidInput
from blastwall_client.states import UndoOutcome
from blastwall_client.views import Action, Run

NOTE = "note"
"""The last input of the edit form, where a refusal is shown."""

_INPUT_CHARS = 3_000
_MOST_INPUTS = 90  # A dialog holds 100 blocks.


def edit_form(action: Action, reference: str) -> JsonObject:
    inputs = _inputs(action.args)
    body = [blocks.small(f"{action.tool}, for {action.user}. The result still needs approving.")]
    for block_id, name in inputs.items():
        hint = (
            None if isinstance(action.args[name], str) else 'As JSON, such as 12, true, "text" or ["a", "b"].'
        )
        body.append(_input(block_id, name, _as_text(action.args[name]), hint))
    if fixed := [name for name in action.args if name not in inputs.values()]:
        body.append(
            blocks.small(one_line(f"Only the web app can edit these, so they stay: {', '.join(fixed)}"))
        )
    return _dialog("Edit", [*body, _input(NOTE, "Why you edited it", "", None)], "edit", reference)


def edited_args(args: JsonObject, entered: Mapping[str, str]) -> JsonObject:
    """`entered` is by block id. A field that was not touched keeps its value, even if Slack trimmed it."""
    result = dict(args)
    for block_id, name in _inputs(args).items():
        text = entered.get(block_id)
        if text is not None and text.strip() != _as_text(args[name]).strip():
            result[name] = text if isinstance(args[name], str) else _from_json(name, text)
    return result


def undo_message(text: str) -> JsonObject:
    return _dialog("Undo", [blocks.section(text)])


def undo_form(preview: Run, reference: str) -> JsonObject:
    if preview.status.is_open or not preview.undo:
        return undo_message(preview.answer or "No worker has checked this yet. Try again later.")
    item = preview.undo[0]
    what = one_line(f"{item.tool} on {item.target}")
    if item.outcome is not UndoOutcome.WOULD_UNDO:
        return undo_message(f"{what} cannot be undone here.\n{item.reason.message if item.reason else ''}")
    restores = ["It restores:", *blocks.fields(item.restores)] if item.restores else []
    body = [blocks.section("\n".join([f"This takes back {what}.", *restores]))]
    body += [blocks.section(warning.message) for warning in preview.warnings]
    return _dialog("Undo", body, "undo", reference)


def _inputs(args: JsonObject) -> dict[str, str]:
    """The fields that an input can hold unharmed, by block id."""
    texts = {name: _as_text(value) for name, value in args.items()}
    names = [n for n, text in texts.items() if blocks.size(text) <= _INPUT_CHARS and reveal(text) == text]
    return {f"field-{number}": name for number, name in enumerate(names[:_MOST_INPUTS])}


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else blocks.literal(value)


def _from_json(name: str, text: str) -> Json:
    if not text.strip():
        raise InvalidInput(f"{name}: is empty; write null for no value")
    return parse_json(text, name)


def _input(block_id: str, label: str, text: str, hint: str | None) -> Block:
    element = {"type": "plain_text_input", "action_id": "value", "multiline": "\n" in text or len(text) > 60}
    return {
        "type": "input",
        "block_id": block_id,
        "optional": True,
        "label": blocks.plain(one_line(label), 200),
        "element": element | ({"initial_value": text} if text else {}),
    } | ({"hint": blocks.plain(hint, 200)} if hint else {})


def _dialog(title: str, body: list[Block], verb: str | None = None, reference: str = "") -> JsonObject:
    view = {
        "type": "modal",
        "title": blocks.plain(title, 24),
        "close": blocks.plain("Close", 24),
        "blocks": body,
    }
    if verb is None:
        return view
    return view | {"callback_id": verb, "private_metadata": reference, "submit": blocks.plain(title, 24)}
