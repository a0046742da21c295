import pytest

from rag_lab import InputError, background
from rag_lab.models.messages import Prompt
from rag_lab.models.session import Models
from tests.samples import EMBEDDER, FLAN, RERANKER, handbook, measure

QUESTION = "\nQuestion: What colour is the door?\nAnswer:"


def complete(model, *prompts, **options):
    with Models() as models:
        chat = models.chat(model, "fp32")
        return background.run(background.gather(chat.complete(prompt, **options) for prompt in prompts))


def test_a_long_prompt_loses_context_and_never_its_question():
    context = "The door is green. " + "Nothing else happened that day. " * 200
    (reply,) = complete(FLAN, Prompt("Read this.\n", context, QUESTION), timed=True)
    assert "green" in reply.text and reply.seconds > 0
    assert 1000 < reply.context_kept < len(context) and reply.input_tokens <= 512


def test_a_chat_model_answers_alike_alone_and_in_a_batch():
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    prompts = [
        Prompt("What is the capital of France?"),
        Prompt("Tell me, in a few words, what the capital of Italy is."),
    ]
    batched, (alone,) = complete(model, *prompts), complete(model, prompts[0], timed=True)
    assert "Paris" in alone.text and batched[0].text == alone.text and "Rome" in batched[1].text
    assert batched[0].seconds is None


def test_a_generator_in_a_folder_whose_tokenizer_gives_token_types(tmp_path):
    import transformers

    transformers.AutoTokenizer.from_pretrained(EMBEDDER.removeprefix("hf:")).save_pretrained(tmp_path / "model")
    config = transformers.T5Config(vocab_size=30522, d_model=8, d_ff=8, num_layers=1, decoder_start_token_id=0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "model")
    (reply,) = complete(f"hf:{tmp_path / 'model'}", Prompt("one two three"))
    assert reply.input_tokens == 5


def test_embedder_and_reranker_prefer_the_relevant_passage_and_flag_a_long_one():
    question, texts = (
        "How much holiday do I get?",
        ["Staff have 25 days of annual leave.", "The car park is shut. " * 200],
    )
    with Models() as models:
        documents = background.run(models.embedder(EMBEDDER).embed(texts, "document"))
        query = background.run(models.embedder(EMBEDDER).embed([question], "query")).values[0]
        scored = background.run(models.reranker(RERANKER).score([(question, text) for text in texts]))
    assert (documents.values @ query).argmax() == 0 and 1 > scored[0][0] > scored[1][0] > 0
    assert list(documents.truncated) == [cut for _, cut in scored] == [False, True]


@pytest.mark.parametrize(
    ("language", "settings", "message"),
    [
        ("ja", {"model": FLAN}, r"tokenizer of hf:google/flan-t5-small drops \d+%"),
        ("en", {"model": "hf:not a model"}, "Cannot download the model hf:not a model"),
        ("en", {"reranker": EMBEDDER}, "no trained classifier"),
    ],
)
def test_a_model_that_cannot_do_the_job_is_refused_before_any_work(language, settings, message):
    with pytest.raises(InputError, match=message):
        measure(handbook(language, settings=settings, metrics=["recall@5"]))
