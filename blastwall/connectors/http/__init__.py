"""The http connector: declared look-ups and writes, each a URL template on an allowed host."""

from inspect import Parameter, Signature
from typing import Any

from blastwall.connectors.http.answers import result_of
from blastwall.connectors.http.credentials import Credentials
from blastwall.connectors.http.endpoint import Endpoint
from blastwall.connectors.http.fetching import fetch
from blastwall.connectors.http.hosts import AllowedHosts
from blastwall.connectors.http.settings import TOOL_SETTINGS, HttpSettings, ReadSettings
from blastwall.connectors.http.template import Template
from blastwall.connectors.http.write_tools import add_write
from blastwall.connectors.rest import People
from blastwall.domain.values import JsonObject
from blastwall.infra.config_tables import Place, tool_options
from blastwall.tools import Context, Toolkit

_CONTEXT = "_ctx"  # No argument can have this name.


def load(place: Place, table: dict[str, Any], people: People) -> Toolkit:
    settings = place.parse(HttpSettings, table)
    hosts = AllowedHosts(tuple(settings.allowed_hosts))
    credentials = Credentials.of(place, settings, people)
    toolkit = Toolkit()
    for here, name, options in place.each_tool(settings.tools, TOOL_SETTINGS):
        if not isinstance(options, ReadSettings):
            add_write(toolkit, here, name, options, credentials, people)
            continue
        template = Template.parse(here / "url", options.url, options.args, hosts)
        credentials.check_route(here / "url", template.origin)
        description = f"Use to look up live data: {name.replace('_', ' ')}."
        with here.registering():
            read = _read(options, Endpoint(options, {"url": template}, credentials, people), hosts)
            toolkit.read(name=name, **tool_options(options, description))(read)
    return toolkit


def _read(settings: ReadSettings, endpoint: Endpoint, hosts: AllowedHosts) -> Any:
    def read(ctx: Context, /, **arguments: Any) -> JsonObject:
        url = endpoint.templates["url"].fill(arguments)
        with endpoint.session(ctx, settings.timeout) as session:
            credentials = endpoint.credentials_of(session)
            answer = fetch(session, url, hosts, credentials, settings.max_bytes)
            if not answer.is_success:
                raise endpoint.read_error(session, answer)
            if refusal := endpoint.refusal(session, answer):
                raise refusal
        return {"url": str(url), **result_of(answer, settings, credentials)}

    declared: Any = read
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=Parameter.empty if one.is_required else one.default)
        for name, one in settings.args.items()
    ]
    # The toolkit makes the tool's schema from these.
    declared.__signature__ = Signature([Parameter(_CONTEXT, Parameter.POSITIONAL_ONLY), *parameters])
    declared.__annotations__ = {_CONTEXT: Context} | {
        name: one.annotation(name) for name, one in settings.args.items()
    }
    return read
