"""One turn of the main agent or a subagent: its context, its reply, and the calls that code answers."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from blastwall.documents.retrieval import own_tools, rounds, summaries, verdicts
from blastwall.documents.retrieval.evidence import Builtins, exchanges_of, retrieved
from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.repeats import earlier_answer
from blastwall.documents.retrieval.rounds import MAIN, Asked, Round
from blastwall.documents.retrieval.state import State
from blastwall.domain.planning import Briefing, Call, Exchange, Plan, Turn
from blastwall.planners.model.memo import has_revoked
from blastwall.planners.model.outcomes import describe
from blastwall.planners.model.planner import ModelPlanner
from blastwall_client.verdicts import Notice

_MOST_REPLIES = 4
"""In one turn. The engine checks its token budget only between turns."""
_REPEATED = Notice(code="repeat", message="You have asked this twice before. Use another tool, or answer.")


@dataclass
class Work:
    """What one agent did in this turn."""

    rounds: list[Round] = field(default_factory=list)
    calls: list[tuple[Asked, Call]] = field(default_factory=list)
    """For the engine. `Asked.made` is set once the turn's calls are in order."""
    replies: list[Plan] = field(default_factory=list)
    stuck: str | None = None
    """"repeat" or "budget": it went on asking for what it had been refused."""

    @property
    def answer(self) -> str | None:
        return self.replies[-1].answer if self.replies else None

    def by_code(self, agent: int, calls: Sequence[Call]) -> None:
        pairs = [(Asked(), call) for call in calls]
        self.rounds.append(Round(agent=agent, by_code=True, asked=[asked for asked, _ in pairs]))
        self.calls += pairs


@dataclass
class Agent:
    model: ModelPlanner
    briefing: Briefing
    state: State
    place: int
    """MAIN, or its sub-question's in the ledger."""
    spent: str | None
    """Why it may retrieve no more."""
    context_chars: int
    delegate: Callable[[list[str], Work], list[int]] | None = None
    judge: Judge = field(default_factory=Judge)
    deadline: tuple[float, str] | None = None
    """When the seconds for retrieval end, by the event loop's clock, and what `spent` then says."""
    work: Work = field(default_factory=Work)

    def __post_init__(self) -> None:
        self._tools = Builtins(self.briefing.tools)
        self._made = exchanges_of(self.briefing.turns)
        self._own = {
            card.name: card for card in own_tools.own_cards(self.briefing.tools) if self.place == MAIN
        }
        self._full_verdicts: dict[int, Asked] = {}

    async def act(self) -> Work:
        """Asks again at once after a reply that needs nothing of the engine, which saves the run a turn."""
        for _ in range(_MOST_REPLIES):
            refused = self._last_refusals()
            reply = await self._ask_in_time({asked.tool for asked in refused})
            self.work.replies.append(reply)
            if reply.answer is not None:
                break
            kept = Round(agent=self.place, memo=reply.memo)
            self.work.rounds.append(kept)
            for call in reply.calls:
                kept.asked.append(await self._take(call))
            if refused and kept.asked and all(asked.refusal for asked in kept.asked):
                self.work.stuck = "budget" if self.spent else "repeat"
            if self.work.calls or self.work.stuck or not reply.calls:
                break
        return self.work

    async def _ask_in_time(self, refused: set[str]) -> Plan:
        """A call that outlasts the deadline is made again, for an answer from what has been found."""
        if self.spent or self.deadline is None:
            return await self._ask(refused)
        (when, why), writing = self.deadline, self.briefing.writing
        asking = asyncio.create_task(self._ask(refused))
        try:
            await asyncio.wait([asking], timeout=when - asyncio.get_running_loop().time())
            if asking.done() or (writing and writing.text()):  # It is writing the answer already.
                return await asking
        finally:
            asking.cancel()
        self.spent = why
        return await self._ask(refused)

    async def _ask(self, refused: set[str]) -> Plan:
        briefing, is_main = self.briefing, self.place == MAIN
        question = briefing.task if is_main else self.state.ledger[self.place].question
        sources = retrieved(self._made, self._tools)
        findings = [verdicts.as_shown(entry, sources) for entry in self.state.ledger]
        turns = rounds.conversation([*briefing.turns, self._this_turn()], self.place, findings)
        cards = [card for card in briefing.tools if is_main or not card.writes]
        instructions, notes = briefing.instructions, []
        # Until something is retrieved, the request is the model planner's own.
        if self.state.ledger:
            cards += self._own.values()
            can_query = "query" in self._tools
            guide = own_tools.GUIDE.format(query=self._tools["query"] if can_query else "a tool")
            instructions = "\n\n".join(
                filter(None, [instructions, guide, "" if is_main else own_tools.SUBAGENT])
            )
            notes = self._notes(question, turns, findings)
        if self.spent:
            refused = refused | {card.name for card in cards if self._retrieves(card.name)}
        seen = replace(
            briefing,
            task=question,
            instructions=instructions,
            tools=cards,
            turns=summaries.summarised(turns, question, self._tools),
            memory=briefing.memory if is_main else (),
            previous=briefing.previous if is_main else None,
            writing=briefing.writing if is_main else None,
        )
        return await self.model.ask(seen, notes, refused, echo=not has_revoked(briefing.turns))

    def _this_turn(self) -> Turn:
        kept = [
            done.model_copy(update={"asked": [self._full_verdicts.get(id(one), one) for one in done.asked]})
            for done in self.work.rounds
        ]
        return Turn(memo={rounds.KEY: [done.model_dump() for done in kept]})

    def _notes(self, question: str, turns: Sequence[Turn], findings: Sequence[object]) -> list[str]:
        reads = rounds.own_reads(self.briefing.turns, self.place, by_code=True)
        whole = not any(summaries.has_evidence(turn, self._tools) for turn in turns)
        room = self.context_chars // (2 * max(len(reads), 1))
        notes = [
            f"Already read for you, {read.call.tool} {read.call.args}:\n"
            + describe(summaries.shown(read, question, self._tools, whole=whole), room)
            for read in reads
        ]
        if self.place == MAIN:
            told = {place for asked in self.asked() for place in asked.delegated or []}
            to_do = [
                own_tools.to_do_line(entry, None if place in told else findings[place])
                for place, entry in enumerate(self.state.ledger)
            ]
            notes.append("\n".join(["To do:", *to_do]))
        if self.spent:
            notes.append(f"Retrieve no more, as {self.spent}. Say what is still open.")
        return notes

    async def _take(self, call: Call) -> Asked:
        """Answers the call here if it can, and otherwise passes it to the engine."""
        asked = Asked(tool=call.tool, args=call.args)
        if call.error is None and self._retrieves(call.tool) and self.spent:
            asked.refusal = Notice(code="budget", message=f"Not made, as {self.spent}. Give your answer.")
        elif call.error is None and call.tool in self._own:
            await self._answer_own(call, asked)
        elif call.error is None and self._tools.kind_of(call.tool) and (earlier := self._repeated(call)):
            if self._is_second_repeat(earlier):
                asked.refusal = _REPEATED
            else:
                asked.cached = earlier.step
        else:
            asked = Asked()
            self.work.calls.append((asked, call))
        return asked

    async def _answer_own(self, call: Call, asked: Asked) -> None:
        if not own_tools.texts_in(call.args):
            asked.refusal = Notice(code="bad_arguments", message=f"{call.tool} was given no text.")
        elif call.tool == own_tools.RESEARCH.name and self.delegate:
            asked.delegated = self.delegate(own_tools.questions_in(call.args), self.work)
            before = [other.delegated for other in self.asked()]
            if not asked.delegated or before.count(asked.delegated) > 1:
                most = own_tools.MOST_SUB_QUESTIONS
                full = Notice(code="budget", message=f"A run has at most {most} sub-questions.")
                asked.refusal, asked.delegated = _REPEATED if asked.delegated else full, None
        else:
            draft = "\n".join(own_tools.texts_in(call.args))
            result = await verdicts.checked(draft, self._made, self._tools, self.judge)
            verdict = verdicts.verdict_on(result, in_full=True)
            self._full_verdicts[id(asked)] = asked.model_copy(update={"verdict": verdict})
            # A draft quotes passages, so the memo keeps only the outcome.
            asked.args = {"answer": "(your draft)"}
            asked.verdict = verdicts.verdict_on(result, in_full=False)

    def _repeated(self, call: Call) -> Exchange | None:
        return earlier_answer(call, self._made, self._tools)

    def _is_second_repeat(self, earlier: Exchange) -> bool:
        """A read that code or another agent made is new to this one, the first time that it asks."""
        own = rounds.own_reads(self.briefing.turns, self.place, by_code=False)
        times = sum(asked.cached == earlier.step for asked in self.asked())
        return times + any(read.step == earlier.step for read in own) >= 2

    def _rounds(self) -> list[Round]:
        before = [kept for turn in self.briefing.turns for kept in rounds.rounds_of(turn)]
        return [
            kept for kept in [*before, *self.work.rounds] if kept.agent == self.place and not kept.by_code
        ]

    def asked(self) -> list[Asked]:
        return [asked for kept in self._rounds() for asked in kept.asked]

    def _last_refusals(self) -> list[Asked]:
        last = [asked for kept in self._rounds()[-1:] for asked in kept.asked]
        return [asked for asked in last if asked.refusal and asked.refusal.code != "bad_arguments"]

    def _retrieves(self, tool: str) -> bool:
        return bool(self._tools.kind_of(tool)) or (tool in self._own and tool == own_tools.RESEARCH.name)
