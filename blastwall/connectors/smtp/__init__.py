"""The smtp connector. Mail cannot be recalled or looked up, so it is always confirmed and never resent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, create_model

from blastwall.domain import limits
from blastwall.domain.values import JsonObject
from blastwall.infra import mail
from blastwall.infra.config_tables import Place, tool_options
from blastwall.infra.settings import SmtpSettings, secret
from blastwall.tools import Context, Preview, Toolkit, Write
from blastwall.tools.options import WriteOptions

_MOST_ADDRESSES = 100
_SUBJECT_CHARS = 500
# The transport gives up before the engine does, so that a silent server still means "certainly not sent".
_SHARE_OF_TIMEOUT = 0.8
_ATTRIBUTES = ("recipients", "recipient_count", "domains", "domain")
_DESCRIPTION = "Use to send a plain-text mail. A person confirms it first, and it cannot be taken back."


class MailToolSettings(WriteOptions):
    tier: Literal[3] = 3
    honours_key: Literal[False] = False
    settle: None = None
    reply_to_requester: StrictBool = True
    """Replies go to the requester's directory email, if there is one."""


class MailSettings(SmtpSettings):
    port_env: str | None = None
    """The environment variable that holds the port, in place of `port`."""
    tools: dict[str, MailToolSettings] = Field(default_factory=dict)
    """The tools, by name. Each sends a plain-text mail."""


def _check_subject(subject: str) -> str:
    # What a header cannot carry as it is would reach the recipient unlike what the approver saw.
    if mail.one_line(subject) != subject.strip():
        raise ValueError("must be one line, with no control character and no '=?'")
    return subject.strip()


def _listed(value: object) -> object:
    """A lone address stands for a list of one, which lets a phrasing's slot fill it."""
    return [value] if isinstance(value, str) else value


_Addresses = Annotated[
    list[Annotated[str, AfterValidator(mail.check_address)]],
    Field(max_length=_MOST_ADDRESSES, description="One plain address in each item."),
    BeforeValidator(_listed),
]


class SendMail(Write):
    server: ClassVar[SmtpSettings]
    settings: ClassVar[MailToolSettings]

    to: Annotated[_Addresses, Field(min_length=1)]
    cc: _Addresses = Field(default=[])
    bcc: _Addresses = Field(default=[])
    subject: Annotated[str, Field(max_length=_SUBJECT_CHARS), AfterValidator(_check_subject)]
    body: str

    def preview(self, ctx: Context) -> Preview:
        recipients = sorted({address.lower() for address in self._recipients()})
        domains = sorted({address.partition("@")[2] for address in recipients})
        after = {"from": self.server.sender, **self.model_dump()}
        if reply_to := self._reply_to(ctx):
            after["reply_to"] = reply_to
        return Preview(
            target=_target(recipients, domains),
            also_reaches=[f"mail/{address}" for address in recipients],
            attributes={
                "recipients": recipients,
                "recipient_count": len(recipients),
                "domains": domains,
                "domain": domains[0] if len(domains) == 1 else "",
            },
            after=after,
        )

    def apply(self, ctx: Context) -> JsonObject:
        shown = ctx.after or {}
        server = self.server.model_copy(update={"sender": shown.get("from", self.server.sender)})
        message = mail.compose(
            server.sender,
            self.to,
            self.subject,
            self.body,
            ctx.key,
            cc=self.cc,
            reply_to=shown.get("reply_to"),
            headers={"X-Blastwall-Run": ctx.run_id, "X-Blastwall-User": ctx.user},
        )
        mail.send_mail(server, message, self._recipients(), self.settings.timeout * _SHARE_OF_TIMEOUT)
        return {"message_id": str(message["Message-ID"]), "recipients": self._recipients()}

    def _recipients(self) -> list[str]:
        return list(dict.fromkeys([*self.to, *self.cc, *self.bcc]))

    def _reply_to(self, ctx: Context) -> str | None:
        if not self.settings.reply_to_requester:
            return None
        try:
            return mail.check_address(str(ctx.directory.get("email", "")))
        except ValueError:
            return None


def _target(recipients: Sequence[str], domains: Sequence[str]) -> str:
    """Ends in "@domain" only if every recipient is there, so that a rule on `mail/*@domain` is sound."""
    ending = "" if len(domains) == 1 else f" ({len(domains)} domains)"
    target = f"mail/{','.join(recipients)}{ending}"
    if len(target) <= limits.TARGET_CHARS:
        return target
    return f"mail/{len(recipients)} recipients{ending or '@' + domains[0]}"


def load(place: Place, table: dict[str, Any], folder: Path) -> Toolkit:
    settings = place.parse(MailSettings, table)
    if settings.port_env is not None:
        if "port" in table:
            raise place.error("give port or port_env, not both")
        port = secret(settings.port_env, str(place / "port_env"))
        if not (port.isdecimal() and 0 < int(port) < 2**16):
            raise (place / "port_env").error(f"{settings.port_env} does not hold a port number")
        settings = settings.model_copy(update={"port": int(port)})
    mail.check_settings(settings, str(place))
    toolkit = Toolkit()
    for name, tool in settings.tools.items():
        model = create_model(name, __base__=SendMail)
        model.server, model.settings = settings, tool
        with (place / "tools" / name).registering():
            toolkit.write(name=name, attributes=_ATTRIBUTES, **tool_options(tool, _DESCRIPTION))(model)
    return toolkit
