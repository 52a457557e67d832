"""The tools with their standing and rates, the kill switch, the approvers' load, and what-if."""

from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from blastwall.domain.requests import SetStanding, Simulate, Span, Switch
from blastwall.service.access import abilities
from blastwall.service.approvals import fatigue
from blastwall.service.controls import admin, what_if
from blastwall.web.chart import chart_of
from blastwall.web.page_request import PageRequest
from blastwall.web.routing import Pages
from blastwall_client.errors import Forbidden, InvalidInput

pages = Pages()


@pages.get("/tools")
async def show(request: PageRequest) -> Response:
    caller, span, today = request.caller, request.parse(Span, "days"), datetime.now(UTC).date()
    tools = (await admin.tools(caller)).items
    writes = [tool for tool in tools if tool.kind == "write"]
    charts = {
        tool.name: chart_of((await fatigue.tool_days(caller, tool.name, span)).items, today, span.days)
        for tool in writes
    }
    return request.page(
        "tools",
        writes=sorted(writes, key=lambda tool: (-(tool.tier or 0), tool.name)),
        reads=[tool for tool in tools if tool.kind == "read"],
        charts=charts,
        days=span.days,
        halts=request.halts,
        administered=await abilities.administered(caller),
        loads=(await fatigue.approvers(caller, span)).items,
        oversees=await abilities.oversees(caller),
        undoes=await abilities.undoes_anything(caller),
        eligible_streak=admin.ELIGIBLE_STREAK,
    )


@pages.get("/what-if")
async def show_what_if(request: PageRequest) -> Response:
    policy, days, result = await what_if.present_policy(request.caller), Span().days, None
    if (draft := request.draft) and draft.path == "/what-if" and not draft.refusal:
        policy, days = draft.fields.get("policy", ""), int(draft.fields["days"])
        try:
            asked = request.parse(Simulate, policy=policy, since=datetime.now(UTC) - timedelta(days=days))
            result = await what_if.simulate(request.caller, asked)
        except (InvalidInput, Forbidden) as error:
            request.draft = draft.model_copy(update={"refusal": error.message, "status": 422})
    return request.page("what_if", policy=policy, days=days, result=result)


@pages.post("/what-if")
async def ask_what_if(request: PageRequest) -> Response:
    request.form["days"] = str(request.parse(Span, "days").days)
    return await request.go_with_form("/what-if")


@pages.post("/halt")
async def halt(request: PageRequest) -> Response:
    asked = request.parse(Switch, "tool", "reason")
    await admin.halt(request.caller, asked)
    return request.go("/tools", f"Halted: {asked.tool or 'all writes'}.")


@pages.post("/resume")
async def resume(request: PageRequest) -> Response:
    asked = request.parse(Switch, "tool", "reason")
    await admin.resume(request.caller, asked)
    return request.go("/tools", f"The halt of {asked.tool or 'all writes'} is lifted.")


@pages.post("/tools/{name}/promote")
async def promote(request: PageRequest, name: str) -> Response:
    await admin.set_standing(
        request.caller, name, request.parse(SetStanding, "agent", "reason"), supervised=False
    )
    return request.go("/tools", f"{name} runs unasked again, where the policy lets it.")


@pages.post("/tools/{name}/demote")
async def demote(request: PageRequest, name: str) -> Response:
    await admin.set_standing(
        request.caller, name, request.parse(SetStanding, "agent", "reason"), supervised=True
    )
    return request.go("/tools", f"A person now confirms each call of {name}.")
