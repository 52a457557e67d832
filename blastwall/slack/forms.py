"""The dialogs: editing a payload, reading a long request, and the preview of an undo."""

import html
import json
from collections.abc import Mapping, Sequence

from blastwall.domain.validation import BadFields
from blastwall.domain.values import Json, JsonObject, fingerprint, parse_json
from blastwall.domain.visible import reveal
from blastwall.slack import blocks, wording
from blastwall.slack.blocks import Block, one_line
from blastwall_client.errors import InvalidInput
from blastwall_client.states import RunStatus, UndoOutcome
from blastwall_client.views import Action, Run

NOTE = "note"
"""The block id of the input for a person's reason."""

_BANNERS = ("banner-top", "banner-end")
_INPUT_CHARS = 3_000
_MOST_BLOCKS = 90  # A dialog holds 100.
_MOST_BYTES = 120_000  # About half of the 250 kB that Slack takes.
_ON_ONE_SCREEN = 6
_KEPT = ("type", "title", "close", "submit", "callback_id", "private_metadata")


def message(title: str, text: str, url: str | None = None) -> JsonObject:
    page = [blocks.buttons(blocks.button("Open", "open", url=url))] if url else []
    return _dialog(title, [blocks.section(text), *page])


def with_typed(form: JsonObject, entered: Mapping[str, str], banner: str) -> JsonObject:
    """The form again, with what was typed into it and something to say."""
    body = [
        block | {"element": _holding(block["element"], entered[block["block_id"]])}
        if block.get("block_id") in entered
        else block
        for block in form["blocks"]
        if block.get("block_id") not in _BANNERS
    ]
    top, end = (blocks.section(banner) | {"block_id": name} for name in _BANNERS)
    body = [top, *body, *[end] * (len(body) > _ON_ONE_SCREEN)]
    return {name: form[name] for name in _KEPT if form.get(name)} | {"blocks": body}


def typed_in(form: JsonObject, entered: Mapping[str, str]) -> list[str]:
    """As lines of text, for somebody who has closed the form."""
    inputs = (block for block in form["blocks"] if entered.get(block.get("block_id", "")))
    return [f"{html.unescape(block['label']['text'])}:\n{entered[block['block_id']]}" for block in inputs]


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
    return _dialog("Edit", [*body, _input(NOTE, "Why you edited it")], "edit", reference, "Save")


def edited_args(args: JsonObject, entered: Mapping[str, str]) -> JsonObject:
    """`entered` is by block id."""
    result, errors = dict(args), {}
    for name, text in _changes(args, entered).items():
        try:
            result[name] = text if isinstance(args[name], str) else parse_json(text, name)
        except InvalidInput as error:
            cause = error.message.removeprefix(f"{name}: ")
            errors[name] = cause if text.strip() else "this is empty; write null for no value"
    if errors:
        raise BadFields("; ".join(f"{name}: {cause}" for name, cause in errors.items()), errors)
    return result


def errors_by_input(args: JsonObject, fields: Mapping[str, str]) -> dict[str, str]:
    """Nothing, unless each of the fields has an input. That of a nested field is its outermost one's."""
    block_ids, found = {name: block_id for block_id, name in _inputs(args).items()}, dict[str, str]()
    for path, cause in fields.items():
        name, _, inner = (path, "", "") if path in block_ids else path.partition(".")
        if name not in block_ids:
            return {}
        said = f"{inner}: {cause}" if inner else cause[:1].upper() + cause[1:]
        found[block_ids[name]] = f"{found.get(block_ids[name], '')} {said.rstrip('.')}.".strip()
    return {block_id: one_line(reveal(text), 300) for block_id, text in found.items()}


def carried_over(old: JsonObject, new: JsonObject, entered: Mapping[str, str]) -> dict[str, str]:
    """What was typed into the form for the old payload, by the block ids of the form for the new one."""
    changes = _changes(old, entered)
    moved = {block_id: changes[name] for block_id, name in _inputs(new).items() if name in changes}
    return moved | {NOTE: entered.get(NOTE, "")}


def reading_form(waiting: Sequence[Action], reference: str, url: str) -> JsonObject:
    lines = [*wording.holdups_of(waiting), *wording.reasons_of(waiting), *wording.warnings_of(waiting)]
    body = _whole("\n\n".join(["\n".join(lines), *map(wording.payload_of, waiting)]).lstrip())
    if body is None:
        return message("Request", "Slack cannot show this whole. Open it to read and approve it.", url)
    if any(action.held_up for action in waiting) or all(action.why_not_asked for action in waiting):
        return _dialog("Request", body)
    label = f"Approve all {len(waiting)}" if len(waiting) > 1 else "Approve"
    return _dialog("Request", body, "approve", reference, label)


def undo_form(preview: Run, reference: str, url: str) -> JsonObject:
    if preview.status is not RunStatus.COMPLETED or not preview.undo:
        unready = "No worker has finished checking this yet. Open the preview to follow it."
        return message("Undo", preview.answer or unready, url)
    if (body := _whole("\n\n".join(map(wording.undo_of, preview.undo)))) is None:
        return message("Undo", "Slack cannot show this preview whole. Open it to read and confirm it.", url)
    if not any(item.outcome is UndoOutcome.WOULD_UNDO for item in preview.undo):
        page = blocks.buttons(blocks.button("Open", "open", url=url))
        return _dialog("Undo", [blocks.section("This cannot be undone here."), *body, page])
    if warnings := " ".join(warning.message for warning in preview.warnings):
        body.append(blocks.section(warnings))
    is_merge = preview.undo_info is not None and preview.undo_info.merge
    label = "Undo, keep later edits" if is_merge else "Undo"
    return _dialog("Undo", [*body, _input(NOTE, "Why you undo it")], "undo", reference, label)


def _whole(text: str) -> list[Block] | None:
    """None if a dialog cannot hold it."""
    body = blocks.whole(text) if len(text) <= _MOST_BYTES else None
    fits = (
        body
        and len(body) <= _MOST_BLOCKS
        and len(json.dumps(body, ensure_ascii=False).encode()) <= _MOST_BYTES
    )
    return body if fits else None


def _inputs(args: JsonObject) -> dict[str, str]:
    """The fields that an input can hold unharmed, by block id.

    The ids differ with the payload, as Slack keeps an input's text for as long as its id stays.
    """
    texts, version = {name: _as_text(value) for name, value in args.items()}, fingerprint(args)[:8]
    names = [n for n, text in texts.items() if blocks.size(text) <= _INPUT_CHARS and reveal(text) == text]
    return {f"{version}-{number}": name for number, name in enumerate(names[:_MOST_BLOCKS])}


def _changes(args: JsonObject, entered: Mapping[str, str]) -> dict[str, str]:
    """By field. One that was not touched keeps its value, even if Slack trimmed it."""
    texts = {name: entered[block_id] for block_id, name in _inputs(args).items() if block_id in entered}
    return {name: text for name, text in texts.items() if text.strip() != _as_text(args[name]).strip()}


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else blocks.literal(value)


def _input(block_id: str, label: str, text: str = "", hint: str | None = None) -> Block:
    element = {"type": "plain_text_input", "action_id": "value", "max_length": _INPUT_CHARS}
    return {
        "type": "input",
        "block_id": block_id,
        "optional": True,
        "label": blocks.plain(one_line(label), 200),
        "element": _holding(element, text),
    } | ({"hint": blocks.plain(hint, 200)} if hint else {})


def _holding(element: JsonObject, text: str) -> JsonObject:
    empty = {name: value for name, value in element.items() if name != "initial_value"}
    multiline = bool(element.get("multiline")) or "\n" in text or len(text) > 60
    return empty | {"multiline": multiline} | ({"initial_value": text} if text else {})


def _dialog(
    title: str, body: list[Block], verb: str | None = None, reference: str = "", submit: str = ""
) -> JsonObject:
    view = {
        "type": "modal",
        "title": blocks.plain(title, 24),
        "close": blocks.plain("Close", 24),
        "blocks": body,
    }
    if verb is None:
        return view
    return view | {"callback_id": verb, "private_metadata": reference, "submit": blocks.plain(submit, 24)}
