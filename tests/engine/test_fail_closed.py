"""Ways around the policy that an agent might try, judged by what reaches the receiver."""

from decimal import Decimal

import pytest

from blastwall import Context, Preview, Toolkit, Write
from blastwall_client.errors import ConfigError, Forbidden
from tests.world import POLICY, codes, eventually

TIER_1 = {"tier": 1, "owner": "oda", "on_misfire": "Tell ops."}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def shop(make_world, paid):
    def make(rules, shares_target=False, **options):
        kit = Toolkit()

        @kit.write(**TIER_1, amount="amount", **options)
        class Pay(Write):
            order: str
            amount: Decimal

            def preview(self, ctx):
                return Preview(target=f"order/{self.order}", attributes={"paid": Decimal("200.00")})

            def apply(self, ctx):
                paid.append((self.order, self.amount))

        @kit.read
        def find_salary(ctx: Context, name: str = "boss") -> int:
            return 90_000

        Pay.shares_target = shares_target
        return make_world(policy=POLICY + rules, toolkits=[kit])

    return make


@pytest.mark.parametrize("limited", ["args.amount", "total.run"])
def test_an_amount_is_held_to_an_attribute_by_value_live_and_in_what_if(shop, paid, limited):
    rule = f"p, ana, use, pay, *, {limited} <= paid, allow\n"
    world = shop(rule)
    for amount in ("1000000", "30", "200"):
        world.outside().write("pay", order="1", amount=amount)
    assert paid == [("1", 30), ("1", 200)]

    changed = world.ivy.simulate(POLICY + rule.replace("<=", "!="))
    assert changed.changes == {"deny → allow": 1, "allow → deny": 1}


def test_no_other_spelling_of_an_id_gets_past_a_rule(shop, paid):
    rules = "p, ana, use, pay, order/ana/*, true, allow\np, ana, use, pay, order/ana/caf\xe9, true, deny\n"
    world = shop(rules)
    spellings = ["ana/cafe\u0301", "ana/caf\xe9 ", "ana/../ben/1", "ana/%2e%2e/ben/1", "ana/1"]
    assert [world.outside().write("pay", order=order, amount=1).state for order in spellings] == [
        *["denied"] * 2,
        *["failed"] * 2,
        "applied",
    ]
    assert paid == [("ana/1", 1)]


@pytest.mark.parametrize("amount", ["-1000000", "1e1000000", "-1e1000000"])
def test_an_amount_that_is_no_sum_of_money_is_a_bad_argument(shop, paid, amount):
    agent = shop("p, ana, use, pay, *, args.amount <= 100, allow\n").outside()
    assert (agent.call("pay", order="1", amount=amount).error.code, paid) == ("bad_arguments", [])
    assert agent.finish().status == "completed"


def test_a_deny_on_every_verb_closes_reads_and_one_on_use_does_not(shop):
    world = shop("p, ben, *, *, *, true, deny\np, ana, use, *, *, true, deny\n")
    assert world.outside("ben").call("find_salary").error.code == "tool_forbidden"
    assert world.outside("ana").call("find_salary").result == 90_000
    with pytest.raises(Forbidden, match="forbids ben"):
        world.ben.search("salary")


def test_a_deny_of_read_closes_one_tool_under_its_condition(shop):
    agent = shop("p, role:sales, read, find_salary, *, args.name != user, deny\n").outside()
    assert agent.call("find_salary").error.code == "tool_forbidden"
    assert agent.call("find_salary", name="ana").result == 90_000
    assert agent.call("find_customers").result


def test_a_deny_of_unasked_holds_a_tier_1_write(shop, paid):
    world = shop("p, ana, use, pay, *, true, allow\np, ana, unasked, pay, *, args.amount > 5, deny\n")
    assert codes(world.outside().write("pay", order="1", amount=6)) == ["needs_approval"]
    assert world.outside().write("pay", order="1", amount=5).state == "applied"


@pytest.mark.parametrize(
    "line", ["p, ana, use, pay, order/:id, true, deny", "p, ana, use, pya, *, true, deny"]
)
def test_a_deny_that_would_apply_to_nothing_leaves_the_last_policy_in_force(shop, logs, line):
    world = shop("")
    (world.rig.folder / "policy.csv").write_text(f"p, ana, use, pay, *, true, allow\n{line}\n")
    refusal = eventually(lambda: [entry for entry in logs if entry["event"] == "policy_refused"])
    assert "line 2" in refusal[0]["cause"]
    assert world.outside().write("pay", order="1", amount=1).state == "denied"


def test_a_total_by_target_is_refused_for_a_tool_with_one_target(shop):
    with pytest.raises(ConfigError, match="one target"):
        shop("p, ana, use, pay, *, total.target <= 100, allow\n", shares_target=True)
