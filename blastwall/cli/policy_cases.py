"""`policy test`, which needs no server."""

from datetime import UTC, datetime
from pathlib import Path

from blastwall.cli.options import output
from blastwall.cli.rendering.lines import dim, say
from blastwall.domain import limits
from blastwall.domain.planning import BUILTIN_READS
from blastwall.infra.settings import load_settings
from blastwall.infra.text_files import read_text
from blastwall.policies.cases import CaseReport, parse_cases, run_cases
from blastwall.service.controls.publishing import read_policy
from blastwall.wiring import load_catalog
from blastwall_client.errors import InvalidInput


def run_case_file(file: Path, draft: Path | None, *, as_json: bool) -> bool:
    """Whether every case passed."""
    settings = load_settings(Path.cwd())
    settings = settings.model_copy(update={"policy": draft or settings.policy})
    catalog = load_catalog(settings)
    policy, text = read_policy(settings, catalog), read_text(file, limits.POLICY_BYTES)
    try:
        cases = parse_cases(text, {*catalog.reads, *BUILTIN_READS} - catalog.writes.keys())
        report = run_cases(policy, cases, settings, catalog, datetime.now(UTC))
    except InvalidInput as error:
        raise InvalidInput(f"{file}: {error.message}") from None
    output(report, as_json, _print_report)
    return not any(case.failures for case in report.cases)


def _print_report(report: CaseReport) -> None:
    for case in report.cases:
        if case.failures:
            say(("✗ ", "red"), (case.name, "bold"), f": {'; '.join(case.failures)}")
            say(case.told, indent=4)
            _print_lines(case.lines)
        elif case.undecided:
            why = f": passed, though a condition could not be decided ({'; '.join(case.undecided)})"
            say(("? ", "yellow"), (case.name, "bold"), why)
    if report.unexercised:
        say("No case was decided by:")
        _print_lines(report.unexercised)
    failed = sum(bool(case.failures) for case in report.cases)
    say(f"{len(report.cases) - failed} passed, {failed} failed.")


def _print_lines(lines: dict[int, str]) -> None:
    for number, rule in lines.items():
        say(dim(f"line {number}: "), rule, indent=4)
