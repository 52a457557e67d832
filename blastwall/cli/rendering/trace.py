"""A run's trace. Reads are dim and begin with `read`; all about a write stands behind a bar."""

from collections.abc import Sequence

from blastwall.cli.rendering.actions import print_with_account
from blastwall.cli.rendering.documents import print_citations, print_ingested
from blastwall.cli.rendering.lines import Part, compact, dim, say, say_change, say_fields, state, when
from blastwall.cli.rendering.runs import print_heading, print_not_done
from blastwall.domain.people import SYSTEM
from blastwall.domain.values import JsonObject, shorten
from blastwall_client.citations import Citation
from blastwall_client.views import Event, Run

_RESULT_CHARS = 2_000
_INDENT = 12
_DAY = "%Y-%m-%d %Z"
_BAR = ("█ ", "bold magenta")


def print_trace(run: Run, events: Sequence[Event], *, full: bool = False) -> None:
    print_heading(run)
    how = f", agent {run.agent}, planner {run.planner}" if run.planner else ""
    say(dim(f"{when(run.created_at)}{how}" + (f", {run.tokens:,} tokens" if run.tokens else "")))
    targets = {action.id: action.target for action in run.actions}
    day = f"{run.created_at.astimezone():{_DAY}}"
    for event in events:
        if day != (day := f"{event.at.astimezone():{_DAY}}"):
            say((day, "bold"))
        time = dim(f"{event.at.astimezone():%H:%M:%S}  ")
        if event.erased:
            target = targets.get(event.data.get("action", "")) if event.kind == "write_proposed" else None
            kept = compact(event.data | ({"target": target} if target else {}))
            say(time, (event.kind.replace("_", " "), "bold"), _by(event), dim(f" {kept}  (text erased)"))
        elif "action" in event.data or event.kind.startswith("write_"):
            _print_write(time, event)
        else:
            _print_other(time, event, None if full else _RESULT_CHARS)
            if event.kind == "run_closed":
                print_not_done(run)
    if told := [action for action in run.actions if action.account]:
        say()
        say(("Its writes, as they are now", "bold"))
        for action in told:
            print_with_account(action, 2)


def print_progress(event: Event) -> None:
    """One line for a step of a run that is under way."""
    data = event.data
    if event.kind == "planned" and data.get("text"):
        say(dim(shorten(data["text"], 300)))
    elif event.kind in ("read", "write_proposed"):
        verb = "read" if event.kind == "read" else "write"
        say(dim(shorten(f"{verb} {data.get('tool')} {compact(data.get('args', {}))}", 100)))
    elif event.kind == "write_deferred":
        say(
            dim(
                shorten(
                    " ".join(["tried again later:", *(why["message"] for why in data.get("reasons", []))]),
                    200,
                )
            )
        )


def _print_other(time: Part, event: Event, most: int | None) -> None:
    data = event.data
    match event.kind:
        case "run_started":
            say(time, (f"{event.actor} asks: ", "bold"), data.get("task", ""))
        case "planned":
            calls = ", ".join(call["tool"] for call in data.get("calls", [])) or "no call"
            say(time, (f"turn {data['turn']}", "bold"), f" ({data['model']}): {calls}")
            if data.get("text"):
                say(data["text"], indent=_INDENT)
        case "read" | "call_refused":
            verb = "read" if event.kind == "read" else "not called:"
            given = data.get("raw") or compact(data.get("args", {}))
            say(time, (f"{verb} {data.get('tool')} ", "cyan"), dim(f"{given}  (step {event.step})"))
            text = data["error"]["message"] if "error" in data else compact(data.get("result"))
            cut = f" ({len(text):,} characters; --full prints all)" if most and len(text) > most else ""
            say(dim(f"→ {shorten(text, most or len(text))}{cut}"), indent=_INDENT)
            if "left_out" in data:
                say(dim(data["left_out"]["message"]), indent=_INDENT)
        case "stopping":
            say(time, ("stopping", "bold"), f" ({data['stop_reason']}){_by(event)}")
        case "run_closed":
            say(time, state(data["status"]), f" ({data['stop_reason']}) ", data.get("answer") or "")
            print_citations([Citation(**cited) for cited in data.get("citations", [])])
        case "question_asked":
            say(time, ("the agent asks: ", "bold"), data.get("args", {}).get("question", ""))
        case "question_answered":
            say(time, (f"{event.actor} answers: ", "bold"), data.get("result", {}).get("answer", ""))
        case "ingested":
            print_ingested(data, time)
        case "called":
            pass  # The call's own event follows.
        case _:
            say(time, (event.kind.replace("_", " "), "bold"), dim(f" {compact(data)}"))


def _print_write(time: Part, event: Event) -> None:
    data, name = event.data, event.kind.removeprefix("write_")
    step = dim(f"  (step {event.step})" if event.step else "")
    if name == "proposed":
        title = f"WRITE {data['tool']} on {data.get('target') or '?'}"
        say(
            time, _BAR, (title, "bold magenta"), f", tier {data.get('tier')}", step, dim(f" {data['action']}")
        )
    elif name == "repeated":
        say(time, _BAR, f"{data['tool']} repeats step {data['repeats']}, and is not sent again", step)
    elif name == "undo_concluded":
        say(
            time,
            _BAR,
            state(data["outcome"]),
            f" {data['tool']} on {data.get('target') or '?'}",
            dim(f" {data['action']}"),
        )
    else:
        undo = dim(f" in {data['undo_run']}") if "undo_run" in data else ""
        say(time, _BAR, state(name), _by(event), ", by force" if data.get("force") else "", undo, step)
    _print_details(name, data)


def _print_details(name: str, data: JsonObject) -> None:
    if name == "proposed" and data.get("reason"):
        say(dim("reason: "), data["reason"], indent=_INDENT)
    if "args" in data and name != "repeated":
        say_fields(data["args"], _INDENT)
        say_change(data["args"], data.get("before"), data.get("after"), _INDENT)
    for check in data.get("checks", []):
        mark = ("✓ ", "green") if check["passed"] else ("✗ ", "red")
        say(mark, dim(f"{check['name']}: "), check["message"], indent=_INDENT)
    told = data.get("reasons", []) if "state" in data or "checks" not in data else []
    if name == "undo_concluded" and data.get("reason"):
        told = [data["reason"]]
    for notice in [*told, *data.get("warnings", [])]:
        say(notice["message"], indent=_INDENT)
    if data.get("note"):
        say(dim("note: "), data["note"], indent=_INDENT)
    for name, account in data.get("acted_as", {}).items():
        say(dim(f"in {name} as: "), account, indent=_INDENT)
    for key in ("restored", "kept", "overwritten") if name == "undone" else ():
        if data.get(key):
            say(dim(f"{key}: "), compact(data[key]), indent=_INDENT)
    if "receipt" in data:
        say(dim("receipt: "), compact(data["receipt"]), indent=_INDENT)


def _by(event: Event) -> str:
    return "" if event.actor == SYSTEM else f" by {event.actor}"
