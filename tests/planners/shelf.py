"""A few passages behind tools that look like the built-in reads, and a way to run the loop on them."""

from dataclasses import replace

from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.words import terms
from blastwall.domain.planning import Outcome, ToolCard
from blastwall_client.citations import ClaimVerdict
from blastwall_client.states import ActionState
from tests.planners.support import drive
from tests.planners.toolkits import desk

TEXTS = {
    "Handbook": "Staff have 25 days of annual leave. Unused leave lapses in March. Laptops last 3 years.",
    "Travel policy": "Flights are booked in economy class, subject to Section 4.3. Hotels need a receipt.",
    "Kestrel Mill": "Kestrel Mill is a watermill on the Avon. The mill was designed by Odile Marchand.",
    "Odile Marchand": "Odile Marchand (1801-1870) grew up in Rouen, her birthplace, and studied in Paris.",
    "Rouen": "Rouen lies on the Seine.",
    "Acme lease": "The lease with Acme ends on 30 June 2021. Rent is due monthly.",
    "Globex lease": "The lease with Globex ends in 2030. The deposit is 9,000 euros.",
}
PASSAGES = {
    title: {"id": f"d{n}:0-{len(text)}", "collection": "docs", "document": f"{title}.md", "text": text}
    for n, (title, text) in enumerate(TEXTS.items())
}
CLAUSE = PASSAGES["Travel policy"] | {"id": "d1:200-250", "section": "4.3", "text": "Over 8 hours, business."}
CARDS = [
    *(
        ToolCard(name=name, description=name, schema={"type": "object"}, writes=False, builtin=name)
        for name in ("search", "fetch")
    ),
    *(tool.card for tool in desk.writes.values()),
]


def id_of(title):
    return PASSAGES[title]["id"]


def read(call):
    """Like a real search, it returns its nearest passage however far off that is."""
    if call.tool in desk.writes:
        return Outcome(state=ActionState.APPLIED)
    if call.tool == "fetch":
        return Outcome(result={"items": [CLAUSE], "notes": []})
    wanted = terms(call.args["query"])
    ranked = sorted(PASSAGES.values(), key=lambda passage: -len(wanted & terms(passage["text"])))
    items = [passage for passage in ranked if wanted & terms(passage["text"])] or ranked[:1]
    return Outcome(result={"items": items[:3], "notes": []})


class Agreeable(Judge):
    """Finds every claim borne out, so that only the checks of code can fail one."""

    async def verdicts(self, statements):
        for _ in statements:
            yield ClaimVerdict.SUPPORTED


class Changing:
    """Changes each briefing on its way to a planner, as the engine does."""

    def __init__(self, planner, change):
        self._planner, self._change = planner, change

    async def plan(self, briefing):
        return await self._planner.plan(self._change(briefing))


async def run(planner, task, *, cards=CARDS, answer=read, turns=8, **fields):
    def brief(briefing):
        return replace(briefing, turns_left=turns - len(briefing.turns), **fields)

    return await drive(Changing(planner, brief), task, cards, answer, turns=turns)


def without(title, briefing):
    """The briefing after the right to read one document was revoked."""

    def cleaned(made):
        items = [item for item in made.outcome.result["items"] if item["id"] != id_of(title)]
        return replace(made, outcome=Outcome(result=made.outcome.result | {"items": items}))

    turns = [replace(turn, exchanges=[*map(cleaned, turn.exchanges)]) for turn in briefing.turns]
    return replace(briefing, turns=turns)


def cited(result):
    return [citation.document.removesuffix(".md") for citation in result.last.citations]
