"""The stand-in as its people see it. Each has the Slack id U<NAME>."""

from functools import partial

import psycopg

from tests.slack.stand_in import buttons, check_view, reading
from tests.world import PEOPLE, eventually

# lee is known by id alone, and the others by mail address. zed is in Slack only.
USERS = '[users.lee]\nids = {slack = "ULEE"}\n' + "".join(
    f'[users.{name}]\nemail = "{name.capitalize()}@example.com"\n' for name in ("ana", "ben", "max", "oda")
)


def slack_id(name):
    return f"U{name.upper()}"


class Workspace:
    def __init__(self, api, portal):
        self.api, self._portal = api, portal
        api.members |= {slack_id(name): f"{name}@example.com" for name in PEOPLE}

    def config(self, mode="http", more=""):
        return f'{USERS}[slack]\nmode = "{mode}"\nbase_url = "http://{self.api.address}/api"\n{more}\n'

    def serve(self, world):
        """Send clicks to this Blastwall over HTTP."""
        self.api.request_url = f"{world.rig.url}/slack/interactions"
        return world

    def reconnect(self):
        self._portal.call(self.api.ask_to_reconnect)

    def messages(self, place, about=None):
        """In a channel, or sent to a person. `about` is a run or an action that they link to."""
        channel = place if place.isupper() else f"D{slack_id(place)}"
        found = [dict(message) for message in self.api.channels[channel]]
        return [
            m for m in found if about is None or m["blocks"][-1]["elements"][-1]["url"].endswith(about.id)
        ]

    def message(self, place, about, saying=""):
        return eventually(lambda: [m for m in self.messages(place, about) if saying in reading(m)])[-1]

    def click(self, name, message, label, **signing):
        user = slack_id(name)
        payload = {
            "type": "block_actions",
            "user": {"id": user},
            "team": {"id": "T1"},
            "channel": {"id": message["channel"]},
            "trigger_id": self.api.trigger_for(user),
            "actions": [buttons(message)[label]],
        }
        return self.send(payload, **signing)[0]

    def refusal(self, name, message, label):
        """What they are told of a click."""
        told = self.api.whispers[slack_id(name)]
        told.clear()
        self.click(name, message, label)
        return eventually(lambda: told)[0]

    def dialog(self, name, message, label, saying=""):
        views = self.api.views[slack_id(name)]
        views.clear()
        self.click(name, message, label)
        return eventually(lambda: [view for view in views if saying in reading(view)])[0]

    def submit(self, name, view, **typed):
        """`typed` is by label. Returns the dialog as it then stands, with any `errors`, or None."""
        values, labels = {}, {}
        for block in (block for block in view["blocks"] if block["type"] == "input"):
            labels[block["block_id"]] = label = block["label"]["text"]
            text = typed.pop(label, block["element"].get("initial_value"))
            values[block["block_id"]] = {block["element"]["action_id"]: {"value": text or None}}
        assert not typed, "the form has no such input"
        payload = {"type": "view_submission", "user": {"id": slack_id(name)}, "team": {"id": "T1"}}
        _, ack = self.send(payload | {"view": view | {"state": {"values": values}}})
        if "errors" in ack:
            return view | {"errors": {labels[block_id]: text for block_id, text in ack["errors"].items()}}
        if "view" in ack:
            check_view(ack["view"])
        self.api.views[slack_id(name)][:] = shown = (
            [ack["view"] | {"id": view["id"]}] if "view" in ack else []
        )
        return shown[0] if shown else None

    def send(self, payload, **signing):
        return self._portal.call(partial(self.api.send, payload, **signing))


def inputs(view):
    """What each input holds, by label."""
    found = (block for block in view["blocks"] if block["type"] == "input")
    return {block["label"]["text"]: block["element"].get("initial_value") for block in found}


def delivered(world):
    """Wait until nothing is left to send."""
    unread = "SELECT 1 FROM notifications WHERE id NOT IN (SELECT notification_id FROM chat_taken)"
    unread += " AND created_at >= (SELECT since FROM chat_cursor)"
    until(world, f"NOT EXISTS ({unread} UNION SELECT 1 FROM chat_messages WHERE due_at IS NOT NULL)")


def until(world, condition):
    """Over one connection, as opening one for each look costs more than all that is waited for."""
    with psycopg.connect(world.rig.database_url, autocommit=True) as connection:
        eventually(lambda: connection.execute(f"SELECT {condition}").fetchone()[0])
