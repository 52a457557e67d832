"""Row rules and masks, on results in the shapes that tools return."""

import json
import random

import pytest

from blastwall.domain.people import Person
from blastwall.domain.planning import Outcome, ToolCard
from blastwall.policies.lint import refusals
from blastwall.policies.policy import Policy
from blastwall.policies.reads import ReadFilter
from blastwall.tools.catalog import Catalog
from blastwall_client.errors import ConfigError
from blastwall_client.verdicts import Notice

ANA = Person(name="ana", fields={"region": "EU"}, roles=("role:interns",))
REGION = "p, *, read, *, *, region != user.region, deny, Customers are served from their own region"
SALARY = "m, role:interns, find, salary, true"
EU, US = {"id": 1, "name": "Acme", "region": "EU"}, {"id": 2, "name": "Globex", "region": "US"}


def rules(lines, user=ANA, builtin=None, args=None):
    card = ToolCard(name="find", description="", schema={}, writes=False, builtin=builtin)
    return ReadFilter.of(Policy(lines), user, "default", card, args or {})


def told(lines, result, **options):
    return rules(lines, **options).apply(Outcome(result=result))


@pytest.mark.parametrize(
    ("result", "left"),
    [
        ([EU, US], [EU]),
        ([US], []),
        ([EU, {"id": 3, "name": "Globex"}, "Globex", 7], [EU]),
        ([[EU, US], [US]], [[EU]]),
        ({"data": [EU, US]}, {"data": [EU]}),
        ({"items": [EU], "total": 2, "facets": {"US": 1}}, {"items": [EU]}),
        ({"items": [US], "total": 1}, []),
        ([{"id": "p1", "count": 2, "rows": [EU, US]}], [{"rows": [EU]}]),
        ({"data": {"edges": [{"node": EU}, {"node": US}]}}, {"data": {"edges": [{"node": EU}]}}),
        ({"Acme": [EU], "Globex": [US]}, {"Acme": [EU]}),
        ({"Acme": EU, "Globex": US}, {"Acme": EU}),
        (EU | {"parent": US}, EU),
        (EU | {"branches": [EU, US], "count": 2, "sums": {"paid": "7.50"}}, EU | {"branches": [EU]}),
    ],
)
def test_denied_rows_are_dropped_with_all_that_may_come_from_them(result, left):
    outcome = told(REGION, result)
    assert outcome.result == left
    assert "Customers are served from their own region." in outcome.left_out.message
    assert "Globex" not in outcome.left_out.message


@pytest.mark.parametrize(
    "result", [[EU], EU | {"notes": [{"text": "Hi"}], "size": 3}, [], None, {"data": []}]
)
def test_a_result_that_breaks_no_rule_is_left_as_it_is(result):
    assert told(REGION, result) == Outcome(result=result)


@pytest.mark.parametrize("result", [US, {"data": US}, "Globex", 2, {"count": 2}, {"text": "Globex,US"}])
def test_a_result_with_no_row_that_passes_is_withheld(result):
    outcome = told(REGION, result)
    assert (outcome.result, outcome.error.code) == (None, "left_out")
    assert "Globex" not in outcome.error.message


def test_a_row_that_cannot_be_decided_is_dropped():
    assert told(REGION, [EU], user=Person(name="zed")).result == []
    assert told('p, *, read, *, *, region == "US", deny', [{"region": "[masked]"}]).result == []
    assert "`size > 5`" in told("p, *, read, *, *, size > 5, deny", [{"size": "big"}]).left_out.message


def test_a_row_may_lack_a_field_that_the_rule_asks_about_with_has():
    line, secret = "p, *, read, *, *, has(row.secret) and row.secret, deny", US | {"secret": True}
    assert told(line, {"items": [EU, secret], "total": 2}).result == {"items": [EU]}
    assert told(line, EU).result == EU
    assert told(line, {"count": 2}).error


def test_a_row_cannot_pass_itself_off_as_a_built_in_name():
    line = 'p, *, read, *, *, row.user != user or row["Sales Region"] == "US", deny'
    rows = [{"user": name, "Sales Region": region} for name in ("ana", "ben") for region in ("EU", "US")]
    assert told(line, rows).result == rows[:1]


def test_a_rule_that_is_decided_without_a_row_leaves_the_tool_open_or_closes_it():
    assert told('p, *, read, *, *, user.region != "EU" and region == "EU", deny', "text").result == "text"
    assert rules('p, *, read, *, *, user.region == "EU" or region == "EU", deny').refusal({})


def test_no_denied_row_survives_in_any_nesting():
    dice = random.Random(7)

    def value(depth):
        kind = dice.choice(["row", "list", "wrapper"] if depth else ["row"])
        if kind == "list":
            return [value(depth - 1) for _ in range(dice.randrange(4))]
        members = {f"k{n}": value(depth - 1) for n in range(dice.randrange(3) if depth else 0)}
        return members | (dice.choice([EU, US]) if kind == "row" else {})

    shown = [json.dumps(told(REGION, value(4)).result) for _ in range(300)]
    assert not any("Globex" in text for text in shown)
    assert sum("Acme" in text for text in shown) > 100


@pytest.mark.parametrize("line", [REGION, SALARY])
def test_the_error_of_a_tool_is_not_passed_on(line):
    outcome = rules(line).apply(Outcome(error=Notice(code="refused", message="57 rows, such as Globex")))
    assert outcome.error.code == "refused"
    assert "57" not in outcome.error.message


def test_a_mask_covers_its_field_at_any_depth_for_those_it_names():
    result = {"people": [{"Salary": 1, "boss": {"salary": {"base": 2}}, "name": "Ben"}]}
    outcome = told(f"{SALARY}, Pay is for HR", result)
    assert outcome.result == {
        "people": [{"Salary": "[masked]", "boss": {"salary": "[masked]"}, "name": "Ben"}]
    }
    assert outcome.left_out.message == "Some of the result is left out. Pay is for HR."
    assert told(SALARY, result, user=Person(name="lee")) == Outcome(result=result)


def test_a_mask_may_name_a_path_and_ask_about_the_row():
    rows = [{"name": name, "pay": {"base": 1, "day": 28}} for name in ("ana", "ben")] + [{"pay": {"base": 1}}]
    left = told("m, *, find, pay.b*, name != user", rows).result
    assert [row["pay"]["base"] for row in left] == [1, "[masked]", "[masked]"]
    assert left[1]["pay"]["day"] == 28


def test_row_rules_see_the_unmasked_row():
    lines = f"{SALARY}\np, *, read, find, *, salary > 5, deny"
    assert told(lines, [{"id": 1, "salary": 5}, {"id": 2, "salary": 6}]).result == [
        {"id": 1, "salary": "[masked]"}
    ]


def test_a_result_without_fields_cannot_be_masked_and_is_withheld():
    assert told(SALARY, 90_000).error.code == "left_out"
    assert told("m, *, *, salary, true", {"text": "name,salary\nben,9"}).error.code == "left_out"
    assert told("m, *, *, salary, true", "4").result == "4"


@pytest.mark.parametrize(
    "args", [{"salary": 9}, {"minSalary": 0}, {"sort": "-salary"}, {"where": [{"field": "salary"}]}]
)
def test_a_call_cannot_search_by_a_masked_field(args):
    assert rules(SALARY).refusal(args).code == "tool_forbidden"
    assert rules(SALARY).refusal({"name": "Salaryman", "salary": None}) is None


def test_passages_are_rows_and_queries_over_documents_are_closed():
    passages = [{"collection": "hr", "text": "Leave"}, {"collection": "crm", "text": "salary: 9"}]
    found, line = (
        {"items": passages, "notes": ["Did you mean pay.csv?"]},
        'p, *, read, *, *, collection == "hr", deny',
    )
    assert told(line, found, builtin="search").result == {"items": passages[1:], "notes": []}
    assert told(SALARY, found, builtin="search").result == {"items": passages[:1], "notes": []}
    assert all(rules(each, builtin="query").refusal({}) for each in (line, SALARY))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("m, *, find, salary", "5 fields"),
        ("m, *, find, salary, true, deny", "effect too many"),
        ("m, *, find, salary, bonus, true", "each field a line"),
        ("m, *, find, row.salary, true", "write 'salary'"),
        ("m, *, find, salary|bonus, true", "only wildcard"),
        ("m, interns, find, salary, true", "role:interns"),
        ('p, *, read, find, *, "secret" in row, deny', "name a field of the row"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(line, cause):
    with pytest.raises(ConfigError, match=f"line 2: .*{cause}"):
        Policy(f"g, ana, role:interns\n{line}")


def test_a_mask_on_a_tool_that_does_not_exist_is_broken():
    assert [(problem.line, problem.severity) for problem in refusals(SALARY, Catalog({}))] == [(1, "broken")]
