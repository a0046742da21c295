"""Batches of Hugging Face model work, as plain functions that an executor can run anywhere."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from rag_lab.cache import digest
from rag_lab.errors import InputError, ReplyError
from rag_lab.models import vectors
from rag_lab.models.messages import Prompt, Purpose, Reply, Timed, without_thinking
from rag_lab.models.sharing import Result

Role = Literal["generator", "embedder", "reranker", "entailer"]
Precision = Literal["fp32", "bf16"]


class Checkpoint(NamedTuple):
    name: str
    revision: str
    """The hub's commit, or a fingerprint of a folder's files."""
    precision: Precision
    role: Role


class Generation(NamedTuple):
    prompt: Prompt
    temperature: float
    most_tokens: int
    sample: str


def best_precision() -> Precision:
    """bf16 is faster only where the hardware has it."""
    import torch

    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


@lru_cache(maxsize=8)
def _load_tokenizer(name: str, revision: str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return _loading(name, lambda: transformers.AutoTokenizer.from_pretrained(name, revision=revision))


@lru_cache(maxsize=8)
def counting_tokenizer(name: str, revision: str) -> Any:
    """A `tokenizers.Tokenizer` that neither pads nor cuts."""
    tokenizer = copy.deepcopy(_load_tokenizer(name, revision).backend_tokenizer)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


@lru_cache(maxsize=4)
def _load(checkpoint: Checkpoint) -> Any:
    import torch
    import transformers

    name, revision, precision, role = checkpoint
    _load_tokenizer(name, revision)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def build() -> Any:
        if role == "embedder":
            from sentence_transformers import SentenceTransformer

            return SentenceTransformer(name, revision=revision, device=device, model_kwargs={"dtype": dtype})
        kind: Any = transformers.AutoModelForSequenceClassification
        if role == "generator":
            two_sided = transformers.AutoConfig.from_pretrained(name, revision=revision).is_encoder_decoder
            kind = transformers.AutoModelForSeq2SeqLM if two_sided else transformers.AutoModelForCausalLM
        model, report = kind.from_pretrained(name, revision=revision, dtype=dtype, output_loading_info=True)
        if role != "generator" and report["missing_keys"]:  # transformers would fill them with random weights
            raise ValueError(f"it has no trained classifier, so it cannot serve as {role}")
        return model.to(device).eval()

    return _loading(name, build)


def _loading(name: str, load: Callable[[], Any]) -> Any:
    try:
        return load()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the model hf:{name}: {str(error).splitlines()[0]}") from None


def share_unreadable(checkpoint: Checkpoint, texts: Sequence[str]) -> float:
    """Load the model, and return the share of the letters in `texts` that its tokenizer does not know."""
    _load(checkpoint)
    tokenizer = _load_tokenizer(checkpoint.name, checkpoint.revision)
    letters = read = 0
    for text in texts:
        encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        tokens = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        known = {at for token, span in tokens if token != tokenizer.unk_token_id for at in range(*span)}
        letters += sum(map(str.isalpha, text))
        read += sum(text[at].isalpha() for at in known)
    return 1 - read / max(letters, 1) if letters else 0.0


def _window(model: Any, tokenizer: Any) -> int:
    return int(min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", None) or 1 << 20))


def generate(checkpoint: Checkpoint, batch: list[Generation]) -> list[Result]:
    """All of `batch` share their options. A batch of one is timed."""
    import torch

    model, tokenizer = _load(checkpoint), _load_tokenizer(checkpoint.name, checkpoint.revision)
    _warm_up(checkpoint)
    two_sided, first = model.config.is_encoder_decoder, batch[0]
    start = time.perf_counter()
    room = _window(model, tokenizer) - (0 if two_sided else first.most_tokens)
    fitted = [_fit(tokenizer, item.prompt, room, chat=not two_sided) for item in batch]
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer.pad(
        {"input_ids": [ids for ids, _ in fitted]}, padding_side="right" if two_sided else "left", return_tensors="pt"
    ).to(model.device)
    sampling = {"do_sample": True, "temperature": first.temperature} if first.temperature else {"do_sample": False}
    with torch.random.fork_rng(devices=[]), torch.inference_mode():
        torch.manual_seed(int(digest(first)[:8], 16))
        rows = model.generate(
            **inputs, **sampling, max_new_tokens=first.most_tokens, pad_token_id=tokenizer.pad_token_id
        )
    rows = rows if two_sided else rows[:, inputs["input_ids"].shape[1] :]
    seconds = time.perf_counter() - start if len(batch) == 1 else None
    return [
        asdict(
            Reply(
                seconds,
                text=without_thinking(tokenizer.decode(row, skip_special_tokens=True)).strip(),
                version=f"{checkpoint.name}@{checkpoint.revision[:8]}",
                input_tokens=len(ids),
                output_tokens=int((row != tokenizer.pad_token_id).sum()),
                context_kept=kept,
            )
        )
        for row, (ids, kept) in zip(rows, fitted, strict=True)
    ]


@lru_cache(maxsize=4)
def _warm_up(checkpoint: Checkpoint) -> None:
    """A model's first call pages in its weights, which is loading, not latency."""
    model, tokenizer = _load(checkpoint), _load_tokenizer(checkpoint.name, checkpoint.revision)
    model.generate(tokenizer("Hello", return_tensors="pt")["input_ids"].to(model.device), max_new_tokens=2)


def _fit(tokenizer: Any, prompt: Prompt, room: int, *, chat: bool) -> tuple[list[int], int | None]:
    """The prompt's tokens within `room`, cutting the end of its context, and how much of that was kept if cut."""
    context = prompt.context
    while True:
        text = prompt.before + context + prompt.after
        if chat and tokenizer.chat_template:
            turn = [{"role": "user", "content": text}]
            ids = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=True)["input_ids"]
        else:
            ids = tokenizer(text)["input_ids"]
        if len(ids) <= room:
            return ids, None if context == prompt.context else len(context)
        if not context:
            raise ReplyError(f"the prompt does not fit the model's window of {room} tokens even without passages")
        spans = tokenizer(context, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        keep = len(spans) - (len(ids) - room)
        context = context[: min(spans[keep][0], len(context) - 1)] if keep > 0 else ""


def embed(checkpoint: Checkpoint, purpose: Purpose, texts: list[str]) -> list[Result]:
    model = _load(checkpoint)
    # The E5 models need these prefixes, but do not declare them.
    e5 = "e5-" in checkpoint.name.lower() and not any(model.prompts.values())
    prefix = {"query": "query: ", "document": "passage: "}[purpose] if e5 else None
    encode = model.encode_query if purpose == "query" else model.encode_document
    values = encode(texts, prompt=prefix, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False)
    lengths = map(len, _load_tokenizer(checkpoint.name, checkpoint.revision)(texts)["input_ids"])
    return [
        vectors.pack(vector, truncated=length > model.max_seq_length)
        for vector, length in zip(values.float().cpu().numpy(), lengths, strict=True)
    ]


def classify(checkpoint: Checkpoint, pairs: list[tuple[str, str]]) -> list[Result]:
    """Each pair's probability for each of the model's labels. The longer text of a pair is the one cut."""
    import torch

    model, tokenizer = _load(checkpoint), _load_tokenizer(checkpoint.name, checkpoint.revision)
    firsts, seconds, window = [a for a, _ in pairs], [b for _, b in pairs], _window(model, tokenizer)
    inputs = tokenizer(firsts, seconds, padding=True, truncation=True, max_length=window, return_tensors="pt")
    with torch.inference_mode():
        logits = model(**inputs.to(model.device)).logits.double()
    rows = (logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(-1)).tolist()
    labels = [model.config.id2label[index].lower() for index in range(logits.shape[1])]
    return [
        {"labels": dict(zip(labels, row, strict=True)), "truncated": bool(encoding.overflowing)}
        for row, encoding in zip(rows, inputs.encodings, strict=True)
    ]


def time_alone(checkpoint: Checkpoint, work: Callable[..., Any], batch: list[tuple[Any, str]]) -> list[Result]:
    """Time `work` on the one input in `batch`."""
    _load(checkpoint)
    start = time.perf_counter()
    work(batch[0][0])
    return [asdict(Timed(time.perf_counter() - start))]
