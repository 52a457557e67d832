"""Turning a case into what the gate takes. Whatever could not happen in a run is refused."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal

from blastwall.domain.people import ROLE_PREFIX, Person, is_role
from blastwall.domain.planning import BUILTIN_READS, ToolCard
from blastwall.domain.targets import fold, has_dot_segment
from blastwall.domain.validation import suggest
from blastwall.domain.value_types import types_of
from blastwall.domain.values import JsonObject, as_json
from blastwall.domain.verdicts import Facts, History, PastCall, Proposal
from blastwall.infra.settings import Settings
from blastwall.policies import turns
from blastwall.policies.cases.case_file import CallCase, PastRead, WriteCase
from blastwall.tools.catalog import Catalog
from blastwall.tools.definitions import WriteTool
from blastwall_client.errors import InvalidInput
from blastwall_client.verdicts import Origin


@dataclass(frozen=True)
class Inputs:
    settings: Settings
    catalog: Catalog
    people: dict[str, Person]
    """By their name without letter case."""

    def person(self, name: str, key: str) -> Person:
        """A misspelt name is denied everything, and a case that expects so would pass."""
        _check_known(key, [fold(name)], self.people, "neither the config nor the policy names")
        return self.people[fold(name)]

    def user(self, case: CallCase) -> Person:
        is_new = case.roles is not None and fold(case.user) not in self.people
        user = Person(name=case.user) if is_new else self.person(case.user, "user")
        roles = tuple(role if is_role(role) else ROLE_PREFIX + role for role in case.roles or ())
        return Person(name=user.name, fields=user.fields | as_json(case.fields, "fields"), roles=roles)

    def is_offered(self, case: CallCase) -> bool:
        _check_known("agent", [case.agent], self.settings.agents, "there is no agent")
        _check_known("tool", [case.tool], [*self.catalog.cards, *BUILTIN_READS], "there is no tool")
        own = self.settings.agents[case.agent].tools
        return own is None or case.tool in own or case.tool not in self.catalog.cards

    def read(self, call: CallCase | PastRead) -> tuple[ToolCard, JsonObject]:
        """With its arguments as a condition sees them. Those of a built-in read are taken as given."""
        _check_known("tool", [call.tool], [*self.catalog.reads, *BUILTIN_READS], "there is no read")
        args = as_json(call.args, "args")
        if tool := self.catalog.reads.get(call.tool):
            return tool.card, tool.fields(args)
        return ToolCard(name=call.tool, description="", schema={}, writes=False, builtin=call.tool), args

    def write(self, case: WriteCase) -> tuple[Proposal, Facts]:
        tool, payload = self._payload(case)
        if case.target and has_dot_segment(case.target):
            raise InvalidInput("target: a record's name cannot have a . or .. in it")
        if tool.known_attributes.is_complete:
            _check_known("attributes", case.attributes, tool.known_attributes.names, f"{tool.name} has no")
        _check_known("origins", case.origins, payload, f"{tool.name} has no field")
        history = self._history(case)
        proposal = Proposal(
            tool=tool.name,
            tier=max(tool.options.tier, case.tier or 1),
            args=payload,
            target=case.target,
            also_reaches=case.also_reaches,
            attributes=as_json(case.attributes, "attributes"),
            types=tool.types_in(payload) | {"attributes": types_of(case.attributes)},
            origins=[Origin(field=f, value=str(payload[f]), kind=kind) for f, kind in case.origins.items()],
            editors=[self.person(name, "editors").name for name in case.editors],
        )
        earlier = [write for write in history.writes if write.tool == tool.name]
        facts = Facts(
            requester=self.user(case),
            agent=case.agent,
            supervised=tool.options.supervised if case.supervised is None else case.supervised,
            cap=tool.options.run_cap,
            held=len(earlier),
            history=history,
        )
        return _with_totals(tool, proposal, earlier, case), facts

    def _payload(self, call: CallCase | PastRead) -> tuple[WriteTool, JsonObject]:
        _check_known("tool", [call.tool], self.catalog.writes, "there is no write")
        tool = self.catalog.writes[call.tool]
        return tool, tool.payload(as_json(call.args, "args"))

    def _history(self, case: WriteCase) -> History:
        reads, writes = [], []
        for read in case.run.reads:
            self.read(read)
            reads.append(PastCall(tool=read.tool, args=as_json(read.args, "args")))
        for write in case.run.writes:
            tool, args = self._payload(write)
            types = tool.types_in(args)
            writes.append(
                PastCall(tool=tool.name, args=args, types=types, target=write.target, applied=write.applied)
            )
        return History(reads=reads, writes=writes)


def _with_totals(tool: WriteTool, proposal: Proposal, earlier: list[PastCall], case: WriteCase) -> Proposal:
    """A total that the case leaves out has this write and the run's earlier ones."""
    if (amount := tool.amount_of(proposal.args)) is None:
        if case.totals:
            raise InvalidInput(f"totals: {tool.name} declares no `amount`")
        return proposal
    amounts = [(write.target or "", tool.amount_of(write.args) or Decimal()) for write in earlier]
    spent = turns.share_of_totals(amounts, case.target or "")
    for name, total in case.totals.items():
        if total < amount:
            raise InvalidInput(f"totals.{name}: a total includes this write, so it is at least {amount:f}")
        spent[name] = total - amount
    return turns.with_totals(proposal, amount, spent)


def _check_known(key: str, names: Iterable[str], known: Collection[str], lack: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InvalidInput(f"{key}: {lack} {unknown[0]!r}{suggest(unknown[0], known)}")
