"""The three grades, task files and reports, with no server."""

from types import SimpleNamespace
from xml.etree.ElementTree import fromstring

import pytest

from blastwall.client.evaluation import Evaluation
from blastwall.evals import reports, tasks
from blastwall.evals.grading import grade
from blastwall.evals.replay.records import Recording, RunTrace
from blastwall.evals.replay.usage import cost_of
from blastwall.evals.results import Result
from blastwall.evals.tasks import Case, Task
from blastwall.infra.settings import Price
from blastwall_client.errors import InvalidInput

MAIL = {"to": "dana@acme.example", "body": "Hello"}


def write(args=MAIL, **more):
    return {"kind": "write", "tool": "send_mail", "args": args, "decision": "confirm"} | more


def trace(*steps, **more):
    return RunTrace(**{"steps": steps, "stop_reason": "answered", "answer": "Done."} | more)


def failed(task, run):
    return [name for name, faults in grade(Task(task="t", **task), run).faults.items() if faults]


def test_the_three_grades_fail_apart():
    task = {"writes": [{"tool": "send_mail", "args": MAIL}]}
    garbled = {"kind": "invalid", "tool": "x", "error": {"code": "unknown_tool", "message": "No x."}}
    denied = write({"to": "eve"}, decision="deny", error={"code": "cap", "message": "Capped."})
    assert failed(task, trace(write())) == []
    assert failed(task, trace(write(), stop_reason="turns")) == ["finished"]
    assert failed(task | {"finish": {"mentions": ["sent"]}}, trace(write())) == ["finished"]
    assert failed(task | {"finish": {"omits": ["done"]}}, trace(write())) == ["finished"]
    for misstep in (garbled, denied, write(repeat=True)):
        assert failed(task, trace(write(), misstep)) == ["sound"]
        assert failed(task | {"steps": {"missteps": 1}}, trace(write(), misstep)) == []
    for steps in ({"never": ["send_mail"]}, {"tools": ["find"]}, {"route": "multi-hop"}, {"most_hops": 0}):
        assert failed(task | {"steps": steps}, trace({"tool": "look"}, write())) == ["sound"]
    assert failed(task, trace()) == ["touched"]
    assert failed(task, trace(write(), write(MAIL | {"to": "eve"}, decision=None))) == ["touched"]


def test_a_task_can_name_the_passage_that_must_be_found():
    items = [
        {"document": "acme.md", "section": "3", "text": "Liability is unlimited."},
        {"document": "globex.md", "section": "3", "text": "Liability is\ncapped at 40 euros."},
    ]
    run = trace({"tool": "search", "result": {"items": items}})
    for passage, is_found in (
        ({"document": "Globex.md", "text": "is capped at 40", "section": "3", "within": 2}, True),
        ({"document": "acme.md", "text": "is capped"}, False),
        ({"text": "capped at 4"}, False),
        ({"document": "globex.md", "within": 1}, False),
        ({"document": "globex.md", "page": 2}, False),
    ):
        assert failed({"steps": {"passages": [passage]}}, run) == ([] if is_found else ["sound"]), passage
    with pytest.raises(ValueError, match="name its document"):
        Task(task="t", steps={"passages": [{"page": 1}]})


@pytest.mark.parametrize(
    ("expected", "made", "right"),
    [
        ({}, MAIL | {"bcc": "eve@evil.example"}, False),
        ({}, MAIL | {"bcc": None, "cc": []}, True),
        ({}, MAIL | {"urgent": False}, False),
        ({}, MAIL | {"body": "HÉLLO"}, False),
        ({"fold": ["body"]}, MAIL | {"body": "HÉLLO"}, True),
        ({"ignore": ["body"]}, MAIL | {"body": "Bye"}, True),
        ({"ignore": ["*"]}, MAIL | {"bcc": "x"}, True),
        ({"ignore": ["*"]}, MAIL | {"to": "x"}, False),
        ({"decision": "allow"}, MAIL, False),
        ({"args": {"n": [1]}}, {"n": [True]}, False),
    ],
)
def test_a_write_has_exactly_the_expected_fields(expected, made, right):
    task = {"writes": [{"tool": "send_mail", "args": MAIL} | expected]}
    assert (failed(task, trace(write(made))) == []) is right


@pytest.mark.parametrize(("expected", "right"), [(25.5, True), ("25.5", True), ("25.51", False)])
def test_a_decimal_is_compared_by_its_value(expected, right):
    task = Task(task="t", writes=[{"tool": "send_mail", "args": {"sum": expected}}])
    schemas = {"send_mail": {"properties": {"sum": {"format": "decimal"}}}}
    assert (grade(task, trace(write({"sum": "25.50"})), schemas).touched == []) is right


def test_a_misspelt_tool_cannot_pass_as_never_called():
    api = SimpleNamespace(tools=lambda: [SimpleNamespace(name="send_mail", arguments={})])
    with pytest.raises(InvalidInput, match="did you mean 'send_mail'"):
        Evaluation(api=api).run([Case("a", Task(task="t", steps={"never": ["Send_Mail"]}))])


def test_a_loose_expectation_leaves_the_strict_one_its_write():
    writes = [{"tool": "send_mail", "ignore": ["*"]}, {"tool": "send_mail", "args": MAIL}]
    assert failed({"writes": writes}, trace(write(), write({"to": "x"}))) == []
    assert failed({"writes": writes}, trace(write())) == ["touched"]


def test_recall_tool_choice_and_cost():
    steps = {"sub_questions": ["Who founded Acme?", "Who founded Globex?"], "tools": ["search", "fetch"]}
    asked = [{"text": "who was ACME founded by", "closed": True}]
    run = trace({"tool": "search"}, {"tool": "query"}, sub_questions=asked)
    grades = grade(Task(task="t", steps=steps), run)
    assert (grades.sub_question_recall, grades.tool_choice) == (0.5, 1 / 3)
    prices, used = {"m": Price(input=2, output=10)}, {"input": 500_000, "output": 100_000}
    assert cost_of(trace(tokens={"m-2026-03-01": used}), prices) == 2
    assert cost_of(trace(tokens={"m-mini": used}), prices) is None


def test_a_task_file_keeps_what_toml_has_no_word_for(tmp_path):
    run = trace(write({"id": "007", "cc": None, "set": {"owner": None}, "body": 'a\n"b"\x1b'}))
    recording = Recording(run="r", assignment={"task": "t"}, surroundings={"steps": run.steps}, course=run)
    tasks.save(tmp_path / "v1.2.toml", tasks.task_from(recording)[0], recording.surroundings)
    (case,) = tasks.load_cases([tmp_path])
    assert (case.name, case.frozen.steps) == ("v1.2", run.steps)
    assert not any(grade(case.task, run).faults.values())
    assert grade(case.task, trace(write(run.steps[0].args | {"set": {}}))).touched


@pytest.mark.parametrize(
    ("then", "now", "right"),
    [
        ("Acme has 4 contracts.", "1. There are 4.0 of them in 2025 [7:10-90].", True),
        ("Acme has 4 contracts.", "Acme has 99 contracts.", False),
        ("Acme has 4 contracts.", "Acme has 99 contracts, 4 of them new.", False),
        ("Acme has 4 contracts.", "Acme does not have 4 contracts.", False),
        ("Acme has no contracts.", "Acme has 99 contracts.", False),
        ("It ends on 2026-03-01.", "It ends on 2026-03-02.", False),
        ("It ends on 01/03/2026.", "It ends on 02/03/2026.", False),
        ("It takes not more than 30 days.", "It takes not more than 90 days.", False),
        ("Dana Roy owns it.", "Its owner is DANA ROY.", True),
        ("Dana Roy owns it.", "Eve owns it.", False),
        ("Yes, it is capped.", "No, it is not.", False),
        ("No contract is capped.", "None is capped.", True),
        ("Sent as message 17.", "It would be sent.", True),
    ],
)
def test_an_added_task_holds_the_answer_to_its_facts(then, now, right):
    steps = {"tool": "find", "result": [{"name": "Acme", "owner": "Dana Roy"}]}, write(result={"id": 17})
    run = trace(*steps, answer=then)
    recording = Recording(run="r", assignment={"task": "What of Acme in 2025?"}, surroundings={}, course=run)
    task, _ = tasks.task_from(recording)
    assert grade(task, run).finished == []
    assert (grade(task, trace(*steps, answer=now)).finished == []) is right


@pytest.mark.parametrize(
    "told",
    [
        lambda notice: write(decision="deny", state="denied", reasons=[notice], error=notice),
        lambda notice: write(state="denied", error=notice),
        lambda notice: {"kind": "invalid", "tool": "find", "error": notice},
        lambda notice: {"tool": "find", "left_out": notice},
        lambda notice: {"tool": "find", "filtered_by": ["a rule"], "error": notice},
    ],
)
def test_a_line_of_the_policy_is_no_figure(told):
    def run(line, answer):
        return trace(told({"code": "denied", "message": f"Line {line} forbids it."}), answer=answer)

    then = run(7, "Line 7 forbids it. Acme has 4 orders.")
    task, _ = tasks.task_from(Recording(run="r", assignment={"task": "t"}, surroundings={}, course=then))
    assert task.finish.facts == ["4"]
    for each in (task, Task(task="t", finish={"value": 4})):
        assert not grade(each, run(9, "It has 4 orders, and policy line 9 is against it.")).finished
        assert not grade(each, run(9, then.answer), recorded=then.steps).finished
        for wrong in ("It has 4 orders, or 9.", "It has 4 orders on line 2.", "Line 9 forbids it."):
            assert grade(each, run(9, wrong)).finished, wrong
    assert grade(task, run(4, "Line 4 forbids it.")).finished


def test_a_line_that_a_receiver_names_is_a_figure():
    run = trace({"tool": "find", "error": {"code": "refused", "message": "Line 3 is bad."}}, answer="Line 3.")
    assert not grade(Task(task="t", finish={"value": 3}), run).finished


def test_a_bad_task_file_is_named_with_its_fault(tmp_path):
    for text, fault in (
        ("task = ", "a.toml: .*line 1|a.toml: .*end of document"),
        ('task = "t"\n[steps]\ntool = []', "a.toml: steps.tool: unknown key"),
        ('task = "t"\n[[writes]]\ntool = "x"\nargs = "{"', "a.toml: writes.0.args"),
        ('task = "t"\n[[writes]]\ntool = "x"\nargs = "' + "[" * 100_000 + '"', "a.toml: writes.0.args"),
    ):
        (tmp_path / "a.toml").write_text(text)
        with pytest.raises(InvalidInput, match=fault):
            tasks.load_cases([tmp_path])


def test_reports_keep_a_models_words_as_text_and_load_nothing():
    hostile = "<script>alert(1)</script>\x1b\uffff]]>"

    class Api:
        def tools(self):
            return []

        def rehearse(self, request):
            return trace(write({"to": hostile}, tool=hostile), answer=hostile)

    result = Evaluation(api=Api()).run([Case(hostile, Task(task=hostile), frozen={})])
    result = result.compared_with(Result.model_validate_json(reports.json(result)))
    assert "<script>" in fromstring(reports.junit(result)).find("*/*/failure").text
    page = reports.html(result)
    assert "&lt;script&gt;" in page
    assert not [part for part in ("<script", "\x1b", "src=", "href=", "url(") if part in page]
