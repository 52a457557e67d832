"""Follow-ups with no model, and the memory that they lean on."""

import pytest

from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.documents.retrieval.words import terms
from blastwall.domain.memory import Change, Pin, fold
from blastwall.domain.planning import ASK, EarlierRun, Outcome, ToolCard
from blastwall.planners import RulesPlanner
from blastwall.planners.model.replies import readable_part
from blastwall_client.states import ActionState
from tests.planners.shelf import run
from tests.planners.toolkits import crm, find_customers

UPLOADS = "_uploads_" + "0" * 24
TEXTS = {
    "globex.md": ["This agreement with Globex ends in 2030.", "Liability is unlimited."],
    "initech.md": [
        "This agreement with Initech ends in 2027.",
        "Liability is capped at the fees of one year.",
        "The warranty lasts a year.",
    ],
    "handbook.md": ["Staff get 25 days of leave."],
    "mills.md": ["Heron Mill was designed by Jan Smit.", "Kestrel Mill was designed by Odile Marchand."],
    "north.txt": ["The north boiler was serviced in May."],
    "south.txt": ["The south boiler was serviced in June."],
}
PASSAGES = [
    {
        "id": f"{number}:{100 * place}-{100 * place + len(text)}",
        "collection": UPLOADS if name.endswith(".txt") else "documents",
        "document": name,
        "text": text,
    }
    for number, (name, texts) in enumerate(TEXTS.items())
    for place, text in enumerate(texts)
]
FILES = [
    Pin(kind="file", name="file", value=name, document=name, key=key, current=True)
    for key, name in (("4", "north.txt"), ("5", "south.txt"))
]


class Thread:
    """Plays the engine's part over several runs. `replies` answer the agent's questions in turn."""

    def __init__(self, *, can_ask=True):
        builtins = ["search", "search_uploads", "fetch", *[ASK] * can_ask]
        self.cards = [ToolCard(name=n, description=n, schema={}, writes=False, builtin=n) for n in builtins]
        self.cards += [tool.card for tool in (*crm.reads.values(), *crm.writes.values())]
        self.changes, self.asked, self.runs, self.previous = [], [], 0, None

    @property
    def memory(self):
        return fold(self.changes, f"run{self.runs}")

    async def plan(self, briefing):
        plan = await RetrievalPlanner(RulesPlanner(), None).plan(briefing)
        place = f"run{self.runs}:{len(briefing.turns)}"
        pins = [pin.model_copy(update={"id": f"{place}:{n}"}) for n, pin in enumerate(plan.pins)]
        self.changes.append(Change(author=f"run{self.runs}", pins=pins))
        return plan

    async def say(self, task, *replies, files=()):
        memory, self.replies, self.runs = [*self.memory, *files], list(replies), self.runs + 1
        told = {"in_thread": True, "memory": memory, "previous": self.previous}
        done = await run(self, task, cards=self.cards, answer=self.answer, **told)
        assert self.replies == [], done.answer
        self.previous = EarlierRun(task=task, answer=done.answer)
        return done

    def answer(self, call):
        args = call.args
        if call.tool == ASK:
            self.asked.append((args["question"], args["options"]))
            return Outcome(result={"answer": self.replies.pop(0)})
        if call.tool in crm.writes:
            return Outcome(state=ActionState.APPLIED)
        if call.tool == "find_customers":
            return Outcome(result=find_customers(None, **args))
        if call.tool == "fetch":
            return Outcome(result={"items": [p for p in PASSAGES if p["id"].startswith(f"{args['id']}:")]})
        named = [each["value"] for each in args.get("where", [])] or TEXTS
        pool = [p for p in PASSAGES if (p["collection"] == UPLOADS) == (call.tool == "search_uploads")]
        shared = {
            p["id"]: len(terms(args["query"]) & terms(p["text"])) for p in pool if p["document"] in named
        }
        return Outcome(
            result={"items": sorted((p for p in pool if shared.get(p["id"])), key=lambda p: -shared[p["id"]])}
        )


def quotes(done):
    return [citation.quote for citation in done.last.citations]


async def test_a_follow_up_keeps_its_contract_though_another_has_its_very_words():
    thread = Thread()
    await thread.say("When does the Globex agreement end?")
    done = await thread.say("Is the liability capped?")
    assert (quotes(done), done.answer.partition(":")[0]) == (
        ["Liability is unlimited."],
        "About Globex (globex.md)",
    )
    for unanswered in (
        "How long does the warranty last?",
        "Does it have a warranty?",
        "How many years of warranty?",
    ):
        assert quotes(await thread.say(unanswered)) == []
    assert "2027" in (await thread.say("when does the initech agreement end")).answer
    assert quotes(await thread.say("How long does the warranty last?")) == ["The warranty lasts a year."]
    assert quotes(await thread.say("How many days of leave do staff get?")) == ["Staff get 25 days of leave."]
    assert thread.asked == []


async def test_a_subject_may_be_one_of_many_in_its_document():
    thread = Thread()
    await thread.say("What is Kestrel Mill?")
    assert quotes(await thread.say("Who designed it?")) == [TEXTS["mills.md"][1]]


async def test_with_no_subject_or_several_it_asks_or_else_declines():
    thread = Thread()
    assert "2030" in (await thread.say("When does the agreement end?", "globex")).answer
    assert thread.asked == [("Which contract do you mean?", ["globex.md", "initech.md"])]
    assert [pin.value for pin in thread.memory] == ["globex.md"]
    await thread.say("Do the Globex and Initech agreements end in the same year?")
    assert "capped" in (await thread.say("What is the liability?", "Initech (initech.md)")).answer
    declined = await Thread(can_ask=False).say("When does the agreement end?")
    assert (declined.answer.startswith("I cannot tell which contract"), quotes(declined)) == (True, [])


async def test_a_named_contract_that_is_silent_is_not_answered_from_another():
    assert quotes(await Thread().say("Does the Globex agreement have a warranty?")) == []


async def test_the_persons_correction_replaces_the_subject():
    thread = Thread()
    await thread.say("When does the Globex agreement end?")
    thread.changes.append(Change(author="ana", pins=[Pin(kind="subject", name="Contract", value="Initech")]))
    assert [pin.value for pin in thread.memory] == ["Initech"]
    assert "2027" in (await thread.say("When does it end?")).answer


async def test_what_a_file_is_about_is_not_searched_for_as_words():
    thread = Thread()
    done = await thread.say("What is this file about?", files=FILES[:1])
    assert (done.reads, quotes(done)) == ([("fetch", {"id": "4"})], TEXTS["north.txt"])
    assert quotes(await thread.say("Summarise the attachment", "south", files=FILES)) == TEXTS["south.txt"]
    older = [file.model_copy(update={"current": False}) for file in FILES]
    assert quotes(await thread.say("When was the boiler serviced?", files=older)) == TEXTS["south.txt"]
    assert len(quotes(await thread.say("What are these files about?", files=older))) == 2
    assert "which file" in (await Thread().say("What is this file about?")).answer


async def test_yes_accepts_a_suggestion_once_and_only_at_once():
    thread = Thread()
    assert "Did you mean Globex" in (await thread.say("mark Globx as active")).answer
    assert (await thread.say("Yes, please.")).writes == [
        ("set_status", {"customer_id": 4, "status": "active"})
    ]
    assert (await thread.say("mark it as churned")).writes[0][1]["customer_id"] == 4
    again = await thread.say("yes")
    assert (again.exchanges, "nothing to accept" in again.answer) == ([], True)
    for between in ("no", "ok", "When does the Globex agreement end?"):
        thread = Thread()
        await thread.say("mark Globx as active")
        assert (await thread.say(between)).writes == (await thread.say("yes")).writes == []


async def test_an_answer_is_not_asked_for_twice_and_a_stale_or_doubtful_record_is():
    thread = Thread()
    await thread.say("mark acme as active", "labs")
    assert (await thread.say("mark Acme as lead")).writes[0][1]["customer_id"] == 3
    await thread.say("When does the Globex agreement end?")
    assert (await thread.say("mark it as churned", "Globex")).writes[0][1]["customer_id"] == 4
    assert thread.asked[-1] == ("Which customer do you mean?", ["Globex", "Acme Labs"])
    doubtful = Pin(kind="subject", name="customer", value="Globex", key="4", doubtful=True)
    thread.changes.append(Change(author="other", pins=[doubtful]))
    assert (await thread.say("delete the customer", "nobody")).writes == []


def test_what_is_forgotten_brings_no_older_subject_back():
    old, new = (Pin(kind="subject", name="customer", value=name, id=f"{name}:2:0") for name in ("a", "b"))
    changes = [Change(author="a", pins=[old]), Change(author="b", pins=[new])]
    assert fold(changes, "b") == [new.model_copy(update={"current": True})]
    assert fold([*changes, Change(author="ana", forgotten=[new.id])], "b") == []
    assert fold([*changes, Change(author="ana", clears=True)], "b") == []


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("It ends in 20", "It ends in"),
        ('It ends [12:0-80 "in 2030"]. Then [12:0', "It ends. Then"),
        ("<think>The user wants", ""),
        ("<think>Hm.</think>Four of them. \nValue: 4 ", "Four of them."),
        ("契約は2030年に終", "契約は2030年に終"),
    ],
)
def test_a_partial_answer_has_whole_words_and_no_markup(written, shown):
    assert readable_part(written) == shown
