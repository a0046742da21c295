"""Faithfulness without a key: word overlap and an entailment model, claim by claim."""

from collections.abc import Awaitable, Callable, Sequence

from rag_lab.metrics.claims import split_claims
from rag_lab.records import Claim, Entailment, Score
from rag_lab.text import sentences, terms

ENTAILMENT_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
VERSION = 1
"""Part of the judge's identity: raise it with any change that can move a score."""

Entail = Callable[[Sequence[tuple[str, str]]], Awaitable[list[Entailment]]]


def coverage(claim: str, source: str) -> float:
    wanted = set(terms(claim))
    return len(wanted & set(terms(source))) / max(len(wanted), 1)


async def faithfulness(question: str, answer: str, contexts: Sequence[str], entail: Entail) -> Score:
    claims = split_claims(answer)
    if not claims:
        return Score.not_applicable("the answer makes no claim")
    lines = [sentence for context in contexts for sentence in sentences(context)]
    if not lines:
        return Score.of_claims(tuple(Claim(claim, False, "nothing was retrieved") for claim in claims))
    hypotheses = [f"{question} {claim}" if len(terms(claim)) < 5 else claim for claim in claims]
    pairs = [(max(lines, key=lambda line: coverage(claim, line)), claim) for claim in hypotheses]
    verdicts = []
    for claim, result in zip(claims, await entail(pairs), strict=True):
        overlap = coverage(claim, " ".join(lines))
        reason = f"entailment {result.entailed:.2f}, word overlap {overlap:.2f}"
        verdicts.append(Claim(claim, result.contradicted < 0.5 and overlap + result.entailed > 0.8, reason))
    return Score.of_claims(tuple(verdicts))
