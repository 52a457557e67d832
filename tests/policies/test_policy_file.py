import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastwall.infra.text_files import read_text
from blastwall.policies.lint import lint
from blastwall.policies.policy import Policy
from blastwall.policies.policy_file import parse_policy
from blastwall.tools.catalog import Catalog
from blastwall_client.errors import ConfigError
from tests.receiver import Receiver, toolkit_for

ROWS = [
    ["p", "role:sales", "use", "set_status", "customer/*", 'args.status in ["won", "lost, café"]', "allow"],
    ["p", "ana", "use", "*", "customer/2", "true", "deny"],
    ["g", "ana", "role:sales"],
]
CLEAN = "".join(", ".join(row) + "\n" for row in ROWS)


def sheet(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(row + [""] * (7 - len(row)) for row in rows)
    return text.getvalue()


def meaning(text):
    parsed = parse_policy(text)
    assert parsed.problems == []
    return [str(rule) for rule in parsed.rules], [(grant.member, grant.role) for grant in parsed.grants]


SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "spreadsheet": sheet().encode(),
    "semicolons": sheet(delimiter=";").encode(),
    "unicode text": sheet(delimiter="\t").encode("utf-16"),
    "all quoted": sheet(quoting=csv.QUOTE_ALL).encode(),
    "one cell a line": sheet([[line] for line in CLEAN.splitlines()], delimiter=";").encode(),
    "title and header": sheet([["Our rules"], [], ["type", "who", "verb", "tool", "effect"], *ROWS]).encode(),
    "capitals": CLEAN.replace("p,", "P,").replace("deny", "Deny").replace("use", "USE").encode(),
    "curly quotes": CLEAN.replace('"won"', "“won”").replace(", use", ",\xa0use").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_policy_reads_the_same_however_it_was_saved(how, tmp_path):
    (tmp_path / "policy.csv").write_bytes(SAVED[how])
    assert meaning(read_text(tmp_path / "policy.csv", 10_000)) == meaning(CLEAN)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p, ana, use, *, *, allow", "7 fields"),
        ("p, ana, aprove, *, *, true, allow", "approve"),
        ("p, ana, use, *, *, true, dney", "allow or deny"),
        ("p, ana, use, *, *, owner = user, deny", "=="),
        ("p, ana, use, *, *, __import__('os'), allow", "no function"),
        ("p, ana, use, *, *, , allow", "empty"),
        (f"p, ana, use, *, *, {'not ' * 100}true, allow", "nested"),
        ("g, ana, sales", "role:name"),
        ("p, ana, use, *, customer/:id, true, deny", "write 'customer/*'"),
        ("p, ana, use, *, customer/{id}/notes, true, allow", "write 'customer/*/notes'"),
        ("p, ana, use, *, ^customer/.*$, true, deny", "write 'customer/*'"),
        (r"p, ana, use, *, customer/\d+, true, deny", "write 'customer/*'"),
        ("p, ana, use, *, customer/vip.*, true, deny", "write 'customer/vip*'"),
        ("p, ana, use, *, customer/%, true, deny", "write 'customer/*'"),
        ("p, ana, use, *, 'customer/2', true, deny", "quotes"),
        ("p, ana, use, refund|grow, *, true, deny", "a line"),
        ("p, .*, use, *, *, true, deny", "write '*'"),
        ("p, sales, use, *, *, true, deny", "role:sales"),
        ("p, ana\u200e, use, *, *, true, deny", "U+200E"),
        ("# Not ana.\u2028p, ana, use, *, *, true, deny", "U+2028"),
        ("p, ana, use, *, *, user in ('anabel'), allow", "['anabel']"),
        ("g, ana, role:interns # since May", "a line"),
        ("ana, use, *, *, true, deny", "a line is"),
    ],
)
def test_a_broken_line_refuses_the_file_and_is_named(line, cause):
    for text, number in ((f"{CLEAN}{line}", 4), (f"{line}\n{CLEAN}", 1)):
        with pytest.raises(ConfigError, match=f"line {number}") as refusal:
            Policy(text)
        assert cause in refusal.value.message


@pytest.mark.parametrize(
    ("line", "severity", "cause"),
    [
        ("p, ana, unasked, send_mail, *, true, allow", "wrong", "tier 3"),
        ("p, ana, use, refund, *, args.amuont < 5, allow", "wrong", "amount"),
        ("p, ana, use, set_stats, *, true, allow", "doubtful", "set_status"),
        ("p, ana, use, find_customers, *, true, deny", "broken", "the verb `read`"),
        ("p, ana, use, set_stats, *, true, deny", "broken", "set_status"),
        ("p, ana, read, set_status, *, true, deny", "broken", "no read"),
        ("p, role:slaes, use, *, *, true, allow", "doubtful", "role:slaes"),
    ],
)
def test_lint_finds_lines_that_do_not_do_what_they_say(line, severity, cause):
    (found,) = lint(CLEAN + line, Catalog({"test": toolkit_for(Receiver())}))
    assert (found.line, found.severity, cause in found.message) == (4, severity, True)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, len(CLEAN)), st.text(",;\t\"'#()[]* \\\npgé=", max_size=4))
def test_a_mangled_file_never_loses_its_deny_silently(place, noise):
    text = CLEAN[:place] + noise + CLEAN[place:]
    parsed = parse_policy(text)
    assert parsed.problems or "#" in noise or not all(rule.allows for rule in parsed.rules)


@pytest.mark.parametrize(
    "pattern", ["mail/*@acme.*", "file/a:b", "rec/caf%C3%A9", "price/5$/x", "user/a+b (old)"]
)
def test_ordinary_punctuation_is_no_wildcard(pattern):
    assert parse_policy(f"p, auth0|17, use, *, {pattern}, true, deny").problems == []


def test_a_policy_that_was_published_still_opens_when_a_later_check_would_refuse_it():
    assert Policy("p, ana, use, *, customer/:id, true, deny", published=True).users == ["ana"]
