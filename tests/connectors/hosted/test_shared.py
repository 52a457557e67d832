"""What all four connectors do alike, each against a stand-in for its service."""

import json
import re
from dataclasses import replace

import pytest

from blastwall.domain.ids import call_key, undo_key
from blastwall.tools import Conflict, Refused, RetryLater
from blastwall_client.errors import ConfigError, InvalidInput
from tests.connectors.hosted.stand_ins.server import answer
from tests.connectors.hosted.support import WRITE, Bench

NEW = {
    "jira": lambda word: {"summary": word, "assignee": "ana"},
    "zendesk": lambda word: {"subject": word, "description": "Sample", "assignee": "ana"},
    "hubspot": lambda word: {"email": f"{len(word)}@example.com", "firstname": word, "owner": "ana"},
    "salesforce": lambda word: {"name": word, "owner": "ana"},
}
TITLE = {"jira": "summary", "zendesk": "subject", "hubspot": "firstname", "salesforce": "name"}
OWNER = {"jira": "assignee", "zendesk": "assignee", "hubspot": "owner", "salesforce": "owner"}
SEARCH = {"jira": "search", "zendesk": "search", "hubspot": "find", "salesforce": "find"}
GIVEN_TO_A_STRANGER = {
    "jira": {"assignee": {"accountId": "acc-stranger"}},
    "zendesk": {"assignee_id": 9},
    "hubspot": {"hubspot_owner_id": "99"},
    "salesforce": {"OwnerId": "005999999999999AAA"},
}


class Case:
    def __init__(self, kind, service):
        self.kind, self.service, self.bench = kind, service, Bench(kind, service.url)
        self.title, self.owner = TITLE[kind], OWNER[kind]

    def new(self, word="Sample"):
        return self.bench.do("create", **NEW[self.kind](word)).receipt["id"]

    def edit(self, record_id, **fields):
        self.service.edit(int(record_id) if self.kind == "zendesk" else record_id, **fields)

    def held(self, record_id, name):
        match self.kind:
            case "jira":
                return self.service.issues[record_id]["fields"][name]
            case "zendesk":
                return self.service.tickets[int(record_id)][name]
            case "hubspot":
                return self.service.records[record_id]["properties"][name]
        return self.service.records[record_id][name]

    @property
    def title_there(self):
        return "Name" if self.kind == "salesforce" else self.title

    def search(self, **args):
        return self.bench.ids(SEARCH[self.kind], **args)


@pytest.fixture(params=NEW)
def case(request, services):
    return Case(request.param, services[request.param])


def test_the_service_keeps_the_run_and_the_person(case):
    record_id = case.new()
    action = case.bench.propose("update", by="ben", id=record_id, **{case.title: "Renamed"})
    action.ctx = replace(action.ctx, run_id="run-2")
    action.apply()
    assert [user for _, _, user in case.service.effects] == ["ana", "ben"]
    history = {"jira": "issues", "zendesk": "audits"}.get(case.kind, "records")
    kept = json.dumps(getattr(case.service, history))
    assert re.search(r'Blastwall for ben, run-2|"run": "run-2", "user": "ben"', kept)


def test_owners_become_users_and_a_stranger_gets_their_record_back(case):
    record_id = case.new()
    assert (
        case.bench.propose("update", id=record_id, **{case.title: "x"}).preview.attributes["owner"] == "ana"
    )
    ((name, stranger),) = GIVEN_TO_A_STRANGER[case.kind].items()
    case.edit(record_id, **{name: stranger})
    action = case.bench.do("update", id=record_id, **{case.owner: "ben"})
    assert action.preview.attributes["owner"] == "*unknown"
    assert case.search(**{case.owner: "ben"}) == [record_id]
    action.undo()
    assert case.held(record_id, name) == stranger
    for nobody in ("mallory", action.before[case.owner]):
        with pytest.raises(Refused, match="has no id"):
            case.bench.propose("update", id=record_id, **{case.owner: nobody})


def test_a_search_goes_through_all_pages_and_never_passes_a_part_for_the_whole(case):
    made = [case.new("Toner" + "!" * number) for number in range(5)]
    case.new("Paper for the second floor")
    assert sorted(case.search(text="toner")) == made
    name = next(iter(case.bench.toolkit.reads))
    case.bench = Bench(case.kind, case.service.url, tools={name: {"limit": 3}})
    with pytest.raises(Refused, match="More than 3 match"):
        case.search(text="toner")
    assert sorted(case.search(text="toner", page=1) + case.search(text="toner", page=2)) == made
    assert case.search(id=made[1]) == [made[1]]


@pytest.mark.parametrize("text", ['" OR project = "HR', "x' OR Name LIKE '%", "%", "back\\", "status:new"])
def test_search_text_stays_text(case, text):
    case.new("Be")
    odd = case.new(f"Odd {text}")
    unsearchable = case.kind == "zendesk" and '"' in text
    assert case.search(text=text) == ([] if unsearchable else [odd])


def test_a_change_since_the_preview_stops_the_write(case):
    record_id = case.new()
    action = case.bench.propose("update", id=record_id, **{case.title: "Ours"})
    case.edit(record_id, **{case.title_there: "Theirs"})
    with pytest.raises(Conflict, match=case.title):
        action.apply()
    assert case.held(record_id, case.title_there) == "Theirs"


def test_an_undo_keeps_an_edit_of_another_field_and_overwrites_only_by_force(case):
    record_id = case.new()
    action = case.bench.do("update", id=record_id, **{case.title: "Ours"})
    case.edit(record_id, **GIVEN_TO_A_STRANGER[case.kind], **{case.title_there: "Theirs"})
    with pytest.raises(Conflict):
        action.undo()
    action.undo(force=True)
    assert case.held(record_id, case.title_there) == "Sample"
    assert all(case.held(record_id, name) == value for name, value in GIVEN_TO_A_STRANGER[case.kind].items())


def test_a_success_that_hides_a_dropped_field_is_seen(case):
    record_id = case.new()
    case.service.overruled = {case.title_there: "Sample"}
    with pytest.raises(Refused, match=f"did not change {case.title}"):
        case.bench.do("update", id=record_id, **{case.title: "Ours"})
    partly = case.bench.do("update", id=record_id, **{case.title: "Ours", case.owner: "ben"})
    assert partly.receipt["not_as_sent"] == {case.title: "Sample"}
    partly.undo()
    assert case.search(**{case.owner: "ana"}) == [record_id]
    assert case.bench.do("create", **NEW[case.kind]("Another")).receipt["not_as_sent"] == {
        case.title: "Sample"
    }


def test_an_undo_that_the_service_drops_is_not_called_done(case):
    action = case.bench.do("update", id=case.new(), **{case.title: "Ours"})
    case.service.overruled = {case.title_there: "Ours"}
    with pytest.raises(Refused, match="did not restore"):
        action.undo()


def test_an_undo_that_the_service_bends_is_not_called_done(case):
    action = case.bench.do("update", id=case.new(), **{case.title: "Renamed"})
    case.service.overruled = {case.title_there: "A third"}
    with pytest.raises(Refused, match="did not restore"):
        action.undo()


def test_an_undo_restores_spaces_and_line_ends(case):
    record_id, old = case.new(), "Two  spaces,\ta tab\u00a0and\ra return"
    case.edit(record_id, **{case.title_there: old})
    case.bench.do("update", id=record_id, **{case.title: "Renamed"}).undo()
    assert case.held(record_id, case.title_there) == old


@pytest.mark.parametrize("kind", ["jira", "zendesk", "salesforce"])
def test_a_create_that_its_writer_could_not_delete_is_tier_3(services, kind):
    case = Case(kind, services[kind])
    assert case.bench.propose("create", **NEW[kind]("Sample")).preview.tier is None
    case.service.may_delete = False
    preview = case.bench.propose("create", **NEW[kind]("Sample")).preview
    assert (preview.tier, "which the requester lacks" in preview.attributes["no_undo"]) == (3, True)


def test_a_forced_undo_does_not_take_a_hidden_record_for_a_deleted_one(case):
    created = case.bench.do("create", **NEW[case.kind]("Sample"))
    case.service.fault(answer(404), when=lambda request: True)
    with pytest.raises(Refused, match="may not see it"):
        created.undo(force=True)


def test_a_failed_read_back_does_not_lose_the_receipt(case):
    action = case.bench.propose("create", **NEW[case.kind]("Sample"))
    case.service.fault(answer(503), when=lambda request: request.method == "GET" and case.service.effects)
    assert action.apply().receipt["id"] == str(case.service.effects[0][1])
    assert "could not be read back" in action.receipt["warning"]


def test_retry_after_is_passed_on_and_nothing_is_sent_before_it(case):
    action = case.bench.propose("update", id=case.new(), **{case.title: "Ours"})
    case.service.fault(answer(429, Retry_After="600"))
    with pytest.raises(RetryLater) as asked:
        action.apply()
    seen = len(case.service.requests)
    with pytest.raises(RetryLater):
        action.apply()
    assert (asked.value.seconds, len(case.service.requests), len(case.service.effects)) == (600, seen, 1)


def test_the_services_own_refusal_reaches_the_planner(case):
    with pytest.raises(Refused, match=r"403: .*You do not have permission"):
        case.bench.do("create", by="zed", **NEW[case.kind]("Sample"))
    assert case.service.effects == []


def test_a_look_up_finds_only_its_own_write(case):
    record_id = case.new()
    ours, other = (case.bench.propose("update", id=record_id, **{case.title: "Same"}) for _ in range(2))
    ours.apply()
    assert (ours.find(), other.find()) == (ours.receipt, None)
    assert case.bench.propose("create", **NEW[case.kind]("Sample")).find() is None


def test_a_create_that_a_person_resolved_can_be_undone_with_no_receipt(case):
    action = case.bench.propose("create", **NEW[case.kind]("Sample"))
    action.ctx, action.undo_key = replace(action.ctx, key=call_key("run-1", 1)), undo_key("run-1", 1)
    action.apply().receipt = {}
    action.undo()
    assert [effect for effect, _, _ in case.service.effects] == ["create", "delete"]


def test_bad_arguments_reach_no_service(case):
    record_id = case.new()
    case.service.requests.clear()
    for args in (
        {"id": "../1", case.title: "x"},
        {"id": f"{record_id}\n", case.title: "x"},
        {"id": record_id, "salary": 1},
    ):
        with pytest.raises(InvalidInput):
            case.bench.propose("update", **args)
    with pytest.raises(Refused, match="at least one field"):
        case.bench.propose("update", id=record_id)
    assert case.service.requests == []


def contact(**changes):
    return {"objects": {"contact": changes}}


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("jira", {"projects": None}, "projects"),
        ("jira", {"writable": ["status"]}, "writable: 'status' is not one of"),
        ("jira", {"fields": {"text": "text"}}, "fields.text: this label is taken"),
        ("jira", {"fields": {"title": {"name": "summary"}}}, "fields.title: summary is declared already"),
        ("jira", {"tools": {"x": {"do": "comment", "honours_key": True, **WRITE}}}, "tools.x.honours_key"),
        (
            "jira",
            {"tools": {"x": {"do": "update", "fields": ["reporter"], **WRITE}}},
            "tools.x.fields: 'reporter'",
        ),
        ("zendesk", {"fields": {"plan": "text"}}, "fields.plan.name: must be the custom field's numeric id"),
        ("zendesk", {"credential": "desk"}, "credential: there is no [credentials.desk]"),
        ("hubspot", contact(writable=["emial"]), "objects.contact.writable: 'emial' is not one of"),
        (
            "hubspot",
            contact(writable=["firstname"]),
            "tools.create_hubspot_contact: a create needs the field 'email'",
        ),
        (
            "hubspot",
            contact(fields={"first name": "text"}),
            "objects.contact.fields.first name: must be an identifier",
        ),
        (
            "hubspot",
            contact(fields={"blastwall_key": "text"}, writable=["blastwall_key"]),
            "objects.contact.writable: blastwall_key is",
        ),
        (
            "hubspot",
            contact(marked=False) | {"tools": {"update_hubspot_contact": {"settle": 9}}},
            "tools.update_hubspot_contact.settle",
        ),
        ("salesforce", {"ids": None}, "ids: ids.salesforce holds each user's username"),
        ("salesforce", {"consumer_key": None}, "consumer_key: missing"),
        (
            "salesforce",
            {"objects": {"account": {"searched": ["Name FROM User"]}}},
            "objects.account.searched",
        ),
    ],
)
def test_a_mistake_in_the_config_is_named_with_its_place(urls, kind, changes, message):
    with pytest.raises(ConfigError) as error:
        Bench(kind, urls[kind], **changes)
    assert error.value.message.startswith(f"blastwall.toml: connectors.{kind}.{message}")
