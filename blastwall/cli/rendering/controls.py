"""The tools, the kill switch, and the gate's explanations."""

from collections import Counter
from collections.abc import Sequence

from blastwall.cli.rendering.lines import dim, say, state, when
from blastwall.cli.rendering.radius import print_radius_changes
from blastwall.domain.values import count
from blastwall_client.verdicts import Verdict
from blastwall_client.views import ApproverLoad, Explanation, Halt, Holders, ReadSimulation, Simulation, Tool


def print_halts(halts: Sequence[Halt]) -> None:
    for halt in halts:
        what = "All writes are" if halt.tool == "*" else f"{halt.tool} is"
        say((f"{what} halted", "bold red"), f" by {halt.by}", f": {halt.reason}" if halt.reason else ".")
    if not halts:
        say("Nothing is halted.")


def print_tools(tools: Sequence[Tool]) -> None:
    for tool in tools:
        limits = tool.model_dump(
            include={"cap", "batch_cap", "rate", "total_rate", "owner"}, exclude_none=True
        )
        facts = "".join(f", {name.replace('_', ' ')} {value}" for name, value in limits.items())
        if tool.kind == "read":
            say((tool.name, "cyan"), f"  read{facts}")
        else:
            way_back = "undoable" if tool.undoable else "no undo"
            say((tool.name, "bold magenta"), f"  write, tier {tool.tier}, {way_back}{facts}")
            say(dim("on misfire: "), tool.on_misfire or "", indent=2)
        for phrasing in tool.phrasings:
            say(dim("say: "), phrasing, indent=2)
        if tool.halted:
            say(("halted", "bold red"), f" by {tool.halted}", indent=2)
        for standing in tool.standings:
            rise = ", eligible for promotion" if standing.eligible else ""
            name = ("supervised", "bold yellow") if standing.supervised else dim("not supervised")
            edits = ", ".join(
                f"{field} ({times})" for field, times in Counter(standing.corrections).most_common()
            )
            corrected = f"; people corrected {edits}" if edits else ""
            say(name, f" for the agent {standing.agent}, streak {standing.streak}{rise}{corrected}", indent=2)


def print_explanation(explanation: Explanation) -> None:
    on = f" on {explanation.target}" if explanation.target else ""
    say((f"{explanation.tool}{on}, for {explanation.user}", "bold"))
    if explanation.recorded and explanation.recorded_policy_version != explanation.policy_version:
        _print_verdict(
            f"Then, under policy version {explanation.recorded_policy_version}", explanation.recorded
        )
    _print_verdict(f"Under policy version {explanation.policy_version}", explanation.verdict)


def _print_verdict(heading: str, verdict: Verdict) -> None:
    say(f"{heading}: ", state(verdict.decision), dim(f"  roles: {', '.join(verdict.roles) or 'none'}"))
    for check in verdict.checks:
        say(
            ("✓ ", "green") if check.passed else ("✗ ", "red"),
            dim(f"{check.name}: "),
            check.message,
            indent=2,
        )
        if check.rule:
            say(dim(check.rule), indent=6)
    for reason in verdict.reasons:
        if reason.message not in [check.message for check in verdict.checks]:
            say(reason.message, indent=2)
    for quorum in verdict.quorums:
        say(dim(f"quorum: {quorum.need}, by line {quorum.line}"), indent=2)


def print_approvers(loads: Sequence[ApproverLoad]) -> None:
    for load in loads:
        pace = f"{load.per_day:.1f} a day, {load.last_day} in the last 24 hours, most for {load.busiest_tool}"
        say((load.approver, "bold"), f"  {pace}; {load.median_seconds:.0f} s to decide; {load.hasty} hasty")
    if not loads:
        say("Nobody whose load you may see has confirmed anything.")


def print_simulation(result: Simulation) -> None:
    for problem in result.problems:
        say((f"Line {problem.line}, {problem.severity}: ", "bold yellow"), problem.message)
    print_radius_changes(result.radius)
    for each in result.differences:
        then = f"{each.approvers} approvers" if each.approvers else each.then or "undecided"
        change = state(each.now), " → ", state(then)
        say(
            dim(f"{when(each.at)}  "),
            *change,
            f"  {each.tool} on {each.target or '?'} for {each.user}  ",
            dim(each.action),
        )
        say(dim(each.why), indent=2)
    changes = ", ".join(f"{n:,} {change}" for change, n in result.changes.items()) or "no difference"
    say(f"{count(result.actions, 'write')}: {changes}.")
    say(f"Confirmations a day: {result.confirmations_a_day_now:.1f} → {result.confirmations_a_day_then:.1f}")
    if result.left_out:
        say(f"Writes left out: {result.left_out:,}. Trying this draft on them takes `audit`.")
    if result.no_approver:
        lacking = f"Nobody could approve {result.no_approver:,} of those asked, or too few for a quorum"
        say(f"{lacking}, so their runs would be handed off.")
    _print_reads(result.reads)


def _print_reads(reads: ReadSimulation) -> None:
    for each in reads.differences:
        what = f"{each.now} → {each.then}  {each.tool} for {each.user}  "
        say(dim(f"{when(each.at)}  "), what, dim(f"{each.run}, step {each.step}"))
        say(dim(each.why), indent=2)
    if reads.count:
        changes = ", ".join(f"{n:,} {change}" for change, n in reads.changes.items())
        say(f"{count(reads.count, 'read')}: {changes or 'no difference'}.")
    if reads.left_out:
        say(f"Reads left out: {reads.left_out:,}. Trying this draft on them takes `audit`.")


def print_holders(holders: Holders) -> None:
    say(dim(f"Under version {holders.policy_version} of the policy, from {when(holders.published_at)}:"))
    for holder in holders.items:
        provided = f" if {holder.provided}" if holder.provided else ""
        say(
            (holder.user, "bold"),
            f" {holder.verb}{provided}  ",
            dim(f"line {', '.join(map(str, holder.lines))}"),
        )
    if not holders.items:
        say("Nobody.")
    for quorum in holders.quorums:
        provided = f" if {quorum.provided}" if quorum.provided else ""
        say(f"It takes {quorum.need}{provided}  ", dim(f"line {quorum.line}"))
