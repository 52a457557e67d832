"""The router: which kind of retrieval a task needs, decided from its words and at no cost in tokens.

The first results may overrule it. A question that the collections' fields express is an aggregation,
one whose passages fall short is multi-hop, and one on which nothing is found is out of scope.
"""

import re
from collections.abc import Callable

from blastwall.documents.queries import QUESTION_CHARS
from blastwall.documents.retrieval.follow_ups import asks_for_gist, points_back
from blastwall.documents.retrieval.state import Label, Route
from blastwall.documents.retrieval.tasks import Task, read_task
from blastwall.documents.retrieval.words import names, terms
from blastwall.domain.planning import Briefing
from blastwall.planners.rules.matching import understand
from blastwall.planners.rules.suggestions import is_bare_reply
from blastwall.planners.rules.unsure import Unsure

Router = Callable[[Briefing], Route]

EACH = re.compile(r"\b(?:each|every one|(?:all of )?(?:them|those|these)|it)\b", re.IGNORECASE)

_SMALL_TALK = re.compile(
    r"^\W*(?:(?:hi|hello|hey|thanks|thank you|good (?:morning|afternoon|evening))(?: there)?\W*$"
    r"|(?:who|how|what) are you(?: \w+ing)?\W*$|what can you do\W*$"
    r"|(?:tell|write|sing|compose|give)(?: me| us)? an? (?:\w+ )?(?:joke|poem|story|song|haiku|limerick)\b)",
    re.IGNORECASE,
)
_ARITHMETIC = re.compile(
    r"(?:what is|what's|calculate|compute)?[\d\s.,()]+(?:[-+*/^x%][\d\s.,()]+)+[=?]?", re.IGNORECASE
)
_FRESH = re.compile(
    r"\b(?:weather|news|headlines|(?:stock|share) price|exchange rate|trading at)\b",
    re.IGNORECASE,
)
_NOW = re.compile(
    r"\b(?:today|tonight|tomorrow|now|current(?:ly)?|latest|live|this (?:morning|week))\b", re.IGNORECASE
)
_CLOCK = re.compile(r"\bwhat (?:time|day) is it\b", re.IGNORECASE)
AGGREGATES = re.compile(
    r"^(?:how many|count|list|which \w+s\b(?<! is)(?<! was)(?<! has)|show (?:me )?all|find all)"
    r"|\b(?:total|average|sum of|number of|per \w+\W*$|top \d+)\b",
    re.IGNORECASE,
)
_ANY = re.compile(r"^(?:which|what) (?:\w+ )?(?:contract|agreement|document)s?\b|\bany of\b", re.IGNORECASE)
_NESTS = re.compile(
    r"\bthe (?:\w+ ){1,4}(?:(?:in|of|for|by|to) )?(?:that|which|who|whose|whom|where)\b"
    r"|\bthe \w+ of (?:the )?[^?,]{1,60}(?: of the |['\u2019]s )"
    r"|\bthe (?-i:[a-z]+ (?:the )?[A-Z])[^?,]{1,60} (?:is|was) (?:\w+ )?(?:from|in|of)\b"
    r"|\bthe \w+ of the (?-i:[a-z]+) of\b"
    r"|\b(?:did|does|was|is) the (?:\w+ )?\w+(?:er|or|ist|ent|ect|wife|husband|spouse)"
    r" of [^?]+ (?-i:[a-z]+)\W*$"
    r"|['\u2019]s (?:\w+ ){1,3}(?:of|located|born)\b",
    re.IGNORECASE,
)
_COMPARES = re.compile(r"\b(?:both|same|or|than|compare|versus|vs|differ\w*|in common)\b", re.IGNORECASE)


def route(briefing: Briefing) -> Route:
    text = briefing.task.strip()
    if _matches_phrasings(briefing):
        return Route(label=Label.NONE, why="it matches a tool's phrasing", cheap=False)
    if len(text) > QUESTION_CHARS:
        return Route(
            label=Label.NONE, why=f"a question has at most {QUESTION_CHARS:,} characters", cheap=False
        )
    if _SMALL_TALK.match(text) or _ARITHMETIC.fullmatch(text):
        return Route(label=Label.OUT_OF_SCOPE, why="it asks about no document or record", cheap=False)
    if is_bare_reply(text):
        return Route(label=Label.NONE, why="it replies to the last answer", cheap=False)
    task = read_task(text, briefing.tools)
    if not task.question:
        if briefing.previous and EACH.search(task.order):
            return Route(label=Label.AGGREGATION, why="it acts on the thread's last answer", cheap=False)
        return Route(label=Label.NONE, why="it is a plain order", cheap=False)
    if _CLOCK.search(text) or (_FRESH.search(text) and _NOW.search(text)):
        return Route(label=Label.OUT_OF_SCOPE, why="it needs fresh data", cheap=False)
    label, why = _kind_of(task)
    if not task.order and asks_for_gist(task.question, briefing.memory):
        return Route(label=Label.SINGLE_HOP, why="it asks what a document is about")
    if (briefing.previous or briefing.memory) and points_back(task.question):
        return Route(label=label, why="it needs the thread's context", cheap=False)
    if not terms(task.question):
        return Route(label=Label.OUT_OF_SCOPE, why="it names nothing to look for", cheap=False)
    return Route(label=label, why=why)


def is_about_many(task: Task) -> bool:
    return bool(EACH.search(task.order) or _ANY.search(task.question))


def _kind_of(task: Task) -> tuple[Label, str]:
    question = task.question
    if EACH.search(task.order):
        return Label.AGGREGATION, "it acts on each record of a list"
    if len(task.questions) > 1:
        return Label.MULTI_HOP, "it asks several questions"
    if AGGREGATES.search(question):
        return Label.AGGREGATION, "it counts or filters"
    return kind_of_look_up(question)


def kind_of_look_up(question: str) -> tuple[Label, str]:
    """For a question that only passages can answer."""
    if _COMPARES.search(question) and len(names(question)) > 1:
        return Label.MULTI_HOP, "it compares things"
    if _NESTS.search(question):
        return Label.MULTI_HOP, "it describes a thing by another"
    return Label.SINGLE_HOP, "one search may answer it"


def _matches_phrasings(briefing: Briefing) -> bool:
    try:
        understand(briefing.task, briefing.tools)
    except Unsure:
        return False
    return True
