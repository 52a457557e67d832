"""Composing mail, and handing it to an SMTP server so that the outcome is certain wherever it can be."""

import hashlib
import re
import smtplib
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from email import policy
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formataddr, formatdate, unquote

from blastwall.domain.values import shorten, well_formed
from blastwall.infra import oauth
from blastwall.infra.settings import ApplicationSettings, SmtpSettings, secret
from blastwall.tools.signals import Refused, RetryLater
from blastwall_client.errors import ConfigError, Forbidden, Unavailable
from blastwall_client.http import is_loopback, tls

# Seven bits pass every server unchanged. Python's own folding of headers loses and adds spaces.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_PLAIN_HEADER_CHARS = 900  # A line may have 998.
# No '%', '!' or quotes: some servers read them as a route to another domain than the one after the '@'.
_ATOM = r"[A-Za-z0-9#$&'*+/=?^_`{|}~-]+"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_ADDRESS = re.compile(rf"({_ATOM}(?:\.{_ATOM})*)@({_LABEL}(?:\.{_LABEL})*)")
_ADDRESS_CHARS = 254
_NAMED = re.compile(r"([^<>]*)<([^<>]*)>")


def check_address(text: str) -> str:
    """Exactly one bare address, with its domain in lower case; otherwise ValueError."""
    match = _ADDRESS.fullmatch(text) if len(text) <= _ADDRESS_CHARS else None
    if match is None or "=?" in text:  # An encoded word would be decoded into something else.
        raise ValueError("must be exactly one plain ASCII address, like ana@example.com")
    return f"{match[1]}@{match[2].lower()}"


def parse_sender(text: str) -> Address:
    """Read "help@example.com" or "Support <help@example.com>"; otherwise ValueError."""
    named = _NAMED.fullmatch(text)
    name, address = named.groups() if named else ("", text)
    local, _, domain = check_address(address).partition("@")
    return Address(unquote(one_line(name)), local, domain)


def check_settings(settings: SmtpSettings, place: str) -> None:
    """Raise ConfigError for settings that can send nothing. `place` names their table."""
    try:
        parse_sender(settings.sender)
    except ValueError as error:
        raise ConfigError(f"{place}.sender: {error}") from None
    if settings.password_env and settings.oauth:
        raise ConfigError(f"{place}: give password_env or oauth, not both")
    if (settings.username is None) != (settings.password_env is None and settings.oauth is None):
        raise ConfigError(f"{place}: give both username and password_env (or oauth), or neither")
    if settings.username is None:
        return
    if settings.security == "none" and not is_loopback(settings.host):
        raise ConfigError(f'{place}.security: a password for another machine needs "starttls" or "tls"')
    if settings.oauth:
        oauth.check_application(settings.oauth, f"{place}.oauth")
    password = secret(settings.password_env, f"{place}.password_env") if settings.password_env else ""
    if not f"{settings.username}{password}".isascii():
        raise ConfigError(f"{place}: the username and the password must be ASCII")


def try_server(settings: SmtpSettings, timeout: float) -> None:
    """Connect and sign in, and send nothing. Refused or RetryLater if that fails."""
    with closing(_Session(settings, timeout)) as session, session.before_the_final_dot():
        session.open()


def compose(
    sender: str,
    to: Sequence[str],
    subject: str,
    body: str,
    key: str,
    *,
    cc: Sequence[str] = (),
    reply_to: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> EmailMessage:
    """A plain-text message whose Message-ID follows from `key`. A bad address raises Refused."""
    message = EmailMessage(_POLICY)
    try:
        origin = parse_sender(sender)
    except ValueError as error:
        raise Refused(f"The sender {error}.") from None
    message.set_raw("From", formataddr((origin.display_name, origin.addr_spec)))
    for name, addresses in {"To": to, "Cc": cc, "Reply-To": [reply_to] if reply_to else []}.items():
        if addresses:
            message.set_raw(name, ",\n ".join(_checked(addresses)))
    _set_text(message, "Subject", subject)
    message["Date"] = formatdate(usegmt=True)
    message.set_raw("Message-ID", f"<{hashlib.sha256(key.encode()).hexdigest()[:32]}@{origin.domain}>")
    for name, value in (headers or {}).items():
        _set_text(message, name, value)
    # As bytes in Base64, since as text it would gain a final line end and have the others changed.
    message.set_content(well_formed(body).encode(), "text", "plain", params={"charset": "utf-8"})
    return message


def _set_text(message: EmailMessage, name: str, text: str) -> None:
    """On one line, or else encoded as a whole, so that every space is within an encoded word."""
    text = one_line(text)
    is_plain = text.isascii() and len(text) <= _PLAIN_HEADER_CHARS
    message.set_raw(name, text if is_plain else Header(text, "utf-8", 76, header_name=name).encode())


def send_mail(
    settings: SmtpSettings, message: EmailMessage, recipients: Sequence[str], timeout: float
) -> None:
    """Send to all the recipients or to none, in about `timeout` seconds at most.

    Refused and RetryLater mean that nobody got the mail. After any other error it may have been sent.
    """
    try:
        check_settings(settings, "mail")
    except ConfigError as error:
        raise Refused(error.message) from None
    envelope = list(dict.fromkeys(_checked(recipients)))
    if not envelope:
        raise Refused("The mail has no recipient.")
    # No policy but ours: another might leave bare line feeds, which servers disagree about.
    content = re.sub(rb"(?m)^\.", b"..", message.as_bytes(policy=_POLICY)).removesuffix(b"\r\n") + b"\r\n"
    with closing(_Session(settings, timeout)) as session:
        with session.before_the_final_dot():
            session.open()
            session.offer(envelope, content)
        session.commit()


class _Session:
    """One SMTP conversation. `smtplib.sendmail` hides the point of no return, and sends to some of many."""

    def __init__(self, settings: SmtpSettings, timeout: float) -> None:
        self._settings = settings
        self._sender = parse_sender(settings.sender)
        self._deadline = time.monotonic() + timeout
        self._smtp: smtplib.SMTP | None = None

    @contextmanager
    def before_the_final_dot(self) -> Iterator[None]:
        """A server discards a mail that ends without one, so any failure here means "not sent"."""
        server = f"The mail server {self._settings.host}:{self._settings.port}"
        try:
            yield
        except smtplib.SMTPResponseException as error:
            raise _refusal((error.smtp_code, error.smtp_error), "the session") from None
        except (
            ssl.SSLCertVerificationError,
            smtplib.SMTPNotSupportedError,
            UnicodeError,
            ConfigError,
        ) as error:
            raise Refused(f"{server} cannot be used as configured: {error}") from None
        except (Forbidden, Unavailable) as error:
            signal = Refused if isinstance(error, Forbidden) else RetryLater
            raise signal(f"{server} needs a token, and {error.message}.") from None
        except OSError as error:
            raise RetryLater(f"{server} cannot be used: {error}") from None

    def offer(self, recipients: Sequence[str], content: bytes) -> None:
        _expect(self._timed().docmd("MAIL", f"FROM:<{self._sender.addr_spec}>"), "the sender", 250)
        replies = {address: self._timed().docmd("RCPT", f"TO:<{address}>") for address in recipients}
        # The highest code first: one lasting refusal makes it pointless to try the others again.
        for address in sorted(replies, key=lambda address: -replies[address][0]):
            _expect(replies[address], f"the recipient {address}", 250, 251)
        _expect(self._timed().docmd("DATA"), "the mail", 354)
        self._timed().send(content)
        self._timed()

    def commit(self) -> None:
        assert self._smtp is not None
        try:
            reply = self._smtp.docmd(".")
        except OSError as error:
            raise ConnectionError(
                f"The mail server had the whole mail, and gave no answer: {error}"
            ) from None
        if 400 <= reply[0] < 600:
            raise _refusal(reply, "the mail")
        if not 200 <= reply[0] < 300:
            raise ConnectionError("The mail server had the whole mail, and its answer cannot be read.")
        with suppress(OSError):  # The mail is sent, whatever becomes of the goodbye.
            self._timed(most=1).quit()

    def close(self) -> None:
        if self._smtp is not None:
            with suppress(OSError):
                self._smtp.close()

    def open(self) -> None:
        settings = self._settings
        # Named, because smtplib would otherwise ask DNS for this machine's name, with no time limit.
        place = (settings.host, settings.port, self._sender.domain)
        if settings.security == "tls":
            self._smtp = smtplib.SMTP_SSL(*place, timeout=self._left(), context=tls())
        else:
            self._smtp = smtplib.SMTP(*place, timeout=self._left())
        if settings.security == "starttls":
            self._timed().starttls(context=tls())
        self._timed().ehlo_or_helo_if_needed()
        if settings.username is not None and settings.password_env is not None:
            self._timed().login(settings.username, secret(settings.password_env, "mail.password_env"))
        elif settings.oauth is not None:
            self._sign_in_by_token(settings.oauth)

    def _sign_in_by_token(self, application: ApplicationSettings) -> None:
        token, is_new = oauth.application_token(application, self._left())
        first = f"user={self._settings.username}\x01auth=Bearer {token}\x01\x01"
        try:
            # A challenge only explains a refusal, and the server waits for an empty answer to it.
            self._timed().auth("XOAUTH2", lambda challenge=None: first if challenge is None else "")
        except smtplib.SMTPAuthenticationError:
            oauth.forget_token(application)
            if is_new:
                raise
            raise RetryLater("The mail server no longer takes the token. Nobody got the mail.") from None

    def _left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        return left

    def _timed(self, most: float = float("inf")) -> smtplib.SMTP:
        """The connection, allowed only the time that is left."""
        assert self._smtp is not None
        if self._smtp.sock is not None:
            self._smtp.sock.settimeout(min(self._left(), most))
        return self._smtp


def _expect(reply: tuple[int, bytes], what: str, *codes: int) -> None:
    if reply[0] not in codes:
        raise _refusal(reply, what)


def _refusal(reply: tuple[int, bytes | str], what: str) -> Refused | RetryLater:
    code, text = reply
    said = shorten(one_line(text if isinstance(text, str) else text.decode(errors="replace")), 300)
    signal = Refused if 500 <= code < 600 else RetryLater
    return signal(f"The mail server refused {what} ({code} {said}). Nobody got the mail.")


def _checked(addresses: Sequence[str]) -> list[str]:
    checked = []
    for address in addresses:
        try:
            checked.append(check_address(address))
        except ValueError as error:
            raise Refused(f"{shorten(address, 80)!r} {error}.") from None
    return checked


def one_line(text: str) -> str:
    """Text that stays within its header: no line break, and no encoded word that could hide one."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", well_formed(text)).replace("=?", "= ?").strip()
