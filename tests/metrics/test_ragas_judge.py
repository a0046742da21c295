import asyncio

import pytest

import rag_lab
from tests.samples import GENERATOR, JUDGE, handbook, judged, measure

RAGAS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall", "answer_correctness"]
CONTEXTS = ["Leave is 25 days.", "Lunch is free.", "Carry over 5 days.", "Parking is paid."]
ANSWER = "Leave is 25 days. Parking is paid. Dogs fly. Cats sing."


async def ragas_directly(api, rows):
    from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAIEmbeddings
    from ragas.embeddings.base import BaseRagasEmbedding
    from ragas.llms.base import InstructorBaseRagasLLM
    from ragas.metrics import collections as theirs

    chat = ChatGoogleGenerativeAI(model="judge", base_url=api.url)
    embeddings = GoogleGenerativeAIEmbeddings(model="embedder", base_url=api.url)

    class Llm(InstructorBaseRagasLLM):
        generate = None

        async def agenerate(self, prompt, response_model):
            return response_model.model_validate_json((await chat.ainvoke(prompt)).text)

    class Embedder(BaseRagasEmbedding):
        embed_text = None

        async def aembed_text(self, text):
            return await embeddings.aembed_query(text)

    llm, embedder = Llm(), Embedder()
    return [
        [
            (await theirs.Faithfulness(llm).ascore(question, answer, contexts)).value,
            (await theirs.AnswerRelevancy(llm, embedder).ascore(question, answer)).value,
            (await theirs.ContextPrecision(llm).ascore(question, reference, contexts)).value,
            (await theirs.ContextRecall(llm).ascore(question, contexts, reference)).value,
            (await theirs.AnswerCorrectness(llm, embedder).ascore(question, answer, reference)).value,
        ]
        for question, answer, reference, contexts in rows
    ]


def test_scores_equal_those_of_ragas_called_directly(api):
    settings = {"model": GENERATOR, "k": 3, "prompt_version": "helpful-v1"}
    results = measure(handbook(sample=10, settings=settings, metrics=RAGAS, judge={"model": JUDGE}))
    cases, texts = results.cases.query("answered == 1"), results.passages.set_index("passage_id")["text"]
    rows = [(row.question, row.answer, row.reference, list(texts[list(row.passage_ids)])) for row in cases.itertuples()]
    ours = cases[RAGAS].to_numpy().tolist()
    rows.append(("What is the rule?", ANSWER, "Carry over 5 days. Birds swim.", CONTEXTS))
    ours.append([each.value for each in judged(RAGAS, ANSWER, CONTEXTS, reference=rows[-1][2]).values()])
    assert len(rows) > 6 and ours[-1][0] == 0.5
    our_prompts = set(api.stats()["prompts"])
    for our_row, their_row in zip(ours, asyncio.run(ragas_directly(api, rows)), strict=True):
        assert our_row == pytest.approx(their_row, abs=1e-6)
    assert set(api.stats()["prompts"]) == our_prompts  # RAGAS asked nothing that we had not, to the letter


def test_every_passage_is_shown_and_each_claim_keeps_its_verdict(api):
    claims = judged(["faithfulness"], ANSWER, CONTEXTS)["faithfulness"].claims
    assert [(claim.text, claim.supported) for claim in claims][1:3] == [
        ("Parking is paid.", True),
        ("Dogs fly.", False),
    ]
    assert claims[0].reason == "word overlap"


def test_useful_contexts_sees_trailing_junk_from_the_same_verdicts(api):
    scores = judged(["context_precision", "useful_contexts"], ANSWER, CONTEXTS, reference="Leave is 25 days.")
    assert [each.value for each in scores.values()] == [1, 0.25]
    assert api.stats()["generate_requests"] == 4


def test_answer_relevancy_takes_three_samples_not_one_cached_three_times(api):
    judged(["answer_relevancy"], ANSWER, CONTEXTS)
    assert api.stats()["requests.relevancy"] == 3


@pytest.mark.parametrize(
    ("fault", "metric", "cause"),
    [
        ("drop_verdicts", "faithfulness", "1 verdicts for 4 claims"),
        ("verdict_of_5", "context_precision", "verdict of 5"),
        ("verdict_of_5", "context_recall", "attributed of 5"),
    ],
)
def test_a_miscounted_reply_is_asked_again_and_then_fails(api, fault, metric, cause):
    api.configure(fault=fault)
    score = judged([metric], ANSWER, CONTEXTS[:1], reference="Leave is 25 days.")[metric]
    assert score.failed and score.value is None and cause in score.reason
    assert api.stats()["faults"] >= 3
    api.configure(fault=fault, most_faults=2 if fault == "drop_verdicts" else 1)
    assert judged([metric], ANSWER, CONTEXTS[:1], reference="Leave is 25 days.")[metric].value in (0.25, 1)


def test_no_statements_is_not_full_marks_for_correctness(api):
    api.configure(scripted=[("Break down each sentence", {"statements": []})])
    assert judged(["answer_correctness"], "Wrong.", CONTEXTS, reference="Right.")["answer_correctness"].failed


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("block_reply", "blocked"), ("block_prompt", "blocked"), ("truncate", "cut off"), ("prose", "not JSON")],
)
def test_lost_replies_on_the_bad_answers_do_not_lift_the_mean_unseen(api, mlflow_client, fault, cause):
    api.configure(fault=fault, match="Dragons")
    answers = [f"Rule {n} holds. " + ("Dragons exist." if n < 10 else "") for n in range(50)]
    rows = [
        {"question": f"Rule {n}?", "answer": answer, "contexts": [f"Rule {n} holds."]}
        for n, answer in enumerate(answers)
    ]
    result = rag_lab.score(rows, ["faithfulness"], judge_model=JUDGE)
    summary = result.summary.iloc[0]
    assert [summary[f"faithfulness_{part}"] for part in ("n", "failed", "worst", "best")] == [40, 10, 0.8, 1]
    assert "40 of 50 scored, 10 failed" in " ".join(str(result).split()) and cause in str(result)


def test_a_refusal_is_an_abstention_and_nothing_retrieved_scores_zero(api):
    refusal = judged(["faithfulness", "answer_relevancy", "abstained"], "I could not find it.", CONTEXTS)
    assert [(each.value, each.failed) for each in refusal.values()] == [(None, False), (0, False), (1, False)]
    empty = judged(["faithfulness", "context_precision", "context_recall"], ANSWER, [], reference="Yes.")
    assert [each.value for each in empty.values()] == [0, 0, 0]
    assert api.requests() == 0


def test_the_judge_is_asked_to_write_japanese_for_japanese_cases(api):
    scores = judged(RAGAS[:2], "休暇は20日です。犬は飛びます。", ["休暇は20日です。"], question="休暇は何日ですか？")
    assert scores["faithfulness"].value == 0.5
    assert all("in Japanese" in prompt for prompt in api.stats()["prompts"])


def test_a_set_without_references_takes_the_other_form_and_says_so(api):
    rows = [{"question": f"Q{n}?", "answer": CONTEXTS[1], "contexts": CONTEXTS[:2]} for n in range(2)]
    keys = {"metrics": ["overall"], "judge": {"model": JUDGE}}
    without = measure({"outputs": rows} | keys)
    mixed = measure({"outputs": [rows[0] | {"reference": CONTEXTS[0]}, rows[1]]} | keys)
    assert list(without.cases["context_precision"]) == [0.5, 0.5]
    assert mixed.cases["context_precision"].fillna(-1).tolist() == [1, -1]
    assert without.metrics["context_precision"].judge != mixed.metrics["context_precision"].judge
    means = without.summary.iloc[0]
    assert means["overall"] == pytest.approx((means["faithfulness"] + means["answer_relevancy"] + 0.5) / 3)


def test_any_ragas_metric_plugs_in(api):
    api.configure(scripted=[("", {"entities": ["Leave"]})])
    name = rag_lab.ragas_metric("ContextEntityRecall")
    assert judged([name], ANSWER, CONTEXTS, reference="Leave.")["context_entity_recall"].value == pytest.approx(1)
    assert judged(["ragas:StringPresence"], ANSWER, CONTEXTS, reference="Dogs")["string_presence"].value == 1


def test_plugged_in_metrics_cannot_swallow_a_failure_or_lose_verdicts(api):
    api.configure(fault="prose")
    assert judged(["ragas:ResponseGroundedness"], ANSWER, CONTEXTS)["response_groundedness"].failed
    api.configure(fault="bad_key")
    with pytest.raises(rag_lab.MeasurementError):
        judged(["ragas:ResponseGroundedness"], ANSWER, CONTEXTS)
    api.configure(fault="drop_verdicts", scripted=[("Decompose", {"claims": ["Leave is 25 days.", "Dogs fly."]})])
    score = judged(["ragas:FactualCorrectness"], ANSWER, CONTEXTS, reference=CONTEXTS[0])["factual_correctness"]
    assert "1 verdicts for 2 claims" in score.reason


def test_an_answer_cannot_escape_by_the_judge_finding_no_claim_in_it(api):
    api.configure(scripted=[("Break down each sentence", {"statements": []})])
    assert judged(["faithfulness"], "Leave is 99 days.", CONTEXTS)["faithfulness"].failed


def test_contexts_without_text_are_not_judged(api):
    assert judged(["faithfulness"], ANSWER, [""])["faithfulness"].failed and api.requests() == 0


def test_an_unanswerable_question_has_no_precision_even_with_a_reference(api):
    row = {"question": "Parking?", "reference": "Not in the handbook", "answerable": False, "contexts": ["Leave."]}
    cases = measure({"outputs": [row], "metrics": ["context_precision"], "judge": JUDGE}).cases
    assert (cases["context_precision_reason"][0], api.requests()) == ("not applicable: unanswerable", 0)
