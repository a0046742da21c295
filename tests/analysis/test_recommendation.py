import numpy as np
import pytest

from benchmarks.recommendation_simulation import simulate
from rag_lab.analysis.goals import Objective
from rag_lab.analysis.recommendation import recommend
from rag_lab.analysis.results import MetricInfo
from rag_lab.errors import InputError
from tests.analysis.made_results import FAILED, made_results, made_run


def hits(count, n=100):
    return np.arange(n) < count


def f1_run(name, scores, **fields):
    return made_run(name, {"answer_f1": scores}, **fields)


def words(found):
    return " ".join(str(found).split())


def test_a_large_lead_is_clear():
    found = recommend(made_results(f1_run("weak", hits(50)), f1_run("strong", hits(80))))
    assert (found.verdict, found.best.name, found.tied) == ("clear", "strong", ())
    assert found.runner_up.least < 0.3 < found.runner_up.most
    assert words(found).startswith("Recommended: strong.")


def test_a_small_lead_among_many_is_unclear_and_says_how_many_questions_would_tell():
    rng = np.random.default_rng(1)
    runs = [
        f1_run(f"run {at}", 0.6 + rng.permutation(np.linspace(-0.3, 0.3, 30)) + 0.02 * (at == 7)) for at in range(24)
    ]
    found = recommend(made_results(*runs))
    assert (found.verdict, found.best.name, len(found.tied)) == ("unclear", "run 7", 23)
    assert 1000 < found.questions_needed < 6000
    assert "picking the best of 24" in words(found)
    assert "would take about" in words(found)


def test_a_tiny_lead_asks_for_no_more_questions():
    found = recommend(made_results(f1_run("a", [0.2, 0.8] * 20), f1_run("b", [0.805, 0.205] * 20)))
    assert "A lead of 0.005 over a is too small to matter or to measure" in words(found)


def test_equal_runs_have_no_leader():
    runs = f1_run("a", [0.2, 0.8] * 20), f1_run("b", [0.8, 0.2] * 20), f1_run("c", [0.7, 0.2] * 20)
    found = recommend(made_results(*runs))
    assert "a ties for first on answer_f1" in words(found)


def test_a_lead_that_holds_between_two_runs_does_not_hold_for_the_pick_of_twenty():
    leader, rest = f1_run("leader", hits(57)), [f1_run(f"run {at}", hits(50)) for at in range(19)]
    assert recommend(made_results(leader, rest[0])).verdict == "clear"
    assert recommend(made_results(leader, *rest)).verdict == "unclear"


def test_the_cheapest_tied_run_comes_with_what_it_might_lose():
    found = recommend(
        made_results(
            f1_run("dear", hits(80), answer_cost_usd=0.004),
            f1_run("cheap", hits(78), answer_cost_usd=0.001),
            f1_run("brief but dearer", hits(79), answer_cost_usd=0.003, context_chars=1),
            f1_run("cheap and bad", hits(30), answer_cost_usd=0.0001),
        )
    )
    assert [run.name for run in found.tied] == ["brief but dearer", "cheap"]
    assert (found.best.name, found.cheapest.name, found.cheapest_by) == ("dear", "cheap", "cost_per_answer_usd")
    assert 0.05 < found.max_loss < 0.12


def recall_grid(*points):
    return made_results(*(made_run(f"{size}", {"recall@k": hits(n)}, context_chars=size) for size, n in points))


def test_without_an_objective_the_largest_context_is_not_crowned():
    results = recall_grid((400, 40), (1200, 75), (2000, 80), (8000, 95))
    assert (recommend(results).best.name, recommend(results).knee) == ("1200", 1200)
    assert recommend(results, Objective(metric="recall@k")).best.name == "8000"
    assert recommend(results, Objective(at_most={"context_chars": 3000})).best.name == "2000"


def test_more_recall_for_more_context_is_a_trade_off_but_more_for_the_same_is_a_win():
    assert recommend(recall_grid((400, 40), (4000, 90))).verdict == "trade-off"
    assert recommend(recall_grid((400, 40), (420, 90))).verdict == "clear"


def test_recall_at_a_fixed_depth_warns_that_it_cannot_choose_k():
    runs = [made_run(f"k={k}", {"recall@5": hits(80)}, settings={"k": k}, context_chars=400 * k) for k in (1, 5)]
    assert "Choose k by recall@k" in words(recommend(made_results(*runs), Objective(metric="recall@5")))


def test_refusing_never_wins():
    shy = made_run("shy", {"faithfulness": [1] * 20 + [None] * 80, "answered": hits(20)})
    useful = made_run("useful", {"faithfulness": hits(80), "answered": hits(100)})
    assert recommend(made_results(shy, useful)).best.name == "useful"
    floor = Objective(metric="faithfulness", at_least={"faithfulness": 0.9})
    assert recommend(made_results(shy, useful), floor).verdict == "none"


def test_failed_scores_neither_win_nor_allow_a_verdict_that_they_could_overturn():
    found = recommend(made_results(f1_run("lossy", [1] * 60 + [FAILED] * 40), f1_run("whole", hits(80))))
    assert (found.best.name, found.verdict) == ("whole", "unclear")
    assert "40 answer_f1 scores failed" in words(found)
    few = recommend(made_results(f1_run("lossy", [0] * 98 + [FAILED] * 2), f1_run("whole", hits(80))))
    assert few.verdict == "clear"


def test_constraints_that_nothing_meets_name_the_nearest_run():
    results = made_results(f1_run("slow", hits(90), latency=3), f1_run("quick", hits(60), latency=1))
    assert recommend(results, Objective(at_most={"latency_p95": 2})).best.name == "quick"
    found = recommend(results, Objective(at_most={"latency_p95": 0.5}))
    assert found.best is None
    assert "latency_p95 at most 500 ms: the nearest is 1.00 s, by quick." in words(found)


def test_an_unknown_cost_meets_no_ceiling():
    results = made_results(f1_run("a", hits(90), answering=None), f1_run("b", hits(60), answering=None))
    assert "not known for any run" in words(recommend(results, Objective(at_most={"cost_per_answer_usd": 1})))


def test_held_back_questions_confirm_but_never_choose():
    held = np.arange(200) >= 100
    lucky = f1_run("lucky", np.r_[hits(90), hits(40)], held_back=held)
    found = recommend(made_results(lucky, f1_run("sound", np.r_[hits(60), hits(95)], held_back=held)))
    assert (found.best.name, found.confirmation.mean, found.confirmation.n) == ("lucky", 0.4, 100)
    assert found.verdict == "unclear"
    assert "over sound is reversed: -0.550" in words(found)


def test_a_dropped_run_is_compared_on_shared_questions_in_any_order():
    ids = [f"{at:04}" for at in reversed(range(40))]
    dropped = f1_run("dropped", hits(30, 40)[::-1], case_id=ids, dropped=True)
    found = recommend(made_results(dropped, f1_run("finished", hits(40))))
    assert (found.best.name, found.verdict) == ("finished", "clear")
    assert (found.runner_up.seen.n, found.runner_up.seen.difference) == (40, 0.25)


def test_less_can_be_better():
    words_used = MetricInfo(name="words", stage="answer", higher_is_better=False, bounds=None)
    runs = [made_run(name, {"words": np.arange(50) + extra}) for name, extra in (("long", 30), ("short", 5))]
    found = recommend(made_results(*runs, metrics=[words_used]))
    assert (found.best.name, found.verdict) == ("short", "clear")


@pytest.mark.parametrize(
    ("objective", "hint"), [({"metric": "answer_f"}, "answer_f1"), ({"at_most": {"latency_95": 1}}, "latency_p95")]
)
def test_a_mistyped_objective_is_refused(objective, hint):
    with pytest.raises(InputError, match=f"Did you mean '{hint}'"):
        recommend(made_results(f1_run("a", hits(5))), Objective(**objective))


def test_error_rates_in_simulation():
    assert simulate([0.7] * 3, 100, trials=60)["false winner"] <= 0.05
    rates = simulate([0.6, 0.66, 0.7, 0.8], 400, trials=40)
    assert max(rates["best ruled out"], rates["loss understated"]) <= 0.05
    assert rates["true winner"] >= 0.8


@pytest.mark.parametrize("model", ["hf:made", "extractive"])
def test_retrieval_speaks_where_answers_cannot(model):
    runs = [
        made_run(name, {"answer_f1": hits(f1), "recall@k": hits(recall)}, settings={"model": model})
        for name, f1, recall in (("lucky", 21, 30), ("thorough", 20, 90))
    ]
    found = recommend(made_results(*runs))
    assert (found if model == "extractive" else found.by_retrieval).best.name == "thorough"
    assert found.objective.metric == ("recall@k" if model == "extractive" else "answer_f1")
