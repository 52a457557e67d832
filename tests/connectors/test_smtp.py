import email
import random
import shutil
import uuid
from email import policy
from fnmatch import fnmatchcase

import httpx2
import pytest

from blastwall.domain import limits
from blastwall.infra.mail import compose
from blastwall.tools import Refused, RetryLater
from blastwall_client.errors import InvalidInput
from tests.connectors.proxy import Proxy, server_context
from tests.connectors.support import SEND, Tools, context

LETTER = {"to": ["bo@example.com"], "subject": "Hello", "body": "Hi"}


class Post:
    """Mail through a proxy into Mailpit, from a sender that no other test uses."""

    def __init__(self, proxy, client, folder):
        self.proxy, self.client, self.folder = proxy, client, folder
        self.sender = f"{uuid.uuid4().hex}@example.com"

    def propose(self, ctx=None, settings=None, **args):
        table = {
            "type": "smtp",
            "host": "127.0.0.1",
            "port_env": "MAIL_PORT",
            "security": "none",
            "sender": f"Help, Désk <{self.sender}>",
            "tools": {"send": SEND},
        }
        return Tools(table | (settings or {}), self.folder).propose("send", LETTER | args, ctx)

    def parsed_by_mailpit(self):
        found = self.client.get("search", params={"query": f"from:{self.sender}"}).json()["messages"]
        return [self.client.get(f"message/{message['ID']}").json() for message in found]

    def received(self):
        found = self.client.get("search", params={"query": f"from:{self.sender}"}).json()["messages"]
        raws = [self.client.get(f"message/{message['ID']}/raw").content for message in found]
        return [email.message_from_bytes(raw, policy=policy.default) for raw in raws]


@pytest.fixture
def post(servers, tmp_path, monkeypatch):
    api = f"{servers.mailpit_url}/api/v1/"
    with Proxy(servers.smtp_port) as proxy, httpx2.Client(base_url=api, trust_env=False) as client:
        monkeypatch.setenv("MAIL_PORT", str(proxy.port))
        yield Post(proxy, client, tmp_path)


def test_the_mail_that_arrives_is_the_one_that_was_shown(post):
    body = "Grüße\n.\n..\nMAIL FROM:<x@example.com>\n" + "long " * 500 + "\n"
    subject = "Grüße aus Köln, " * 10 + "Ende"
    ctx = context("zoë", directory={"email": "zoe@example.com"})
    action = post.propose(
        ctx, cc="cy@Example.com", bcc=["di@example.org"], subject=subject, body=body
    ).apply()
    [mail] = post.received()
    assert action.after == action.payload | {
        "from": f"Help, Désk <{post.sender}>",
        "reply_to": "zoe@example.com",
    }
    assert (mail["To"], mail["Cc"], mail["Reply-To"]) == (
        "bo@example.com",
        "cy@example.com",
        "zoe@example.com",
    )
    assert mail["Bcc"] == "di@example.org"  # Mailpit adds it from the envelope.
    assert (mail["Subject"], mail.get_content()) == (subject, body)
    assert (mail["X-Blastwall-Run"], mail["X-Blastwall-User"]) == ("run-1", "zoë")
    assert mail["Message-ID"] == action.receipt["message_id"]


def test_subject_and_body_arrive_byte_for_byte(post):
    """By two parsers that share no code: Mailpit's and Python's."""
    letters = {
        "Re: [DESK-20421] Relance pour la facture 2030-0412 restée impayée depuis le début du mois, "
        "société Générale des Bois de Sète et filiales": "No final line end",
        "two  spaces " * 30 + "x" * 100: "a\r\nb\nc\rd \n\n\t.\r\n.\r\nFrom me\n\n",
        "": "Å\x0c\u2028 =41=\n",
    }
    chance, words = (
        random.Random(11),
        ["é", "a", "wort", " ", " ", "  ", "😀", "日本語", "_", ",", '"', "\u00a0", "e\u0301"],
    )
    for _ in range(12):
        text = "".join(chance.choices(words, k=chance.randrange(20, 120)))
        letters[text.strip()] = text
    for subject, body in letters.items():
        post.propose(subject=subject, body=body).apply()
    assert {mail["Subject"]: mail["Text"] for mail in post.parsed_by_mailpit()} == letters
    assert {str(mail["Subject"]): mail.get_content() for mail in post.received()} == letters


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Société Générale des Bois de Sète, service après-vente et réclamations des filiales",) * 2,
        ('"Help, \\"the\\" desk;" ', 'Help, "the" desk;'),
    ],
)
def test_the_senders_name_and_many_recipients_arrive_whole(post, written, name):
    to = [f"person.number.{number}@example.com" for number in range(60)]
    post.propose(to=to, settings={"sender": f"{written}<{post.sender}>"}).apply()
    [theirs], [ours] = post.parsed_by_mailpit(), post.received()
    assert (theirs["From"]["Name"], ours["From"].addresses[0].display_name) == (name, name)
    assert [one["Address"] for one in theirs["To"]] == [one.addr_spec for one in ours["To"].addresses] == to


def test_mail_is_tier_3_and_offers_the_engine_no_way_to_send_again(post):
    tool = post.propose().tool
    assert (tool.options.tier, tool.options.honours_key, tool.has("find")) == (3, False, False)


def test_no_reply_to_is_sent_unless_it_was_shown(post):
    action = post.propose()
    action.ctx.directory["email"] = "late@example.com"
    action.apply()
    assert post.received()[0]["Reply-To"] is None


def test_reply_to_can_be_turned_off(post):
    tools = {"send": SEND | {"reply_to_requester": False}}
    action = post.propose(context(directory={"email": "ana@example.com"}), {"tools": tools}).apply()
    assert "reply_to" not in action.after
    assert post.received()[0]["Reply-To"] is None


@pytest.mark.parametrize(
    "args",
    [
        {"to": []},
        {"to": [f"person{number}@example.com" for number in range(101)]},
        {"to": ["a@example.com, b@example.org"]},
        {"to": ["a@example.com\n"]},
        {"cc": ["A <a@example.com>"]},
        {"bcc": ["a%example.org@example.com"]},
        {"subject": "Hi\r\nBcc: b@example.org"},
        {"subject": "Hi\u2028there"},
        {"subject": "=?utf-8?q?Hi=0ABcc:_b@example.org?="},
    ],
)
def test_nothing_can_hide_a_recipient_or_a_header(post, args):
    with pytest.raises(InvalidInput):
        post.propose(**args)


def test_compose_keeps_any_text_within_its_header_and_derives_the_id_from_the_key():
    mails = [compose("a@example.com", ["b@example.com"], "x\nBcc: =?utf-8?q?=0A?=", "", key) for key in "aab"]
    assert b"\nBcc" not in mails[0].as_bytes()
    assert mails[0]["Message-ID"] == mails[1]["Message-ID"] != mails[2]["Message-ID"]


@pytest.mark.parametrize("count", [1, 90])
def test_policy_sees_one_domain_only_when_every_recipient_is_there(post, count):
    inside = [f"person{number}@example.com" for number in range(count)]
    alone, mixed = post.propose(to=inside).preview, post.propose(to=inside, bcc="a@a.example").preview
    assert fnmatchcase(alone.target, "mail/*@example.com")
    assert not fnmatchcase(mixed.target, "mail/*@example.com")
    assert any(fnmatchcase(name, "mail/*@example.com") for name in mixed.also_reaches)
    assert len(mixed.target) <= limits.TARGET_CHARS
    assert (alone.attributes["domain"], mixed.attributes["domain"]) == ("example.com", "")
    assert mixed.attributes["domains"] == ["a.example", "example.com"]


@pytest.mark.parametrize(
    ("answers", "signal"),
    [
        ({b"<cy@": b"550 No such user\r\n"}, Refused),
        ({b"<cy@": b"451 Greylisted\r\n"}, RetryLater),
        ({b"<bo@": b"451 Greylisted\r\n", b"<cy@": b"550 No such user\r\n"}, Refused),
        ({b"FROM:<": b"421 Closing\r\n"}, RetryLater),
        ({b"DATA\r\n": b"554 No\r\n"}, Refused),
        ({b".\r\n": b"552 Too large\r\n"}, Refused),
        ({b".\r\n": b"452 Disk full\r\n"}, RetryLater),
    ],
)
def test_after_any_refusal_nobody_gets_the_mail(post, answers, signal):
    post.proxy.answers = answers
    with pytest.raises(signal):
        post.propose(cc="cy@example.com").apply()
    assert post.received() == []


@pytest.mark.parametrize("request_", [b"", b"TO:<", b"DATA\r\n"])
def test_a_connection_lost_before_the_mail_means_retry_later(post, request_):
    post.proxy.lose_reply_to = request_
    with pytest.raises(RetryLater):
        post.propose().apply()
    assert post.received() == []


def test_a_silent_server_means_retry_later(post):
    post.proxy.answers = {b"FROM:<": b""}
    tools = {"send": SEND | {"timeout": 0.3}}
    with pytest.raises(RetryLater):
        post.propose(settings={"tools": tools}).apply()


def test_a_connection_lost_after_the_final_dot_is_in_doubt(post):
    post.proxy.lose_reply_to = b".\r\n"
    with pytest.raises(ConnectionError):
        post.propose().apply()
    assert len(post.received()) == 1


def test_a_failed_goodbye_is_still_a_success(post):
    post.proxy.lose_reply_to = b"quit"
    post.proxy.answers = {b"QUIT": b"garbage\r\n"}
    post.propose().apply()
    assert len(post.received()) == 1


def test_a_server_without_starttls_gets_nothing_in_the_clear(post):
    with pytest.raises(Refused, match="STARTTLS"):
        post.propose(settings={"security": "starttls"}).apply()
    assert post.received() == []


@pytest.mark.skipif(shutil.which("openssl") is None, reason="needs openssl to make a certificate")
@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_tls_needs_a_trusted_certificate_and_hides_the_mail(post, tmp_path, monkeypatch, security):
    setattr(post.proxy, security, server_context(tmp_path))
    post.proxy.edit_reply = lambda data: data.replace(b"250-SIZE", b"250-STARTTLS\r\n250-SIZE")
    action = post.propose(settings={"security": security})
    with pytest.raises(Refused, match="certificate"):
        action.apply()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    action.apply()
    assert len(post.received()) == 1
    assert b"@" not in post.proxy.in_the_clear


@pytest.mark.parametrize(("answer", "delivered"), [(b"235 Welcome\r\n", 1), (b"535 Wrong\r\n", 0)])
def test_a_login_decides_whether_the_mail_goes(post, monkeypatch, answer, delivered):
    monkeypatch.setenv("MAIL_PASSWORD", "made-up")
    post.proxy.edit_reply = lambda data: data.replace(b"250-SIZE", b"250-AUTH PLAIN\r\n250-SIZE")
    post.proxy.answers = {b"AUTH": answer}
    action = post.propose(settings={"username": "u", "password_env": "MAIL_PASSWORD"})
    if delivered:
        action.apply()
    else:
        with pytest.raises(Refused, match="535"):
            action.apply()
    assert len(post.received()) == delivered
