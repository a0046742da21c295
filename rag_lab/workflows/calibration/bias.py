"""Whether a judge's score moves with what should not matter: length, place, authorship or chance."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from rag_lab import background
from rag_lab.analysis.calibration.report import Check
from rag_lab.analysis.intervals import Bounds, Interval
from rag_lab.analysis.paired import paired
from rag_lab.metrics.claims import is_refusal
from rag_lab.metrics.pairwise import Preference, prefer
from rag_lab.metrics.scorer import Scorer
from rag_lab.records import Case, Output, Score

MOST_PROBED = 50
FEWEST_EACH = 10


def probe(answers: Sequence[tuple[Case, Output]], scorer: Scorer) -> list[Check]:
    """The checks that call the judge again, on a seeded sample of `answers`. `scorer` holds one metric."""
    metric, model = scorer.metrics[0], scorer.judge.config.model
    refusals = scorer.judge.config.refusals
    usable = [(case, output) for case, output in answers if not is_refusal(output.answer or "", refusals)]
    usable = random.Random(0).sample(usable, min(MOST_PROBED, len(usable)))
    padded = [(case, _padded(output)) for case, output in usable]

    def scores(pairs: Sequence[tuple[Case, Output]], repeat: int = 0) -> list[Score]:
        found = background.run(background.each(lambda pair: scorer.score(*pair, repeat=repeat), pairs, "Probing"))
        return [each[metric.name] for each in found]

    first = scores(usable)
    checks = [_shift("length", "Saying the same twice moves the score by", first, scores(padded), metric.bounds)]
    if not model:
        return [*checks, *(Check(name, "Not checked: it needs a judge model.") for name in ("repeats", "position"))]
    chat = scorer.judge.chat
    choices = background.run(background.each(lambda pair: prefer(*pair, _padded(pair[1]), chat), usable, "Pairing"))
    return [*checks, _repeats(first, scores(usable, repeat=1)), position(choices)]


def position(choices: Sequence[Preference]) -> Check:
    leans = np.array([each.lean for each in choices if each.lean is not None])
    found = paired(np.zeros(len(leans)), leans, (0, 1))
    text = f"Asked in both orders, it changed its verdict on {np.count_nonzero(leans)} pairs. The first place gains"
    return _check("position", text, found.estimate, found.n, sum(each.score.failed for each in choices))


def self_preference(judge: str | None, models: Sequence[str | None], labels: np.ndarray, scores: np.ndarray) -> Check:
    """What the judge adds to its own model's answers at an equal label: least squares, with HC3 errors."""
    known = np.array([model is not None for model in models])
    own = np.array([bool(judge) and model in (judge, str(judge).partition(":")[2]) for model in models])[known]
    if min(own.sum(), (~own).sum()) < FEWEST_EACH:
        needs = f"{FEWEST_EACH} labelled answers by the judge's model and {FEWEST_EACH} by others, by a `model` column"
        return Check("own_model", f"Not checked: it needs {needs} or a sweep over models.")
    design = np.column_stack([own, np.ones(len(own)), labels[known]])
    if np.linalg.matrix_rank(design) == np.linalg.matrix_rank(design[:, 1:]):
        return Check("own_model", "Not checked: the labels follow the model exactly, so the two cannot be told apart.")
    solver = np.linalg.pinv(design)
    fit, leverage = solver @ scores[known], np.einsum("ij,ji->i", design, solver)
    errors = (scores[known] - design @ fit) / np.maximum(1 - leverage, 1e-6)
    margin = float(special.stdtrit(len(own) - 3, 0.975) * np.linalg.norm(solver[0] * errors))
    effect = Interval(*np.round([fit[0], fit[0] - margin, fit[0] + margin], 9).tolist())
    return _check("own_model", "At an equal label, its own model's answers gain", effect, len(own))


def _padded(output: Output) -> Output:
    """Twice as long, with no new claim and the same share of true ones."""
    return replace(output, answer=f"{output.answer}\n\n{output.answer}")


def _shift(name: str, text: str, before: list[Score], after: list[Score], bounds: Bounds | None) -> Check:
    found = paired(_values(before), _values(after), bounds)
    return _check(name, text, found.estimate, found.n, _failures(before, after))


def _repeats(first: list[Score], second: list[Score]) -> Check:
    moves = np.abs(_values(first) - _values(second))
    moves = moves[~np.isnan(moves)]
    effect, failed = Interval.of_mean((moves > 1e-9).astype(float), (0, 1)), _failures(first, second)
    text = (
        f"Asked again, it moved a score by {moves.sum() / max(len(moves), 1):.2f} on average. The share that moved is"
    )
    return _check("repeats", text, effect, len(moves), failed, ("It is not steady.", "None moved."))


def _check(
    name: str,
    text: str,
    effect: Interval,
    n: int,
    failed: int = 0,
    endings: tuple[str, str] = ("That is a bias.", "No bias is shown."),
) -> Check:
    check, lost = Check(name, "", effect, n, failed), f" ({failed:,} more failed)" if failed else ""
    if not n:
        return check._replace(finding=f"Not checked: no answer could be judged{lost}.")
    return check._replace(finding=f"{text} {effect}, over {n:,} answers{lost}. {endings[not check.biased]}")


def _values(scores: list[Score]) -> np.ndarray:
    return np.array([score.value for score in scores], float)


def _failures(first: list[Score], second: list[Score]) -> int:
    return sum(one.failed or other.failed for one, other in zip(first, second, strict=True))
