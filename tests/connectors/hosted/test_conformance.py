"""Every write tool of the sample configs in a real Blastwall, against stand-ins for the services."""

import os
from contextlib import contextmanager
from copy import deepcopy
from unittest.mock import patch

import pytest
import tomli_w

from blastwall.testing import CHECKS, Conformance, Rig, Trial
from tests.connectors.hosted.stand_ins.jira import document, words
from tests.connectors.hosted.stand_ins.server import answer, lost_reply, lost_request
from tests.connectors.hosted.support import CONNECTORS, USERS, key_pair, merged, sample, token
from tests.world import Outside, eventually

ROLES = """
p, role:leads, approve, *, *, requester != user, allow
p, role:leads, undo,    *, *, true,              allow
g, ana, role:sales
g, ben, role:sales
g, lee, role:leads
"""


@pytest.fixture(scope="module")
def rig(servers, urls, tmp_path_factory):
    """ben has connected no account. Jira's create and Zendesk's comment declare `settle`."""
    folder, policy = tmp_path_factory.mktemp("hosted"), ROLES
    config = {"policy": "policy.csv", "users": USERS, "knowledge": {"embeddings": False}}
    for kind, url in urls.items():
        config = merged(config, sample(kind, url))
        policy += (CONNECTORS / kind / "sample_policy.csv").read_text()
        for name, tool in config["connectors"][kind]["tools"].items():
            tool |= {"rate": "9999/hour"} if "rate" in tool else {}
            tool |= {"settle": "10m"} if name in ("create_jira_issue", "comment_zendesk_ticket") else {}
    (folder / "blastwall.toml").write_text(tomli_w.dumps(config))
    (folder / "policy.csv").write_text(policy)
    with patch.dict(os.environ, SALESFORCE_PRIVATE_KEY=key_pair()[0]), Rig(folder, servers) as rig:
        for kind in ("jira", "zendesk", "hubspot"):
            for user in ("ana", "lee"):
                rig.client(user).connect(kind, token(kind, user))
        yield rig


def trial(service, tool, args, effect, state, edit):
    @contextmanager
    def meeting(fault):
        service.fault(fault)
        yield

    return Trial(
        tool=tool,
        args=args,
        landed=lambda: sum(kind == effect and user == "ana" for kind, _, user in service.effects),
        state=lambda: deepcopy(state()),
        edit=edit,
        refusing=lambda: meeting(lambda _: service.error(403, "You do not have permission.")),
        losing_reply=lambda: meeting(lost_reply),
    )


def jira_trials(jira):
    key = jira.seed("OPS")
    issue, text = jira.issues[key], document({"type": "text", "text": "Reworded"})
    return {
        "create": (
            {"summary": "No toner"},
            "create",
            lambda: jira.issues,
            lambda: jira.say(max(jira.issues), text),
        ),
        "update": (
            {"id": key, "priority": "High", "description": "Tray 2"},
            "update",
            lambda: issue["fields"],
            lambda: jira.edit(key, priority={"name": "Low"}),
        ),
        "transition": (
            {"id": key, "status": "in progress"},
            "transition",
            lambda: issue["fields"],
            lambda: jira.edit(key, status={"name": "Done"}),
        ),
        "comment": (
            {"id": key, "body": "Looked at it."},
            "comment",
            lambda: [words(comment["body"]) for comment in issue["comments"]],
            lambda: issue["comments"][0].update(body=text),
        ),
    }


def zendesk_trials(zendesk):
    number = zendesk.seed()

    def fields():
        return {name: value for name, value in zendesk.tickets[number].items() if name != "updated_at"}

    return {
        "create": (
            {"subject": "No toner", "description": "Floor 2"},
            "create",
            lambda: zendesk.tickets,
            lambda: zendesk.edit(max(zendesk.tickets), comment={"body": "Mine."}),
        ),
        "update": (
            {"id": number, "priority": "high", "tags": ["VIP"]},
            "update",
            fields,
            lambda: zendesk.edit(number, tags=["mine"]),
        ),
        "transition": (
            {"id": number, "status": "pending"},
            "update",
            fields,
            lambda: zendesk.edit(number, status="solved"),
        ),
        "comment": (
            {"id": number, "body": "Looked at it."},
            "comment",
            lambda: [said["body"] for said in zendesk.said(number) if said["body"].strip("▇ ")],
            lambda: zendesk.said(number)[-1].update(body="Looked at ▇▇▇"),
        ),
    }


def hubspot_trials(hubspot):
    number = hubspot.seed(email="kim@example.com", lifecyclestage="lead", hubspot_owner_id="71")
    held = hubspot.records[number]["properties"]
    return {
        "create": (
            {"email": "Joe@Example.com", "owner": "ana"},
            "create",
            lambda: hubspot.records,
            lambda: hubspot.edit(max(hubspot.records), firstname="Joseph"),
        ),
        "update": (
            {"id": number, "firstname": "Kim", "stage": "opportunity"},
            "update",
            lambda: (held.get("firstname") or None, held["lifecyclestage"]),
            lambda: hubspot.edit(number, lifecyclestage="customer"),
        ),
    }


def salesforce_trials(salesforce):
    number = salesforce.seed(Name="Acme", Rating="Cold")
    held = salesforce.records[number]
    return {
        "create": (
            {"name": "Globex"},
            "create",
            lambda: salesforce.records,
            lambda: salesforce.edit(max(salesforce.records), Website="a field that the config does not list"),
        ),
        "update": (
            {"id": number, "rating": "Hot", "phone": "555 0100"},
            "update",
            lambda: (held["Rating"], held["Phone"]),
            lambda: salesforce.edit(number, Rating="Warm"),
        ),
    }


TRIALS = {
    "jira": jira_trials,
    "zendesk": zendesk_trials,
    "hubspot": hubspot_trials,
    "salesforce": salesforce_trials,
}
WRITES = [
    name
    for kind in TRIALS
    for name, tool in sample(kind, "")["connectors"][kind]["tools"].items()
    if "on_misfire" in tool
]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("tool", WRITES)
def test_conformance(rig, services, tool, check):
    do, kind, _ = tool.split("_")
    chosen = trial(services[kind], tool, *TRIALS[kind](services[kind])[do])
    Conformance(rig, user="ana", approver="lee").check(check, chosen)


def settled(rig, action):
    def look():
        seen = rig.client("ana").action(action.id)
        if seen.state == "awaiting":  # An undo above has put the tool under supervision.
            rig.client("lee").approve(seen)
        return seen.state in ("applied", "failed", "unknown") and seen

    return eventually(look)


def test_a_reply_to_the_customer_waits_for_a_person_though_policy_says_unasked(rig, services):
    zendesk = services["zendesk"]
    action = Outside(rig.client("ana")).write(
        "comment_zendesk_ticket", id=zendesk.seed(), body="Fixed.", public=True
    )
    assert (action.tier, action.state, zendesk.mailed) == (3, "awaiting", [])
    assert (settled(rig, action).state, zendesk.mailed) == ("applied", ["Fixed."])


def test_the_sample_policy_goes_by_the_owner_in_the_service(rig, services):
    salesforce = services["salesforce"]
    for owner in (USERS["ben"]["ids"]["salesforce_id"], "005999999999999AAA"):
        account = salesforce.seed(Name="Acme", OwnerId=owner)
        assert (
            Outside(rig.client("ana")).write("update_salesforce_account", id=account, rating="Hot").state
            == "denied"
        )
    assert salesforce.effects == []


def test_without_an_account_of_ones_own_nothing_is_sent(rig, services):
    action = Outside(rig.client("ben")).write("create_jira_issue", summary="No toner")
    assert (action.state, services["jira"].requests) == ("failed", [])
    assert "/connect/jira" in action.reasons[0].message


def test_a_lost_create_is_not_sent_again_while_jiras_search_lags(rig, services):
    jira = services["jira"]
    jira.lagging = True

    def catch_up(work):
        missed, jira.lagging = work(), False
        return missed

    jira.fault(lost_reply)
    jira.fault(catch_up, when=lambda request: request.path.endswith("/jql"))
    action = settled(rig, Outside(rig.client("ana")).write("create_jira_issue", summary="No toner"))
    assert (action.state, [action.target]) == ("applied", [f"issue/{key}" for key in jira.issues])
    assert sum(request.path.endswith("/jql") for request in jira.requests) == 2


def test_a_create_that_never_arrived_is_sent_again_where_the_service_drops_repeats(rig, services):
    zendesk = services["zendesk"]
    zendesk.fault(answer(429, Retry_After="0"))
    zendesk.fault(lost_request)
    action = Outside(rig.client("ana")).write(
        "create_zendesk_ticket", subject="No toner", description="Floor 2"
    )
    assert (settled(rig, action).state, len(zendesk.tickets)) == ("applied", 1)
    assert sum(request.writes for request in zendesk.requests) == 3


def test_a_lost_create_is_found_though_zendesk_has_forgotten_its_key(rig, services):
    zendesk = services["zendesk"]
    zendesk.lagging = True
    zendesk.fault(lambda work: work() and zendesk.keys.clear())
    action = Outside(rig.client("ana")).write(
        "create_zendesk_ticket", subject="No toner", description="Floor 2"
    )
    assert (settled(rig, action).state, len(zendesk.tickets), zendesk.keys) == ("applied", 1, {})


def test_an_undo_acts_as_whoever_asked_for_it(rig, services):
    salesforce = services["salesforce"]
    account = salesforce.seed(Name="Acme", Rating="Cold")
    action = settled(
        rig, Outside(rig.client("ana")).write("update_salesforce_account", id=account, rating="Hot")
    )
    lee = rig.client("lee")
    lee.wait(lee.undo(action=action.id).id, 60)
    assert salesforce.effects == [("update", account, "ana"), ("update", account, "lee")]
    assert salesforce.records[account]["Rating"] == "Cold"
