import os
import subprocess
import sys

import pytest

import rag_lab
from rag_lab import InputError, MeasurementError, background, workspace
from rag_lab.cache import Cache
from rag_lab.errors import ReplyError
from rag_lab.models.cost import Price, metering
from rag_lab.models.messages import Prompt
from rag_lab.models.session import Models
from rag_lab.models.throttle import Limits
from tests.conftest import LIVE_KEY
from tests.fake_api import KEY
from tests.samples import GENERATOR, JUDGE, handbook, measure

PROVIDERS = pytest.mark.parametrize("model", [GENERATOR, "openai:gpt-4o-mini"])


def ask(model, prompts, prices=None, **limits):
    async def one(prompt):
        try:
            return await models.chat(model).complete(Prompt(prompt), temperature=0)
        except ReplyError as error:
            return error

    with Models(Limits(**limits), prices) as models:
        return background.run(background.gather(map(one, prompts)))


def numbered(count):
    return [f"Fact {number} holds. Which?" for number in range(count)]


@PROVIDERS
def test_a_request_is_sent_once_in_flight_and_never_again(api, model):
    api.configure(latency=0.05, version="rerouted-002")
    first, again = ask(model, ["Same?"] * 5), ask(model, ["Same?"])
    assert api.requests() == 1
    assert again[0] == first[0] and again[0].seconds >= 0.05  # a cache hit does not look fast
    assert again[0].version == "rerouted-002"


def test_another_model_prompt_or_address_is_a_miss(api, monkeypatch):
    ask(GENERATOR, ["One?", "Two?"])
    ask(JUDGE, ["One?"])
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", api.url + "/")
    ask(JUDGE, ["One?"])
    assert api.requests() == 4


@PROVIDERS
def test_concurrency_is_bounded(api, model):
    api.configure(latency=0.05)
    ask(model, numbered(40), concurrency=4)
    assert 2 <= api.stats()["peak_in_flight"] <= 4


def test_a_stated_rate_keeps_within_the_quota(api):
    api.configure(quota=10, window=0.25)
    ask(GENERATOR, numbered(25), requests_per_minute=600)
    assert api.stats()["status.429"] == 0 and api.requests() == 25


@PROVIDERS
def test_under_a_quota_every_reply_arrives_and_few_requests_are_rejected(api, model):
    api.configure(quota=15, window=2, latency=0.02)
    assert not any(isinstance(each, ReplyError) for each in ask(model, numbered(45)))
    assert 0 < api.stats()["status.429"] < api.requests() / 5


@pytest.mark.parametrize("fault", ["http429", "http500"])
def test_every_score_arrives_unchanged_when_a_tenth_of_the_requests_fail(api, fault):
    metrics = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]
    keys = handbook(sample=10, settings={"model": GENERATOR, "k": 3}, metrics=metrics, judge={"model": JUDGE})
    clean = measure(keys).cases[metrics]
    api.configure(fault=fault, rate=0.1)
    assert measure(keys, fresh=True).cases[metrics].equals(clean)
    assert api.stats()["faults"] > 3


@pytest.mark.parametrize(
    ("fault", "mend"), [("http404", "retired"), ("bad_key", "Check GOOGLE_API_KEY"), ("daily_quota", "quota is spent")]
)
def test_what_no_retry_mends_stops_at_once(api, fault, mend):
    api.configure(fault=fault)
    with pytest.raises(MeasurementError, match=mend) as raised:
        ask(GENERATOR, numbered(100))
    assert api.requests() <= 3 and KEY not in str(raised.value)


@pytest.mark.parametrize("fault", ["http500", "http400"])
def test_one_bad_request_fails_alone_but_an_outage_stops_the_run(api, fault):
    api.configure(fault=fault, match="Fact 3 ")
    assert [isinstance(each, ReplyError) for each in ask(GENERATOR, numbered(5), retries=1)] == [0, 0, 0, 1, 0]
    api.configure(fault=fault)
    with pytest.raises(MeasurementError, match="Even a trivial request fails"):
        ask(JUDGE, numbered(200), retries=1)
    assert api.requests() < 100


@PROVIDERS
def test_a_call_that_never_returns_times_out_and_is_retried(api, model):
    api.configure(fault="hang", most_faults=1)
    assert "Fact 0 holds." in ask(model, numbered(1), timeout=2)[0].text
    assert api.requests() == 2


@PROVIDERS
@pytest.mark.parametrize(("fault", "cause"), [("truncate", "cut off"), ("block_reply", "blocked")])
def test_a_cut_or_blocked_answer_fails_and_is_not_cached(api, model, fault, cause):
    api.configure(fault=fault)
    assert cause in str(ask(model, numbered(1))[0])
    api.configure()
    assert "Fact 0 holds." in ask(model, numbered(1))[0].text


def test_prompts_do_not_reach_langsmith_though_the_user_has_turned_it_on(api):
    code = "from tests.models.test_hosted import *; assert ask(GENERATOR, numbered(1))[0].text"
    langsmith = {"LANGSMITH_TRACING": "true", "LANGSMITH_API_KEY": "x", "LANGSMITH_ENDPOINT": api.url}
    subprocess.run([sys.executable, "-c", code], cwd=workspace.TEMPLATE, env=os.environ | langsmith, check=True)
    assert api.stats()["posts"] == 1


def test_a_model_that_refuses_a_temperature_is_asked_without(api):
    assert "Fact 0 holds." in ask("openai:o3", numbered(1))[0].text


@pytest.mark.parametrize("model", ["gemini:gemini-embedding-2", "openai:text-embedding-3-small"])
def test_embeddings_are_batched_within_the_limit_and_cached_by_text(api, model):
    texts = [f"text {number}" for number in range(250)]
    with Models() as models:
        first = background.run(models.embedder(model).embed(texts, "document")).values
        again = background.run(models.embedder(model).embed([texts[7], "new"], "document")).values
    assert (first[7] == again[0]).all() and (first[7] != first[8]).any()
    assert (api.stats()["embed_requests"], api.stats()["embed_texts"]) == (4, 251)


def test_cost_follows_the_price_and_the_cache_saves_it(api):
    api.configure(thought_tokens=100)
    prices = {"openai:mine": Price(input=2, output=10), GENERATOR: Price(input=2, output=10)}
    for spent in (1, 0):
        with metering() as meter:
            (reply,) = ask(GENERATOR, ["x" * 400], prices)
        assert reply.input_tokens == 100 < reply.output_tokens
        assert meter.cost_usd == pytest.approx((200 + 10 * reply.output_tokens) / 1e6)
        assert meter.spent_usd == spent * meter.cost_usd


def test_an_unknown_price_is_unknown_and_cannot_be_budgeted(api):
    for model, known in ((GENERATOR, True), ("openai:mine", False)):
        with metering() as meter:
            ask(model, numbered(1))
        assert meter.cost_usd > 0 if known else meter.cost_usd is None
    with pytest.raises(InputError, match="price of openai:mine is unknown"):
        ask("openai:mine", numbered(1), max_cost_usd=1)


def test_the_budget_stops_cleanly_and_the_same_call_resumes(api):
    prices, prompts, stops = {GENERATOR: Price(input=10_000)}, [f"{n:04d}" * 10 for n in range(30)], 0  # $0.10 each
    while api.requests() < 30:
        before = api.requests()
        try:
            ask(GENERATOR, prompts, prices, max_cost_usd=1.05)
        except MeasurementError as error:
            stops += "budget" in str(error)
        assert 0 < api.requests() - before <= 10
    assert stops >= 2 and api.requests() == 30


def test_a_job_that_fits_the_budget_is_not_stopped_by_estimates(api):
    api.configure(latency=0.05, scripted=[("", "Yes.")])
    prices = {GENERATOR: Price(input=0, output=1000)}  # $0.50 is held for each request, which costs $0.001
    assert len(ask(GENERATOR, numbered(30), prices, max_cost_usd=1)) == 30


def saying(content):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    "overlay",
    [
        saying("<think>\nIs it 99?\n</think>\n\n25 days."),
        saying([{"type": "text", "text": "25 "}, {"type": "text", "text": "days."}]),
        saying("25 days.") | {"usage": {"total_tokens": 5}},
    ],
)
def test_the_forms_in_which_compatible_servers_reply(api, overlay):
    api.configure(overlay=overlay)
    (reply,) = ask("openai:mine", ["How long?"])
    assert reply.text == "25 days." and reply.input_tokens > 0


def test_a_reply_without_text_is_no_refusal_and_a_gateways_error_is_shown(api):
    api.configure(overlay=saying(None))
    assert "no text" in str(ask("openai:mine", ["How long?"])[0])
    api.configure(overlay={"choices": None, "error": {"message": "no credits"}})
    with pytest.raises(MeasurementError, match="no credits"):
        ask("openai:mine", ["How long?"], retries=0)


def embed(*texts, purpose="document", fresh=False):
    with Models(cache=Cache(fresh=fresh)) as models:
        return background.run(models.embedder("openai:mine").embed(texts, purpose)).values


@pytest.mark.parametrize("vector", [[0, 0], [1, float("nan")], [1, None]])
def test_broken_embeddings_stop_the_run_and_are_not_cached(api, vector):
    api.configure(overlay={"data": [{"index": n, "embedding": vector} for n in range(2)]})
    with pytest.raises(MeasurementError, match="zero or not numbers"):
        embed("one", "two")
    api.configure()
    assert embed("one", "two").shape == (2, 768)


def test_vectors_of_another_width_are_never_mixed_in(api):
    embed("one")
    api.configure(overlay={"data": [{"index": 0, "embedding": [1, 2]}]})
    with pytest.raises(MeasurementError, match="768 and of 2 numbers"):
        embed("two", purpose="query")
    assert embed("one", fresh=True).shape == (1, 2)


def test_a_dry_run_mixes_cached_embeddings_with_new_ones(api):
    keys = handbook(settings={"retriever": "dense", "embedder": "gemini:gemini-embedding-2"}, metrics=["recall@5"])
    measure(keys)
    (line,) = rag_lab.estimate(keys, ["chunk_size=150"]).models
    assert line.requests > 0 and line.cached >= 60


def test_a_missing_key_is_named_and_dotenv_is_read(api, home, monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    with pytest.raises(InputError, match="Set GOOGLE_API_KEY"):
        ask(GENERATOR, ["Q?"])
    (home / ".env").write_text("GEMINI_API_KEY=from-the-file\r\n", encoding="utf-8-sig")
    assert ask(GENERATOR, ["Q?"])[0].text and "GEMINI_API_KEY" not in os.environ


@pytest.mark.skipif(not (LIVE_KEY and os.environ.get("RAG_LAB_LIVE")), reason="set GOOGLE_API_KEY and RAG_LAB_LIVE=1")
def test_the_live_gemini_service(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", LIVE_KEY)
    rows = [
        {"question": "How much leave is there?", "answer": answer, "contexts": ["Staff get 25 days of leave a year."]}
        for answer in ("Staff get 25 days of leave.", "Staff get 90 days of leave.")
    ]
    cases = rag_lab.score(rows, ["faithfulness", "answer_relevancy", "judge_score"], judge_model=JUDGE).cases
    assert list(cases["faithfulness"]) == [1, 0] and cases["judge_score"][0] > cases["judge_score"][1]
