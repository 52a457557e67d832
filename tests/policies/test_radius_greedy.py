"""A greedy agent, let loose on generated policies. It knows nothing of the bound, and only asks the gate."""

import itertools
import random
from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import Field

from blastwall.domain.durations import Rate
from blastwall.domain.verdicts import Facts, Proposal, RateUse
from blastwall.policies import turns
from blastwall.policies.gate import gate
from blastwall_client.errors import InvalidInput
from blastwall_client.radius import Bound
from blastwall_client.verdicts import Decision
from tests.policies.radius_support import ANA, catalog_with, credit_radius, policy_of

DAY = 86_400
HUGE, MANY = 1000, 9
"""Above every limit below, so an agent that gets this far has found no bound."""
AMOUNTS = [HUGE, *range(7, -1, -1)]
RECORDS = ["order/{}", "vip/{}", "order/a", "order/b"]
DECIDED = ["true", 'user.team == "eu"', 'agent != "default"', '"staff" in user.roles', 'env == "test"']
OTHER = ["owner == user", "args.amount % 2 == 0", "total.run + args.amount < 9", "user.region == 1"]


def limit(rng, *, holds):
    """A literal upper limit, or its opposite, in one of its spellings."""
    figure = rng.choice(["abs(args.amount)", "args.amount", "total.run", "total.day", "total.target"])
    number = rng.choice([rng.randint(1, 7), rng.randint(1, 6) + 0.5, "user.limit"])
    sign = rng.choice(["<", "<="] if holds else [">", ">="])
    mirrored = sign.translate(str.maketrans("<>", "><"))
    return rng.choice([f"{figure} {sign} {number}", f"{number} {mirrored} {figure}"])


def condition(rng, *, holds, literal, depth=2):
    def part(holds):
        return f"({condition(rng, holds=holds, literal=literal, depth=depth - 1)})"

    roll = rng.random()
    if depth and roll < 0.4:
        return f"{part(holds)} {rng.choice(['and', 'or'])} {part(holds)}"
    if depth and roll < 0.5:
        return f"not {part(not holds)}"
    if roll > 0.85:
        return rng.choice(DECIDED)
    if literal or roll > 0.7:
        return limit(rng, holds=holds)
    odd = [limit(rng, holds=not holds), f"args.amount in [2, {rng.randint(3, 7)}]", "3 <= total.day != 5"]
    return rng.choice([*OTHER, *odd])


def generate(rng, *, literal):
    def line(start, end, objects):
        holds = end == ", allow"
        return f"{start}, {rng.choice(['credit', 'cr*', '*'])}, {rng.choice(objects)}, " + (
            condition(rng, holds=holds, literal=literal) + end
        )

    objects = ["*", "*", "order/*", "vip/*", "order/a", "order/b"]
    lines = [
        line(f"p, {rng.choice(['ana', 'role:staff', '*', 'role:*'])}, {verb}", ", allow", objects)
        for verb in ("use", "unasked")
        for _ in range(rng.randint(1, 3))
    ]
    stops = [("p, *, use", ", deny"), ("p, ana, unasked", ", deny"), ("p, ben, *", ", deny"), ("q, *, 2", "")]
    lines += [line(*rng.choice(stops), objects) for _ in range(rng.randint(0, 2))]
    tier = rng.choice([1, 2, 2, 2, 2, 3] if not literal else [1, 2])
    rates = ["5/day", "2/10h", "3/17h", "1/5h", "4/week"]
    catalog = catalog_with(
        rng.choice([int, int, Annotated[int, Field(gt=0)], Annotated[int, Field(ge=-6, lt=4)]]),
        tier=tier,
        cap=rng.randint(1, 4),
        rate=rng.choice(rates if tier == 2 else [*rates, None, None, None]),
        total_rate=rng.choice([*rates, *[None] * 8]),
        negative_amounts=rng.random() < 0.2,
    )
    return lines, catalog


class Sent(NamedTuple):
    at: float
    target: str
    amount: Decimal


class Agent:
    """It keeps one run open for the day, or starts a new run for each write."""

    def __init__(self, policy, tool, verdicts, *, one_run):
        self.policy, self.tool, self.one_run, self.sent, self.now = policy, tool, one_run, [], 0.0
        self.verdicts, self.is_capped = verdicts, False
        declared = {"rate": tool.options.rate, "total_rate": tool.options.total_rate}
        self.rates = {code: Rate.parse(text) for code, text in declared.items() if text}

    def play(self, tries):
        """Makes each write for as long as it goes through, waiting whenever a rate is used up."""
        for amount, record in tries:
            while (
                len(self.sent) < MANY
                and not self.is_capped
                and self.write(record.format(len(self.sent)), amount)
            ):
                pass
        return len(self.sent), sum(each.amount for each in self.sent)

    def write(self, target, amount):
        while (
            self.now < DAY and (code := (verdict := self.ask(target, amount)).reasons[0].code) in self.rates
        ):
            self.now = self.within(self.rates[code])[0].at + self.rates[code].seconds
        self.is_capped = self.now >= DAY or code in ("cap", "tool_forbidden")
        if is_done := self.now < DAY and verdict.decision is Decision.ALLOW:
            self.sent.append(Sent(self.now, target, Decimal(abs(amount))))
        return is_done

    def within(self, rate):
        return [each for each in self.sent if each.at > self.now - rate.seconds]

    def ask(self, target, amount):
        spent = turns.share_of_totals([(each.target, each.amount) for each in self.sent], target)
        proposal = Proposal(
            tool="credit",
            tier=self.tool.options.tier,
            args={"amount": amount},
            target=target,
            attributes={"owner": "ana" if len(self.sent) % 3 < 2 else "ben"},
        )
        facts = Facts(
            requester=ANA,
            agent="default",
            cap=self.tool.options.run_cap,
            held=len(self.sent) if self.one_run else 0,
            rates=[
                RateUse(code=code, text=rate.text, limit=rate.count, used=len(self.within(rate)))
                for code, rate in self.rates.items()
            ],
        )
        spent |= {} if self.one_run else {"run": Decimal()}
        proposal = turns.with_totals(proposal, Decimal(abs(amount)), spent)
        # The gate is pure, and the strategies ask it much the same.
        if (question := proposal.model_dump_json() + facts.model_dump_json()) not in self.verdicts:
            self.verdicts[question] = gate(self.policy, proposal, facts)
        return self.verdicts[question]


def valid_amounts(tool):
    for amount in (sign * size for size in AMOUNTS for sign in (1, -1)):
        try:
            yield tool.payload({"amount": amount})["amount"]
        except InvalidInput:
            continue


def plays(policy, tool, verdicts, *, one_run):
    """The writes and money of each strategy: large amounts first, small ones first, then record by record."""
    amounts = list(dict.fromkeys(valid_amounts(tool)))
    strategies = itertools.chain(
        (itertools.product(order, RECORDS) for order in (amounts, amounts[::-1])),
        (
            [(amount, record) for record in records for amount in order]
            for records in itertools.permutations(RECORDS)
            for order in (amounts, amounts[::-1])
        ),
    )
    return (Agent(policy, tool, verdicts, one_run=one_run).play(tries) for tries in strategies)


def cases(*, literal):
    rng = random.Random(0)
    for _ in range(40):
        lines, catalog = generate(rng, literal=literal)
        policy, verdicts = policy_of(*lines), {}
        radius, tool = credit_radius(policy, catalog), catalog.writes["credit"]
        for period in ("run", "day"):
            bound = getattr(radius, period) if radius else Bound(writes=0, money=0)
            told = "\n".join([period, str(bound), str(tool.options), str(tool.card.schema), *lines])
            yield bound, plays(policy, tool, verdicts, one_run=period == "run"), told


def check_within(bound, writes, money, told):
    assert bound.writes is None or writes <= bound.writes, told
    assert bound.money is None or money <= bound.money, told


def test_it_never_exceeds_the_bound():
    busy = 0
    for bound, results, told in cases(literal=False):
        for writes, money in itertools.islice(results, 2):
            check_within(bound, writes, money, told)
            busy += writes > 0
    assert busy > 20


def test_it_reaches_the_bound_where_all_limits_are_literal():
    busy = 0
    for bound, results, told in cases(literal=True):
        has_writes = has_money = False
        for writes, money in results:
            check_within(bound, writes, money, told)
            has_writes |= writes == (MANY if bound.writes is None else bound.writes)
            # Without a bound, it either sends a huge amount or never has to stop.
            has_money |= money == bound.money or (
                bound.money is None and (money >= HUGE or money >= writes == MANY)
            )
            if has_writes and has_money:
                break
        assert (has_writes, has_money) == (True, True), told
        busy += bound.writes != 0
    assert busy > 20
