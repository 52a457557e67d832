"""Commands about the kill switch, the tools and the policy."""

from pathlib import Path
from typing import Annotated

import typer

from blastwall.cli import options
from blastwall.cli.options import Agent, Args, AsJson, Note, Since, Target, ToolName, Until, client, output
from blastwall.domain.ids import is_action_id

tools = typer.Typer(help="List the tools with their limits and standing, or change a standing.")
policy = typer.Typer(
    help="Check and test the policy, see what it bounds, or ask why a call is refused.", no_args_is_help=True
)

_Tool = Annotated[str, typer.Argument(help="The name of a write tool.")]
_OneOrAll = Annotated[
    str | None, typer.Argument(metavar="[TOOL]", help="One write tool. All writes, if not given.")
]


def halt(name: _OneOrAll = None, tool: ToolName = None, note: Note = None, as_json: AsJson = False) -> None:
    """The kill switch. Approved writes that have not been sent ask again afterwards; undo still works."""
    from blastwall.cli.rendering.controls import print_halts

    output(client().halt(options.either(name, tool, "--tool"), reason=note), as_json, print_halts)


def resume(name: _OneOrAll = None, tool: ToolName = None, note: Note = None, as_json: AsJson = False) -> None:
    """Lift a halt."""
    from blastwall.cli.rendering.controls import print_halts

    output(client().resume(options.either(name, tool, "--tool"), reason=note), as_json, print_halts)


def approvers(
    days: Annotated[int, typer.Option(min=1, help="How many days to look back.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show each approver's confirmations a day and time to decide."""
    from blastwall.cli.rendering.controls import print_approvers

    output(client().approvers(days=days), as_json, print_approvers)


@tools.callback(invoke_without_command=True)
def list_tools(context: typer.Context, as_json: AsJson = False) -> None:
    from blastwall.cli.rendering.controls import print_tools

    if context.invoked_subcommand is None:
        output(client().tools(), as_json, print_tools)


@tools.command()
def promote(tool: _Tool, agent: Agent = None, note: Note = None, as_json: AsJson = False) -> None:
    """End a tool's supervision. Before its streak has earned that, it takes a --reason."""
    from blastwall.cli.rendering.controls import print_tools

    output(client().promote(tool, agent=agent, reason=note), as_json, lambda shown: print_tools([shown]))


@tools.command()
def demote(tool: _Tool, agent: Agent = None, note: Note = None, as_json: AsJson = False) -> None:
    """Put a tool under supervision, so that a person confirms every call."""
    from blastwall.cli.rendering.controls import print_tools

    output(client().demote(tool, agent=agent, reason=note), as_json, lambda shown: print_tools([shown]))


@policy.command()
def check(
    file: Annotated[
        Path | None, typer.Argument(help="A policy file. The project's own, if not given.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what is wrong with a policy file, by line. Exits with 1 if a line is broken or wrong."""
    from blastwall.cli.policy_check import check_policy

    if not check_policy(file, as_json=as_json):
        raise typer.Exit(1)


@policy.command("test")
def run_cases(
    file: Annotated[Path, typer.Argument(help="A TOML file of cases.")],
    draft: Annotated[
        Path | None, typer.Option("--policy", help="A draft. The project's own, if not given.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Put a file of cases to the policy, with no server. Exits with 1 if any fails."""
    from blastwall.cli.policy_cases import run_case_file

    if not run_case_file(file, draft, as_json=as_json):
        raise typer.Exit(1)


@policy.command()
def radius(
    file: Annotated[Path | None, typer.Argument(help="A draft. The project's own, if not given.")] = None,
    user: Annotated[str | None, typer.Option(help="A person, or a role. Everybody, if not given.")] = None,
    agent: Annotated[str | None, typer.Option(help="One agent. Every agent, if not given.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the most that a hostile agent could do with nobody asked, in a run and in a day."""
    from blastwall.cli.policy_radius import show_radius

    show_radius(file, user, agent, as_json=as_json)


@policy.command()
def explain(
    subject: Annotated[str, typer.Argument(metavar="ACTION|TOOL", help="A past action's id, or a tool.")],
    user: Annotated[
        str | None, typer.Option(help="The person whom the call is for. You, if not given.")
    ] = None,
    agent: Agent = None,
    args: Args = None,
    target: Target = None,
    attributes: Annotated[
        str | None, typer.Option(help="The attributes of --target, or one row of a read, as JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say why a call is allowed, asked or refused, and by which line. Nothing is written."""
    from blastwall.cli.rendering.controls import print_explanation

    explanation = client().explain(
        **{"action" if is_action_id(subject) else "tool": subject},
        user=user,
        agent=agent,
        args=options.parse_object(args, "--args"),
        target=target,
        attributes=options.parse_object(attributes, "--attributes"),
    )
    output(explanation, as_json, print_explanation)


@policy.command()
def simulate(
    file: Annotated[Path, typer.Argument(help="The new policy's file.")],
    since: Since = "30d",
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Show which past writes a new policy would deny, ask or let through, and which reads it would change."""
    from blastwall.cli.rendering.controls import print_simulation
    from blastwall.domain import limits
    from blastwall.infra.text_files import read_text

    span = options.parse_span(since, until)
    output(client().simulate(read_text(file, limits.POLICY_BYTES), **span), as_json, print_simulation)


@policy.command()
def who_can(
    tool: _Tool,
    target: Annotated[str, typer.Argument(metavar="OBJECT", help='A record, such as "customer/42".')],
    at: Annotated[str | None, typer.Option(help="A past time, as --since. Now, if not given.")] = None,
    as_json: AsJson = False,
) -> None:
    """List who could use, approve and undo a tool on an object, under the policy of that time."""
    from blastwall.cli.rendering.controls import print_holders

    output(client().who_can(tool, target, at=options.parse_time(at, "--at")), as_json, print_holders)
