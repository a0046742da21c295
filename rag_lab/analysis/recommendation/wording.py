"""A recommendation in words, the same in the terminal and on a page."""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rag_lab.analysis.html import amount, between, counted, number, roughly, signed
from rag_lab.analysis.paired import out_of_reach
from rag_lab.analysis.results import Run
from rag_lab.analysis.standings import counts_refusals, direction, standings

if TYPE_CHECKING:
    from rag_lab.analysis.recommendation.choosing import Recommendation

_NAMED = 3


@dataclass(frozen=True)
class Explanation:
    headline: str
    points: list[tuple[str, str]]
    """A short label, and its sentences."""

    def text(self, width: int = 110) -> str:
        lines = [textwrap.fill(self.headline, width)]
        for label, words in self.points:
            lines.append(textwrap.fill(words, width, initial_indent=f"  {label:<11}", subsequent_indent=" " * 13))
        return "\n".join(lines)


def explain(found: "Recommendation") -> Explanation:
    name, best = found.objective.metric, found.best
    if name is None:
        return Explanation("No recommendation: no metric that can rank the runs has a score.", [])
    if best is None:
        reasons = list(_unmet(found, name))
        return Explanation("No recommendation: no run can be shown to meet the objective.", reasons)
    within, tied = _within(found), counted(len(found.tied), "other run")
    doubt = f"{tied} cannot be told from it" if found.tied else "it is behind on the held-back questions"
    leads = found.confirmation.leads if found.confirmation else ()
    unconfirmed = ", though the held-back questions do not confirm it" if any(each.least <= 0 for each in leads) else ""
    means = dict(zip((run.run_id for run in found.results.runs), standings(found.results, name)["value"], strict=True))
    level = any(math.isclose(means[run.run_id], means[best.run_id]) for run in found.tied)
    place = "ties for first" if level else "leads"
    headline = {
        "clear": f"Recommended: {best.name}. It is clearly the best on {name}{within}{unconfirmed}.",
        "unclear": f"No clear winner: {best.name} {place} on {name}{within}, but {doubt}.",
        "trade-off": f"A trade-off: {best.name} has the best {name}, but pays for it in context.",
        "only": f"Recommended: {best.name}. No other run is within the limits and has a score.",
    }[found.verdict]
    if len(found.results.runs) == 1:
        return Explanation("There is one run, so there is nothing to choose between.", [])
    points = [("Objective", _objective(found, name)), *_standing(found, name, best), *_held_back(found, name)]
    if (other := found.by_retrieval) and other.best:
        pointer = f"{name} tells no runs apart. Retrieval favours {other.best.name}, which leads on recall@k"
        points.append(("Retrieval", f"{pointer}{_within(other)}."))
    return Explanation(headline, points + [("Caution", words) for words in _cautions(found, name, best)])


def _within(found: "Recommendation") -> str:
    if found.knee:
        return f" within {found.knee:,.0f} characters"
    return " within the limits" if _limits(found) else ""


def _limits(found: "Recommendation") -> list[tuple[str, str, float]]:
    sides = {"at most": found.objective.at_most, "at least": found.objective.at_least}
    return [(name, side, limit) for side, limits in sides.items() for name, limit in limits.items()]


def _objective(found: "Recommendation", name: str) -> str:
    results = found.results
    words = f"The {'highest' if direction(results, name) > 0 else 'lowest'} {name}"
    if counts_refusals(results, name):
        words += ", where refusing an answerable question earns the worst score"
    if limits := [f"{key} {side} {amount(key, limit)}" for key, side, limit in _limits(found)]:
        words += f", with {' and '.join(limits)}"
    if found.knee:
        words += f" within {found.knee:,.0f} characters of context, where the returns on more text fall off"
    if limits or found.knee:
        words += f" ({len(found.eligible)} of {len(results.runs)} runs)"
    if found.verdict == "trade-off":
        return (
            f"{words}. More text always finds more: set `objective.at_most.context_chars` to say what you can afford."
        )
    return f"{words}." if found.stated else f"{words}. This is a default: set `objective` to choose your own."


def _standing(found: "Recommendation", name: str, best: Run) -> Iterator[tuple[str, str]]:
    table, summary = standings(found.results, name), found.results.summary
    position = {run.run_id: at for at, run in enumerate(found.results.runs)}

    def profile(run: Run) -> str:
        score, line = table.iloc[position[run.run_id]], summary.iloc[position[run.run_id]]
        parts = [f"{name} {number(score['value'])} ({between(score['low'], score['high']) or 'no interval'})"]
        parts += [f"{line['answered']:.0%} answered"] if line.get("answered", math.nan) >= 0 else []
        if name != "recall@k" and line.get("recall@k", math.nan) >= 0:
            parts.append(f"recall@k {number(line['recall@k'], 2)}")
        units = {"context_chars": "characters", "latency_p50": "a question", "cost_per_answer_usd": "an answer"}
        parts += [f"{amount(key, line[key])} {unit}" for key, unit in units.items() if line[key] > 0]
        return f"{run.name}: {', '.join(parts)}."

    yield "Best", profile(best)
    if found.tied:
        names = "; ".join(f"{run.name} (dropped)" if run.dropped else run.name for run in found.tied[:_NAMED])
        more = f"; and {len(found.tied) - _NAMED} more" if len(found.tied) > _NAMED else ""
        allowance = f" This allows for picking the best of {len(found.eligible)}." if len(found.eligible) > 2 else ""
        yield "Tied", f"{names}{more}.{allowance}"
        if found.cheapest and found.cheapest_by:
            known = found.max_loss is not None and math.isfinite(found.max_loss)
            loss = f"It might lose up to {number(found.max_loss)}." if known else "What it might lose is unknown."
            yield "Cheapest", f"{profile(found.cheapest)} {loss}"
        else:
            yield "Cheapest", "None of the tied runs is a tenth cheaper than the best in money, context or time."
    if not (lead := found.runner_up) or not lead.seen.n:
        return
    gap = number(lead.seen.difference)
    if not found.tied:
        yield "Next", f"{profile(lead.run)} It is {gap} behind ({between(lead.least, lead.most)})."
    elif (needed := found.questions_needed) and lead.seen.difference > 0:
        opening = f"A lead of {gap} over {lead.run.name}"
        if out_of_reach(needed, lead.seen.n):
            yield "To tell", f"{opening} is too small to matter or to measure: choose on cost, or by another metric."
        else:
            yield "To tell", f"{opening} would take {roughly(needed)} questions, not {lead.seen.n:,}."
    elif not lead.seen.difference:
        yield "To tell", f"The tied runs have the same mean {name}: choose on cost, or by another metric."


def _held_back(found: "Recommendation", name: str) -> Iterator[tuple[str, str]]:
    if not (held := found.confirmation):
        return
    words = f"On {held.n:,} unseen questions the best run's {name} is {number(held.mean)} "
    words += f"({between(*held.interval)})."
    for lead in held.leads:
        outcome = "confirmed" if lead.least > 0 else "reversed" if lead.most < 0 else "not confirmed"
        words += f" Its lead over {lead.run.name} is {outcome}: {signed(lead.seen.difference)} "
        words += f"({between(lead.least, lead.most)})."
    yield "Held back", words


def _cautions(found: "Recommendation", name: str, best: Run) -> Iterator[str]:
    if failed := int(found.results.summary[f"{name}_failed"].sum()):
        yield (
            f"{failed:,} {name} scores failed. Runs are ranked as if those were the worst, "
            "and told apart only if no values of them could change it."
        )
    depth = re.fullmatch(r".*@(\d+)", name)
    depths = [run.settings.get("k") for run in (best, found.cheapest or best)]
    if depth and any(isinstance(k, int) and k < int(depth[1]) for k in depths):
        yield f"{name} reads the top {depth[1]} whatever k is, but the generator gets only k. Choose k by recall@k."
    if best.dropped:
        yield "Every run within the limits left the race early. They are ranked on the few questions that they share."


def _unmet(found: "Recommendation", name: str) -> Iterator[tuple[str, str]]:
    if standings(found.results, name)["value"].isna().all():
        yield "Unknown", f"No run has a score for {name}."
    for key, side, limit in _limits(found):
        values = standings(found.results, key)["sure"].dropna()
        asked = f"{key} {side} {amount(key, limit)}"
        if values.empty:
            yield "Unknown", f"{asked}: it is not known for any run."
        elif met := int((values <= limit if side == "at most" else values >= limit).sum()):
            yield "Met", f"{asked}: by {met} of {len(found.results.runs)} runs, taken alone."
        else:
            at = values.sort_values(ascending=side == "at most").index[0]
            yield "Not met", f"{asked}: the nearest is {amount(key, values[at])}, by {found.results.runs[at].name}."
