"""The English that questions are asked in. All else comes from a collection's schema and values."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from blastwall.documents.spelling import stem

Kind = Literal[
    "collection", "field", "value", "text", "bound", "unknown", "filler", "ask", "measure", "extreme",
    "common", "compare", "or_more", "between", "not", "missing", "contains", "and", "or", "either", "each",
    "sort", "direction", "period", "overdue",
]  # fmt: skip


@dataclass(frozen=True)
class Sense:
    kind: Kind
    op: str = ""
    about: str = ""
    """The words of the fields that it speaks of, the likeliest first. "date" stands for any date."""


@lru_cache(maxsize=20_000)
def root(word: str) -> str:
    """Shorter than a stem, so that "assigned" meets "assignee", and "expires" "expiry"."""
    short = stem(IRREGULAR.get(word, word))
    for ending in ("or", "er", "e", "i"):
        if short.endswith(ending) and len(short) - len(ending) >= 4 and short not in _KEPT:
            return short.removesuffix(ending)
    return short


_KEPT = frozenset({"countri", "counti", "counter", "parti", "compani", "prioriti"})
IRREGULAR = {
    "paid": "pay", "sold": "sell", "born": "birth", "spent": "spend", "people": "person", "held": "hold",
    "written": "write", "wrote": "write", "owner": "own", "began": "begin", "built": "build", "sent": "send",
    "resolution": "resolve", "creation": "create", "children": "child", "payment": "pay", "bought": "buy",
    "won": "win", "winner": "win", "lost": "lose", "made": "make", "took": "take", "came": "come",
    "went": "go", "goes": "go", "ran": "run", "taught": "teach", "publication": "publish",
    "admission": "admit",
    "submission": "submit", "registration": "register", "departure": "depart", "subscription": "subscribe",
}  # fmt: skip

MONEY = "price cost amount total value salary revenue budget fee balance pay"
_PAY = "salary pay wage income compensation earnings"
_START = "created opened issued placed submitted filed raised reported start hire joined founded signed"
_SIZE = "size area amount total value population headcount capacity"
_TIME = "duration length runtime time minutes hours days seconds pages distance"

# Each line: words that are used, then the words of the fields or collections that they may stand for.
_SYNONYMS = f"""
earn earner paid pay wage income salary: {_PAY}
cost price priced: price cost amount fee total
worth value amount spend spending revenue sales billed: amount total value price revenue cost
weigh: weight mass
old aged: age
tall: height
long: {_TIME}
big large size: {_SIZE}
rated score scored stars: rating score stars
inhabitants residents people populous: population
stock inventory units: stock inventory quantity qty
quantity: qty units
hired joined started began: hire joined start
created opened filed raised submitted logged reported issued placed: created opened submitted filed issued
signed executed concluded: signed signature agreement execution
expire end ending: expiration expiry end
closed resolved: closed resolved
founded established: founded established
released published: release published
assigned handled: assignee owner agent
reports boss supervisor: manager supervisor
located based live: location city country office region
nationality nation: country
country: nationality nation
jurisdiction: law
state: status
type kind: category type
job role position title: role title position
gender sex: gender sex
department: dept
client buyer: customer
customer: client
vendor supplier: vendor supplier
agreement: contract
bill: invoice
issue: ticket
movie film: movie film
item: product
written: author
unlimited: uncapped
people staff worker: employee staff person member user athlete player student
"""
SYNONYMS: dict[str, set[str]] = {}
for _line in _SYNONYMS.strip().splitlines():
    _used, _meant = _line.split(":")
    for _word in _used.split():
        SYNONYMS.setdefault(root(_word), set()).update(map(root, _meant.split()))

SAME_VALUE = {"women": "female f", "woman": "female f", "female": "f", "men": "male m", "male": "m"}
SAME_VALUE |= {"euro": "eur", "euros": "eur", "dollar": "usd", "dollars": "usd"}
PLACES = "location city country office region address venue"
PEOPLE = "assignee owner rep agent author salesperson employee user person customer"
DIRECTIONS = {"from": "origin source from sender departure", "to": "destination to recipient arrival"}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


GENERIC = _words(
    "at by chf cm count date eur flag g gbp has id in is kg km m mm name no num number of on pct per "
    "percent the to type usd was"
)
"""Words of a field's name that a question need not say."""

SMALL = _words(
    "a about across all already also am among amongst an any are as at be became become been being both "
    "by can could currently did do does dr during ever exist exists far for from get gets got had has "
    "have having he her his i in into is it its just know let like me mr mrs need now of on one ones only "
    "our ours overall please s see set she so some still tell that the their them there these they this "
    "those to up us want was we were whom whose will with within would yet you"
)
_VERBS = (
    "work live based located situated belong come compete play participate take represent win make place "
    "hold dated fall sit cost employ carry offer sell buy use receive happen occur go run send stored stay "
    "serve drive study attend enrolled seen"
)
_NOUNS = (
    "record row entry database table system data different distinct unique marked listed clause provision "
    "someone anyone everyone person staff item thing name call value amount worth"
)
_VERB_STEMS, _NOUN_STEMS = (frozenset(map(stem, words.split())) for words in (_VERBS, _NOUNS))


def is_link_verb(word: str) -> bool:
    """Whether it links a record to a value, as in "works in Sales". One that names a field counts as that."""
    noun = word.removesuffix("s").endswith(("ion", "ative", "ant", "ance", "nner"))
    return not noun and stem(IRREGULAR.get(word, word)) in _VERB_STEMS


def is_light(word: str) -> bool:
    """Whether it adds no condition."""
    return is_link_verb(word) or stem(IRREGULAR.get(word, word)) in _NOUN_STEMS


_PHRASES: dict[Sense, str] = {
    Sense("ask", "which"): "which, what, list, show, find, give, display, return, fetch, enumerate, identify",
    Sense("ask", "who"): "who",
    Sense("ask", "when"): "when",
    Sense("ask", "where"): "where",
    Sense("ask", "how"): "how",
    Sense("measure", "count"): "how many, count, number of, total number of, headcount, tally",
    Sense("measure", "much"): "how much",
    Sense("measure", "sum"): "sum, total, sum up, add up, combined, sum total, grand total, in total, "
    "in all, altogether, together",
    Sense("measure", "average"): "average, mean, avg, on average",
    Sense("common", "desc"): "most common, most frequent, commonest, most popular, most often, most used",
    Sense("common", "asc"): "least common, least frequent, rarest, least popular, least often, least used",
    Sense("extreme", "desc", "many"): "most, most number of, highest number of, largest number of, "
    "greatest number of, biggest number of, maximum number of",
    Sense("extreme", "asc", "many"): "fewest, least, least number of, lowest number of, smallest number of, "
    "fewest number of, minimum number of",
    Sense("extreme", "desc"): "highest, maximum, max, greatest, top",
    Sense("extreme", "asc"): "lowest, minimum, min, bottom",
    Sense("extreme", "desc", "date"): "latest, last, most recent, most recently, newest",
    Sense("extreme", "asc", "date"): "earliest, first, least recent",
    Sense("compare", ">"): "more than, greater than, higher than, over, above, exceeding, exceeds, exceed, "
    "in excess of, >, beyond",
    Sense("compare", "<"): "less than, fewer than, lower than, under, below, <",
    Sense("compare", ">="): "at least, >=, ≥, a minimum of, greater than or equal to",
    Sense("compare", "<="): "at most, up to, <=, ≤, a maximum of, less than or equal to",
    Sense("compare", "="): "exactly, equal to, equals, equal, =, ==",
    Sense("compare", "<", "date"): "before, earlier than, prior to, sooner than",
    Sense("compare", ">", "date"): "after, later than, newer than",
    Sense("compare", ">=", "date"): "since, on or after, in or after",
    Sense("compare", "<=", "date"): "until, till, through, on or before, in or before, by the end of",
    Sense("or_more", ">="): "or more, or later, or after, or above, or higher, or greater, or over, and up, "
    "and above, and over, onwards, onward, and later",
    Sense("or_more", "<="): "or less, or fewer, or earlier, or before, or below, or lower, or under, "
    "and under, and below",
    Sense("between"): "between",
    Sense(
        "not"
    ): "not, no, non, never, isnt, arent, wasnt, werent, dont, doesnt, didnt, hasnt, havent, wont, "
    "cannot, without, neither, outside, out of, lack, lacks, lacking, !=, not yet, nobody, no one",
    Sense("not", "except"): "except, excluding, other than, apart from, besides",
    Sense("missing"): "missing, blank, empty, null, unknown, unset",
    Sense("contains", "contains"): "contain, contains, containing, mention, mentions, mentioning, about, "
    "include, includes, regarding",
    Sense("contains", "starts_with"): "starts with, start with, starting with, begins with, begin with, "
    "beginning with",
    Sense("and"): "and, but, as well as",
    Sense("and", ","): ";",
    Sense("and", "nor"): "nor",
    Sense("or"): "or, and or",
    Sense("either"): "either",
    Sense("each"): "per, each, every, grouped by, group by, broken down by, split by, breakdown by",
    Sense("each", "breakdown"): "breakdown, distribution, break down",
    Sense("sort"): "sorted, sort, ordered by, order by, in order of",
    Sense("sort", "desc"): "ranked, rank",
    Sense("direction", "asc"): "ascending, asc, ascending order, increasing, lowest first, lowest to highest",
    Sense("direction", "desc"): "descending, desc, descending order, decreasing, highest first, "
    "highest to lowest",
    Sense("period", "year"): "year, years",
    Sense("period", "month"): "month, months",
    Sense("overdue", about="due deadline"): "overdue, past due",
    Sense(
        "filler"
    ): "right now, at the moment, part of, part in, subject to, of the state of, in the state of",
    Sense("or_more", about=MONEY): "dollar, dollars, euro, euros, usd, eur, gbp, chf",
    Sense("or_more", about="age birth dob"): "years old, years of age",
}
# What is measured, then the comparative and the superlative for more of it and for less.
_SCALES = (
    (MONEY, "more expensive, pricier, dearer", "most expensive, priciest, costliest, most valuable", ">"),
    (MONEY, "cheaper, less expensive", "cheapest, least expensive", "<"),
    ("age birth dob", "older", "oldest, eldest", ">"),
    ("age birth dob", "younger", "youngest", "<"),
    ("height", "taller", "tallest", ">"),
    (f"height {_TIME}", "shorter", "shortest", "<"),
    (_TIME, "longer", "longest", ">"),
    ("weight mass", "heavier", "heaviest", ">"),
    ("weight mass", "lighter", "lightest", "<"),
    (_SIZE, "larger, bigger", "largest, biggest", ">"),
    (_SIZE, "smaller", "smallest", "<"),
    ("rating score stars points", "better", "best", ">"),
    ("rating score stars points", "worse", "worst", "<"),
)
DATES = _START
"""The dates that a record is "from", or is the newest by, if a question does not say."""

PHRASES: dict[str, Sense] = {
    phrase: sense for sense, phrases in _PHRASES.items() for phrase in phrases.split(", ")
} | {",": Sense("and", ",")}
for _about, _comparatives, _superlatives, _op in _SCALES:
    for _word in _comparatives.split(", "):
        PHRASES[f"{_word} than"] = Sense("compare", _op, _about)
        PHRASES[f"or {_word}"] = Sense("or_more", f"{_op}=", _about)
    for _word in _superlatives.split(", "):
        PHRASES[_word] = Sense("extreme", "desc" if _op == ">" else "asc", _about)
