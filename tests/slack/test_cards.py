"""What a message and a form show, and the config. These need no server."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastwall.domain.people import Person
from blastwall.domain.validation import BadFields
from blastwall.domain.visible import reveal
from blastwall.ledger.chat import MessageRow
from blastwall.service.notifications.chat_context import MessageContext
from blastwall.slack import forms, wording
from blastwall.slack.cards import card_of
from blastwall.slack.settings import load_slack_settings
from blastwall_client.errors import ConfigError
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from blastwall_client.views import AccountEntry, Action
from tests.slack.stand_in import buttons, check_blocks, check_view, reading, texts

NOW = datetime(2030, 1, 1, tzinfo=UTC)
UNREAD = ["Read and approve", "Reject", "Open"]
MARKUP = "<!channel> <@U123> <https://example.org|your bank> *bold* :smile: &lt; @here"


def action_with(args, **changes):
    known = {"id": "act_1", "user": "ana", "agent": "default", "tool": "send_mail", "tier": 3, "digest": "d"}
    known |= {
        "state": ActionState.AWAITING,
        "target": "mail/bob",
        "reasons": [],
        "warnings": [],
        "quorums": [],
        "approvers": [],
        "args": args,
    }
    return Action.model_construct(**dict.fromkeys(Action.model_fields) | known | changes)


def card(args, task="a task", event=None, **changes):
    row = MessageRow(
        id="msg_1",
        key="",
        recipient="lee",
        run_id="run_1",
        notification_id=None,
        action_ids=["act_1"],
        asked_at=NOW,
        due_at=NOW,
    )
    actions = [action_with(args, **changes)]
    subject = MessageContext(
        message=row,
        recipient=Person(name="lee"),
        notification=None,
        actions=actions,
        task=task,
        in_full=True,
        at=NOW,
        trigger=event and "tickets",
        event=event,
    )
    made = vars(card_of(subject, lambda path: f"https://blastwall.example.com{path}"))
    check_blocks(made["blocks"])
    return made


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.text("a <&\n😀\u202e", min_size=1, max_size=12), st.integers(1, 2_000))
def test_a_payload_is_shown_whole_within_slacks_limits_or_cannot_be_approved(piece, times):
    body = f"Dear Bob,\n{piece * times}"
    shown = card({"body": body, "bcc": "last@example.org"})
    if "Approve" in buttons(shown):
        assert reveal(f'│ {body.replace(chr(10), chr(10) + "│ ")}\nbcc: "last@example.org"') in reading(shown)
    else:
        assert len(body) > 800
        assert (list(buttons(shown)), "Dear Bob" in reading(shown)) == (UNREAD, False)


def test_a_long_mail_goes_on_over_several_sections():
    shown = card({"body": "x" * 8_000, "bcc": "last@example.org"})
    assert "Approve" in buttons(shown)
    assert f'body: "{"x" * 8_000}"\nbcc: "last@example.org"' in reading(shown)


def test_no_text_from_outside_becomes_a_mention_or_a_link():
    notices = [Notice(code="any", message=MARKUP)]
    everywhere = {"target": MARKUP, "reason": MARKUP, "warnings": notices, "reasons": notices}
    shown = card({MARKUP: MARKUP}, MARKUP, before={"a": MARKUP}, after={"a": [MARKUP]}, **everywhere)
    assert reading(shown).count(MARKUP) == 9
    assert f"⚠ Warning: {MARKUP}" in reading(shown)
    for text in texts(shown["blocks"]):
        assert (text["type"], text["emoji"], "<" in text["text"]) == ("plain_text", False, False)
    assert shown["text"] == "Approval needed: send_mail"


def test_a_value_cannot_pass_for_another_field_or_type_or_hide_a_character():
    shown = reading(
        card({"body": 'Hi\nto: "boss"', "a\nto": "x\u202ey", "n": "1", "m": 1}, after={"m": True})
    )
    assert (
        'body:\n│ Hi\n│ to: "boss"\na⟨U+000A⟩to: "x⟨U+202E⟩y"\nn: "1"\nm: 1\n→ Also written\nm: true' in shown
    )


def test_warnings_stay_on_a_message_that_cannot_show_the_payload():
    shown = card({"body": "x" * 1_000_000}, warnings=[Notice(code="any", message="From a web page.")] * 200)
    assert (list(buttons(shown)), "From a web page." in reading(shown)) == (UNREAD, True)


def test_a_form_changes_only_what_was_typed_and_leaves_out_what_an_input_would_harm():
    args = {"text": " padded\n", "count": 1, "long": "x" * 3_001, "hidden": "a\u200bb", "tags": [], "cc": "c"}
    form = forms.edit_form(action_with(args), "reference")
    check_view(form)
    assert "so they stay: long, hidden" in reading(form)
    ids = [block["block_id"] for block in form["blocks"] if block["type"] == "input"]
    entered = dict(zip(ids, ["padded", "2", '["a"]', "", "a note"], strict=True))
    assert forms.edited_args(args, entered) == args | {"count": 2, "tags": ["a"], "cc": ""}
    with pytest.raises(BadFields, match="count: not valid JSON") as refused:
        forms.edited_args(args, {ids[1]: "two", ids[2]: ""})
    assert list(forms.errors_by_input(args, refused.value.fields)) == ids[1:3]
    assert forms.errors_by_input(args, {"tags.name": "this is needed"}) == {ids[2]: "name: this is needed."}
    assert forms.errors_by_input(args, {"count": "wrong", "long": "wrong"}) == {}
    widest = forms.edit_form(action_with({f"f{n}": n for n in range(300)}), "reference")
    check_view(forms.with_typed(forms.with_typed(widest, {}, "First."), {}, "x" * 9_000))


def test_a_card_stays_within_slacks_limits_whatever_its_account_and_event_hold():
    entries = [
        AccountEntry(seq=n, at=NOW, kind="edited", by="lee", text=f"Edit {n}.", why=MARKUP + '"' * 10_000)
        for n in range(80)
    ]
    event = {f"{'k' * 500}{n}_id": '"' * 9_000 for n in range(50)}
    for state in (ActionState.AWAITING, ActionState.APPLIED):
        shown = card({"body": "Hi."}, '"' * 9_000, event, state=state, account=entries, expires_at=NOW)
        assert f"Edit 79. “{MARKUP}" in reading(shown)
        marked_up = {text["text"] for text in texts(shown["blocks"]) if text["type"] == "mrkdwn"}
        assert marked_up == {"<!date^1893456000^{date_short} {time}|2030-01-01 00:00 UTC>"}


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (
            {"ticket": {"body": "Long.", "id": 7, "subject": "A\nB"}},
            ["ticket.id: 7", 'ticket.subject: "A\\nB"'],
        ),
        (
            {"issue": {"fields": {"summary": "S"}, "key": "D-1"}},
            ['issue.key: "D-1"', 'issue.fields.summary: "S"'],
        ),
        ([{"objectId": 5, "paid": True}], ["objectId: 5"]),
        ({"weekday": "Mon", "hour": 0}, ['weekday: "Mon"', "hour: 0"]),
        (None, []),
    ],
)
def test_an_event_is_named_by_its_ids_and_subject(event, said):
    assert wording.event_of("tickets", event).split("\n│ ")[1:] == said


def test_a_dialog_shows_a_long_request_whole_or_cannot_approve_it():
    mails = [action_with({"body": f"{n} {'ü' * 500}"}) for n in range(60)]
    for waiting, is_whole in ((mails, True), (mails * 3, False)):
        check_view(form := forms.reading_form(waiting, "reference", "https://a.example"))
        assert ("submit" in form, f"59 {'ü' * 500}" in reading(form)) == (is_whole, is_whole)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"chanels": {}}, "slack.chanels: unknown key"),
        ({"mode": "both"}, "slack.mode: "),
        ({"channels": {"role:leads": {"id": "C123"}}}, "slack.channels.role:leads.show_payloads: missing"),
        ({"channels": {"role:leads": {"id": "#leads", "show_payloads": True}}}, "id: must be a channel's id"),
        ({"channels": {"lee": {"id": "C123", "show_payloads": True}}}, "slack.channels.lee: must be a role"),
        ({"base_url": "http://slack.example.com/api"}, "slack.base_url: must begin with https://"),
        ({"mode": "http", "signing_secret_env": "NOT_THERE"}, "signing_secret_env names .* NOT_THERE"),
        ({"app_token_env": "SLACK_BOT_TOKEN"}, "slack.app_token_env: .* begins with xapp-"),
    ],
)
def test_a_mistake_in_the_config_is_named(table, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load_slack_settings(table)
