import pytest
import yaml

from rag_lab import InputError, workspace
from rag_lab.experiment.config import read_experiment
from rag_lab.experiment.plan import plan_runs
from tests.samples import GENERATOR, handbook, measure

TEXT = "name: 就業規則\ncorpus: ../docs\nquestions: ../q.csv\ngrid:\n  chunk_size: [0200, 400]\n  k: 3\n"


def write(home, content):
    (home / "experiments").mkdir(exist_ok=True)
    (home / "experiments/x.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return home / "experiments/x.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_file_reads_the_same_however_it_was_saved(home, encoding):
    experiment = read_experiment(write(home, TEXT.replace("\n", "\r\n").encode(encoding)))
    assert (experiment.name, experiment.corpus) == ("就業規則", home / "docs")
    assert [run.name for run in plan_runs(experiment)] == ["chunk_size=200", "chunk_size=400"]


def test_overrides_fix_a_setting_make_an_axis_or_set_a_key(home):
    experiment = read_experiment(
        write(home, TEXT), ["chunk_size=300", "k=[1, 2]", "limits.concurrency=3", "corpus=here"]
    )
    assert [(run.shown["chunk_size"], run.shown["k"]) for run in plan_runs(experiment)] == [(300, 1), (300, 2)]
    assert (experiment.limits.concurrency, experiment.corpus) == (3, home / "here")
    with pytest.raises(InputError, match="Did you mean 'chunk_size'"):
        read_experiment(write(home, TEXT), ["chunk_sise=300"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "grid: {k: 1}", "line 7.*'grid' is given twice"),
        (TEXT + "\tsample: 3", "line 7: not valid YAML"),
        (TEXT.replace("  k: 3", "\u3000k: 3"), "line 6 has a full-width"),
        (TEXT.replace("corpus: ", "corpus："), "line 2 has a full-width"),
        ("- a list", "not an experiment"),
        (
            "a: &a [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1 or ''}, *a{n - 1 or ''}]\n" for n in range(1, 40)),
            "over the limit",
        ),
    ],
)
def test_bad_yaml_is_refused_with_its_line(home, text, message):
    with pytest.raises(InputError, match=message):
        read_experiment(write(home, text))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"settings": {"chunk_sise": 512}}, "unknown key 'chunk_sise'. Did you mean 'chunk_size'"),
        ({"metric": ["mrr@5"]}, "Did you mean 'metrics'"),
        ({"k": 3}, "belongs under `settings:`"),
        (
            {"grid": {"chunk_size": [400, 100]}, "settings": {"chunk_overlap": 100}},
            r"chunk_overlap \(100\) must be below",
        ),
        ({"grid": {"k": [0]}}, "k: Input should be greater"),
        ({"grid": {"k": list(range(1, 200)), "chunk_size": list(range(1, 200))}}, "39,601 runs, over the limit"),
        ({"questions": "missing.jsonl"}, "missing.jsonl does not exist"),
        ({"corpus": "."}, "no .*(documents|text)"),
        ({"questions": [{"question": "Q?", "evidence": [{"quote": "Dragons get a pension."}]}]}, "not in the corpus"),
        ({"settings": {"model": "gemini-flash"}}, "with its provider"),
        ({"settings": {}, "metrics": ["faithfulness"]}, "faithfulness needs answers"),
        ({"objective": "answer_f2"}, "not a measured metric"),
    ],
)
def test_bad_input_is_refused_with_its_cause_before_any_model_call(api, keys, message):
    with pytest.raises(InputError, match=message):
        measure(handbook(settings={"model": GENERATOR}, metrics=["answer_f1"]) | keys)
    assert api.requests() == 0


def test_variants_may_be_a_mapping_or_a_list():
    for variants in (yaml.safe_load("{base: , wide: {k: 9}}"), [{"name": "base"}, {"name": "wide", "k": 9}]):
        runs = plan_runs(read_experiment(handbook(variants=variants)))
        assert [(run.name, run.shown["k"]) for run in runs] == [("base", 5), ("wide", 9)]


@pytest.mark.parametrize(
    "file", sorted((workspace.TEMPLATE / "experiments").glob("*.yaml")), ids=lambda file: file.name
)
def test_each_shipped_experiment_is_valid(file):
    experiment = read_experiment(file)
    assert plan_runs(experiment) and experiment.corpus.is_dir() and experiment.questions.is_file()


def test_overriding_part_of_a_section_keeps_the_budget_and_the_judge(home):
    file = write(home, TEXT + "limits: {max_cost_usd: 5}\njudge: gemini:strong\n")
    experiment = read_experiment(file, {"limits": {"concurrency": 4}, "judge.method": "single_pass"})
    assert (experiment.limits.max_cost_usd, experiment.limits.concurrency) == (5, 4)
    assert (experiment.judge.model, experiment.judge.method) == ("gemini:strong", "single_pass")
    for typo in ("max_cost_usd=1", "limit.max_cost_usd=1"):
        with pytest.raises(InputError, match=r"Did you mean 'limits\.max_cost_usd'"):
            read_experiment({"outputs": "answers.csv"}, [typo])
