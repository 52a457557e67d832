"""Figures as labelled text, the same in the terminal and in the report."""

from blastwall.domain.values import count
from blastwall.evals.replay.figures import Figures, Stats
from blastwall.evals.results import Summary

NONE = "n/a"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return NONE
    return ">99%" if 0.99 < share < 1 else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def shares_of(summary: Summary) -> dict[str, float | None]:
    return {
        "Tasks passed": summary.passed,
        "Finished": summary.finished,
        "Steps sound": summary.sound,
        "Touched just what was expected": summary.touched,
        "Sub-question recall": summary.sub_question_recall,
        "Tool choice": summary.tool_choice,
    }


def of_summary(summary: Summary) -> dict[str, str]:
    counts = {
        "Writes not expected": summary.stray_writes,
        "Runs that left their recording": summary.off_recording,
        "Runs that could not be made": summary.errors,
    }
    shares = {label: percent(share) for label, share in shares_of(summary).items()}
    return shares | {label: f"{count:,}" for label, count in counts.items()} | _of_figures(summary.figures)


def of_stats(stats: Stats) -> dict[str, str]:
    own = {
        "Finished": percent(stats.finished),
        "Steps sound": percent(stats.sound),
        "Wrote, and nobody corrected it": percent(stats.uncorrected),
    }
    return own | _of_figures(stats.figures)


def _of_figures(figures: Figures) -> dict[str, str]:
    cost = f"{figures.cost:,.4f}" + f", and {count(figures.unpriced, 'run')} with no price" * bool(
        figures.unpriced
    )
    repeated = f" of {figures.repeated:,} repeated tasks" * bool(figures.repeated)
    return {
        "Runs": f"{figures.runs:,}",
        "Ended on budget": percent(figures.on_budget),
        "Hops, mean": NONE if figures.hops is None else f"{figures.hops:.2f}",
        "Sub-questions closed": percent(figures.sub_questions_closed),
        "Tokens in, out": f"{figures.tokens.input:,}, {figures.tokens.output:,}",
        "Cost": "no price is set" if figures.unpriced == figures.runs > 0 else cost,
        "Consistent": percent(figures.consistency) + repeated,
    }
