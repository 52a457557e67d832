"""The router labels a task from its words."""

import pytest

from blastwall.documents.retrieval.router import route
from blastwall.documents.retrieval.tasks import read_task
from blastwall.domain.planning import Briefing, EarlierRun
from tests.planners.shelf import CARDS


@pytest.mark.parametrize(
    ("task", "label"),
    [
        ("When does unused leave lapse?", "single hop"),
        ("laptop replacement", "single hop"),
        ("Do hotels need a receipt?", "single hop"),
        ("Could you tell me about Kestrel Mill", "single hop"),
        ("What is the current leave policy?", "single hop"),
        ("Where was the architect who designed Kestrel Mill born?", "multi-hop"),
        ("Who governs the city Kestrel Mill is located in?", "multi-hop"),
        ("Who is the spouse of the designer of Kestrel Mill?", "multi-hop"),
        ("Which lease ends first, Acme or Globex?", "multi-hop"),
        ("Where is Rouen? When does leave lapse?", "multi-hop"),
        ("How many leases end in 2021?", "aggregation"),
        ("which leases end in 2021; open a ticket for each", "aggregation"),
        ("What is the weather in Rouen today?", "out of scope"),
        ("tell me a joke", "out of scope"),
        ("what is 12 * 7?", "out of scope"),
        ("?", "out of scope"),
        ("close ticket 7", "no retrieval"),
        ('open a ticket about "how many leases end? Ask each"', "no retrieval"),
        ("Please don't close ticket 7", "no retrieval"),
        ("send Zoë a reminder", "no retrieval"),
        ("why " * 25_000, "no retrieval"),
    ],
    ids=lambda value: value[:40],
)
def test_label(task, label):
    assert route(Briefing(task=task, user="ana", tools=CARDS)).label == label


def test_a_follow_up_skips_the_cheap_path():
    previous = EarlierRun(task="What is Kestrel Mill?")
    assert not route(Briefing(task="Who designed it?", user="ana", tools=CARDS, previous=previous)).cheap
    assert route(Briefing(task="Is Rouen on its river?", user="ana", tools=CARDS, previous=previous)).cheap


@pytest.mark.parametrize(
    ("task", "question", "order"),
    [
        ("Which leases end? Open a ticket for each.", "Which leases end?", "Open a ticket for each."),
        ("list old leases and open a ticket for each", "list old leases", "open a ticket for each"),
        ("for each old lease, open a ticket", "list old lease", "for each, open a ticket"),
        ("open a ticket for each old lease", "list old lease", "open a ticket for each"),
        ("which tickets are urgent and open?", "which tickets are urgent and open?", ""),
    ],
)
def test_question_and_order_are_told_apart(task, question, order):
    read = read_task(task, CARDS)
    assert (read.question, read.order) == (question, order)
