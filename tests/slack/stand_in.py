"""A local stand-in for Slack: its Web API, Socket Mode and signed requests, with Slack's limits enforced."""

import asyncio
import hmac
import html
import itertools
import json
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from importlib.resources import files
from urllib.parse import urlencode

import aiohttp
import yaml
from aiohttp import web
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-sample", "xapp-sample", "sample-signing-secret"
_POSTS_IN_A_BURST = 4
_MANIFEST = yaml.safe_load((files("blastwall.slack") / "manifest.yaml").read_text())
_SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.update": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "im:history",
    "users.info": "users:read",
    "users.lookupByEmail": "users:read.email",
}


class Refusal(Exception):
    pass


def nodes(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nodes(child)


def texts(blocks):
    return [node for node in nodes(blocks) if node.get("type") in ("plain_text", "mrkdwn")]


def reading(message):
    """As a person would read it. A payload may go on from one section to the next."""
    parts = (
        "".join(html.unescape(text["text"]) for text in texts(block)) + ("" if block.get("expand") else "\n")
        for block in message["blocks"]
    )
    return "".join(parts)


def buttons(message):
    return {node["text"]["text"]: node for node in nodes(message["blocks"]) if node.get("type") == "button"}


def check_blocks(blocks, most=50, chars=13_000):
    """The SDK's own models know the limits of each element."""
    try:
        for block in blocks:
            Block.parse(block).to_dict()
    except SlackObjectFormationError:
        raise Refusal("invalid_blocks") from None
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    if len(ids) != len(set(ids)):
        raise Refusal("invalid_blocks")
    too_long = any(len(node.get("initial_value", "")) > 3_000 for node in nodes(blocks))
    if len(blocks) > most or too_long or not all(0 < len(text["text"]) <= 3_000 for text in texts(blocks)):
        raise Refusal("invalid_blocks")
    if chars and len(json.dumps(blocks, ensure_ascii=False)) > chars:
        raise Refusal("msg_blocks_too_long")


def check_view(view):
    check_blocks(view["blocks"], most=100, chars=None)
    has_inputs = any(block["type"] == "input" for block in view["blocks"])
    if len(json.dumps(view)) > 250_000 or (has_inputs and "submit" not in view):
        raise Refusal("invalid_arguments")
    try:
        View(**view).to_dict()
    except SlackObjectFormationError:
        raise Refusal("invalid_arguments") from None


class StandIn:
    def __init__(self):
        self.members, self.strangers = {}, {}
        """Mail addresses by id: of this workspace, and of another that shares a channel with it."""
        self.channels, self.not_invited = defaultdict(list), set()
        self.scopes = set(_MANIFEST["oauth_config"]["scopes"]["bot"])
        self.whispers, self.views = defaultdict(list), defaultdict(list)
        self.calls, self.refusals = Counter(), []
        self.faults = defaultdict(list)
        """By method. Each meets one call: "lost_reply", "lost_request", "ratelimited", or an error's code."""
        self.down, self.keeps_metadata, self.chars = False, True, 13_000
        self.sockets, self.request_url = [], None
        self._triggers, self._acks, self._tickets, self._allowance = {}, {}, set(), {}
        self._numbers = itertools.count(1)

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_get("/link", self._link)
        runner = web.AppRunner(app, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.address = f"127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    def trigger_for(self, user):
        self._triggers[trigger := f"trigger-{next(self._numbers)}"] = user
        return trigger

    async def send(self, payload, secret=SIGNING_SECRET, age=0):
        """Returns the status and the body of the acknowledgement."""
        if self.request_url is None:
            self._acks[envelope := f"envelope-{next(self._numbers)}"] = ack = asyncio.Future()
            await self.sockets[-1].send_json(
                {"type": "interactive", "envelope_id": envelope, "payload": payload}
            )
            return 200, await asyncio.wait_for(ack, 60)
        body, stamp = urlencode({"payload": json.dumps(payload)}), int(time.time()) - age
        signature = hmac.new(secret.encode(), f"v0:{stamp}:{body}".encode(), "sha256").hexdigest()
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": str(stamp),
            "X-Slack-Signature": f"v0={signature}",
        }
        async with aiohttp.request("POST", self.request_url, data=body, headers=headers) as answer:
            return answer.status, json.loads(await answer.text() or "{}")

    async def ask_to_reconnect(self):
        await self.sockets[-1].send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def _link(self, request):
        if (ticket := request.query["ticket"]) not in self._tickets or self._fault("link"):
            self._tickets.discard(ticket)
            return web.Response(status=403)
        self._tickets.remove(ticket)
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        async for frame in socket:
            ack = frame.json()
            self._acks.pop(ack["envelope_id"]).set_result(ack.get("payload", {}))
        return socket

    def _fault(self, method):
        return self.faults[method].pop(0) if self.faults[method] else None

    async def _api(self, request):
        method = request.match_info["method"]
        self.calls[method] += 1
        if self.down:
            return web.Response(status=502, text="<html>", content_type="text/html")
        is_json = request.content_type == "application/json"
        args = {**request.query, **(await request.json() if is_json else await request.post())}
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        fault = self._fault(method)
        if fault == "lost_request":
            return web.Response(status=503, text="<html>", content_type="text/html")
        if fault == "ratelimited" or (method == "chat.postMessage" and self._is_too_soon(args["channel"])):
            return web.json_response(
                {"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"}
            )
        if fault not in (None, "lost_reply"):
            return web.json_response({"ok": False, "error": fault})
        try:
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            if method in _SCOPES and _SCOPES[method] not in self.scopes:
                raise Refusal("missing_scope")
            if args.get("channel") in self.not_invited:
                raise Refusal("not_in_channel")
            answer = {"ok": True, **getattr(self, method.replace(".", "_").lower())(args)}
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            answer = {"ok": False, "error": str(refusal)}
        if fault:
            request.transport.abort()
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _is_too_soon(self, channel):
        """About one post a second in each channel."""
        now = time.monotonic()
        left, then = self._allowance.get(channel, (_POSTS_IN_A_BURST, now))
        left = min(left + now - then, _POSTS_IN_A_BURST)
        self._allowance[channel] = (left - 1 if left >= 1 else left, now)
        return left < 1

    def auth_test(self, _):
        return {}

    def apps_connections_open(self, _):
        self._tickets.add(ticket := str(next(self._numbers)))
        return {"url": f"ws://{self.address}/link?ticket={ticket}"}

    def chat_postmessage(self, args):
        check_blocks(args["blocks"], chars=self.chars)
        message = args | {"ts": f"{int(time.time())}.{next(self._numbers):06}"}
        if not self.keeps_metadata:
            del message["metadata"]
        self.channels[args["channel"]].append(message)
        return {"channel": args["channel"], "ts": message["ts"]}

    def chat_update(self, args):
        """Whatever it leaves out stays, buttons too."""
        if len(args["text"]) > 4_000:
            raise Refusal("msg_too_long")
        check_blocks(args.get("blocks", []), chars=self.chars)
        for message in self.channels[args["channel"]]:
            if message["ts"] == args["ts"]:
                message.update(args)
                return {}
        raise Refusal("message_not_found")

    def chat_postephemeral(self, args):
        check_blocks(args["blocks"])
        self.whispers[args["user"]].append(reading(args))
        return {}

    def conversations_open(self, args):
        if args["users"] not in self.members:
            raise Refusal("user_not_found")
        return {"channel": {"id": f"D{args['users']}"}}

    def conversations_history(self, args):
        """Oldest first and in pages of two, so that a search must turn pages."""
        found = [m for m in self.channels[args["channel"]] if float(m["ts"]) > float(args.get("oldest", 0))]
        start, hidden = int(args.get("cursor", 0)), () if args.get("include_all_metadata") else ("metadata",)
        page = [{k: v for k, v in m.items() if k not in hidden} for m in found[start : start + 2]]
        more = str(start + 2) if start + 2 < len(found) else ""
        return {"messages": page, "response_metadata": {"next_cursor": more}}

    def users_info(self, args):
        return {
            "user": {"id": args["user"], "profile": {"email": (self.members | self.strangers)[args["user"]]}}
        }

    def users_lookupbyemail(self, args):
        for user, email in self.members.items():
            if email.lower() == args["email"].lower():
                return {"user": {"id": user}}
        raise Refusal("users_not_found")

    def views_open(self, args):
        if (user := self._triggers.pop(args["trigger_id"], None)) is None:
            raise Refusal("invalid_trigger_id")
        check_view(args["view"])
        self.views[user].append(view := args["view"] | {"id": f"V{next(self._numbers)}"})
        return {"view": view}

    def views_update(self, args):
        check_view(args["view"])
        for views in self.views.values():
            for place, view in enumerate(views):
                if view["id"] == args["view_id"]:
                    views[place] = args["view"] | {"id": view["id"]}
                    return {}
        raise Refusal("not_found")
