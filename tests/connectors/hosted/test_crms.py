"""What is HubSpot's and Salesforce's own, against stand-ins."""

import pytest

from blastwall.connectors.rest import InDoubt
from blastwall.tools import Conflict, Credential, Refused, RetryLater
from blastwall_client.errors import InvalidInput
from tests.connectors.hosted.stand_ins.salesforce import USERS
from tests.connectors.hosted.stand_ins.server import answer, lost_reply
from tests.connectors.hosted.support import WRITE, Bench, key_pair


def tools(noun):
    writes = {f"{do}_{noun}": {"do": do, "object": noun, **WRITE} for do in ("create", "update")}
    return writes | {f"find_{noun}": {"do": "find", "object": noun}}


def with_more_objects(kind, url, vehicle, names, note, title):
    types = {"plate": "text", "seats": "integer", "electric": "boolean", "regions": "list", "owner": "user"}
    fields = {label: {"name": name, "type": types[label]} for label, name in zip(types, names, strict=True)}
    objects = {
        "vehicle": {"name": vehicle, "fields": fields, "writable": ["plate", "seats", "electric", "regions"]},
        "note": {"name": note, "fields": {"title": {"name": title}}, "writable": ["title"], "marked": False},
    }
    return Bench(kind, url, objects=objects, tools=tools("vehicle") | tools("note"))


@pytest.fixture
def hubspot(services):
    return services["hubspot"]


@pytest.fixture
def salesforce(services):
    return services["salesforce"]


@pytest.fixture(scope="module")
def benches(urls):
    spelled = ["plate", "seats", "electric", "regions", "hubspot_owner_id"]
    in_any_case = ["name", "Seats__c", "Electric__c", "Regions__c", "OwnerId"]
    return {
        "hubspot": with_more_objects("hubspot", urls["hubspot"], "2-1234", spelled, "notes", "hs_note_body"),
        "salesforce": with_more_objects(
            "salesforce", urls["salesforce"], "Vehicle__c", in_any_case, "Note", "Title"
        ),
    }


@pytest.fixture(params=["hubspot", "salesforce"])
def crm(request, services, benches):
    return services[request.param], benches[request.param]


def stored(service, number):
    record = service.records[number]
    return {
        name.lower().removesuffix("__c"): value for name, value in record.get("properties", record).items()
    }


def test_a_custom_object_keeps_its_types(crm):
    service, bench = crm
    created = bench.do("create_vehicle", plate="B 1", seats=4, electric=False, regions=["south", "north"])
    number = created.receipt["id"]
    action = bench.do("update_vehicle", id=number, plate="B 2", seats=None, electric=True, regions=[])
    assert action.before == {"plate": "B 1", "seats": 4, "electric": False, "regions": ["north", "south"]}
    assert "warning" not in created.receipt | action.receipt
    assert not stored(service, number)["seats"]
    action.undo()
    assert (str(stored(service, number)["seats"]), stored(service, number)["regions"]) == ("4", "north;south")
    assert (bench.ids("find_vehicle", seats=4, electric=False), bench.ids("find_vehicle", seats=5)) == (
        [number],
        [],
    )
    with pytest.raises(InvalidInput, match="owner"):
        bench.propose("update_vehicle", id=number, owner="ben")


def test_a_repeated_create_neither_doubles_nor_overwrites_though_search_lags(crm):
    service, bench = crm
    service.lagging = True
    action = bench.do("create_vehicle", plate="B 1", seats=4)
    number = action.receipt["id"]
    bench.do("update_vehicle", by="ben", id=number, seats=7)
    assert action.apply().receipt["id"] == number
    assert (list(service.records), str(stored(service, number)["seats"])) == ([number], "7")


def test_an_object_with_no_markers_promises_nothing_after_a_lost_reply(crm):
    service, bench = crm
    action = bench.propose("create_note", title="Called.")
    service.fault(lost_reply)
    with pytest.raises(InDoubt):
        action.apply()
    assert (len(service.records), action.find(), action.tool.options.honours_key) == (1, None, False)
    bench.do("create_note", title="Called again.").undo()
    assert (len(service.records), len(service.recycled)) == (1, 1)


def test_hubspot_refuses_a_duplicate_within_a_207_and_with_a_409(hubspot, benches):
    hubspot.seed(email="kim@example.com")
    with pytest.raises(Refused, match="already exists"):
        benches["hubspot"].do("create", email="Kim@example.com")
    with pytest.raises(Refused, match="already exists"):
        benches["hubspot"].do("update", id=hubspot.seed(), email="kim@example.com")
    assert hubspot.effects == []


def test_hubspot_creates_nothing_by_a_key_that_is_not_unique(hubspot, benches):
    hubspot.unique.clear()
    with pytest.raises(Refused, match="non-unique property blastwall_key"):
        benches["hubspot"].do("create", email="kim@example.com")
    assert hubspot.records == {}


def test_hubspot_does_not_move_a_stage_back_and_says_nothing(hubspot, benches):
    with pytest.raises(Refused, match="did not change stage"):
        benches["hubspot"].do("update", id=hubspot.seed(lifecyclestage="customer"), stage="lead")


def test_hubspot_finds_an_update_beneath_a_later_one(hubspot, benches):
    number = hubspot.seed()
    first, _ = (benches["hubspot"].do("update", id=number, firstname=name) for name in ("Kim", "Kimberly"))
    assert first.find()["id"] == number


def test_salesforce_answers_412_to_a_write_that_would_overwrite(salesforce, benches):
    number = salesforce.seed(Name="Acme")
    action = benches["salesforce"].propose("update", id=number[:15], rating="Hot")
    salesforce.just_before_the_next_write(lambda: salesforce.edit(number, Rating="Cold"))
    with pytest.raises(Conflict, match="412"):
        action.apply()
    assert (salesforce.records[number]["Rating"], action.preview.target) == ("Cold", f"account/{number}")


def test_salesforces_assignment_rules_change_no_owner(salesforce, benches):
    salesforce.assignment_rule = {"OwnerId": "00G000000000001AAA"}
    number = benches["salesforce"].do("create", name="Acme").receipt["id"]
    benches["salesforce"].do("update", id=number, rating="Hot").undo()
    assert salesforce.records[number]["OwnerId"] == USERS["ana"]


def test_salesforce_keeps_a_record_under_which_somebody_has_put_another(salesforce, benches):
    created = benches["salesforce"].do("create", name="Acme")
    salesforce.seed("Note", ParentId=created.receipt["id"])
    with pytest.raises(Conflict, match="gained Note records"):
        created.undo()
    assert salesforce.recycled == {}


@pytest.mark.parametrize(
    "edit", [{"source": "CRM_UI", "phone": "555"}, {"source": "CALCULATED", "num_notes": "1"}]
)
def test_hubspot_keeps_a_record_with_a_persons_work_in_unlisted_properties(hubspot, benches, edit):
    worked_on, automated = (benches["hubspot"].do("create", email=f"{name}@example.com") for name in "ab")
    hubspot.edit(worked_on.receipt["id"], **edit)
    hubspot.edit(automated.receipt["id"], source="AUTOMATION_PLATFORM", phone="555")
    with pytest.raises(Conflict, match="has gained"):
        worked_on.undo()
    automated.undo()
    assert list(hubspot.records) == [worked_on.receipt["id"]]


def test_a_number_that_no_float_holds_is_restored_with_every_digit(hubspot, benches):
    number = hubspot.seed("2-1234", seats="12345678901234567.89")
    assert benches["hubspot"].read("find_vehicle", id=number)[0]["seats"] == "12345678901234567.89"
    benches["hubspot"].do("update_vehicle", id=number, seats=1).undo()
    assert stored(hubspot, number)["seats"] == "12345678901234567.89"


def test_salesforces_spent_quota_passes_though_it_is_a_403(salesforce, benches):
    salesforce.fault(
        answer(403, [{"errorCode": "REQUEST_LIMIT_EXCEEDED", "message": "TotalRequests Limit exceeded."}])
    )
    with pytest.raises(RetryLater):
        benches["salesforce"].do("create", name="Acme")


def test_salesforce_logs_in_once_per_person_and_again_when_a_session_ends(salesforce, urls):
    bench, (key, public) = Bench("salesforce", urls["salesforce"]), key_pair()

    def create(user, secret=key):
        bench.do(
            "create",
            name="Acme",
            credential=Credential(kind="impersonate", secret=secret, subject=f"{user}@example.com"),
        )

    for user in ("ana", "ben", "ana"):
        create(user)
    assert sorted(salesforce.sessions.values()) == ["ana", "ben"]
    salesforce.sessions.clear()
    with pytest.raises(RetryLater):
        create("ben")
    create("ben")
    with pytest.raises(Refused, match=r"does not let Blastwall act as mallory@example.com.*hasn't approved"):
        create("mallory")
    for wrong in ("not a key", public.decode()):
        with pytest.raises(Refused, match="no private RSA key"):
            create("lee", wrong)
    assert [user for _, _, user in salesforce.effects] == ["ana", "ben", "ana", "ben"]


def test_a_field_of_another_type_than_the_config_says_is_named(salesforce, benches):
    with pytest.raises(Refused, match="has seats as integer"):
        benches["salesforce"].read("find_vehicle", id=salesforce.seed("Vehicle__c", Seats__c="many"))
