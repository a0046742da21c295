from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab import InputError
from rag_lab.datasets.selection import held_back_ids, select
from rag_lab.records import Case

CASES = [
    Case(str(n), f"Q{n}", (), "leave" if n < 60 else "pay" if n < 90 else "it", "hard" if n % 2 else "easy", n % 5 > 0)
    for n in range(100)
]


def test_filters_and_drafts():
    cases = [*CASES, Case("draft", "Q", category="it", difficulty="hard", draft=True)]
    assert [case.id for case in select(cases, category=["IT"], difficulty=["hard"])] == ["91", "93", "95", "97", "99"]
    with pytest.raises(InputError, match="Did you mean 'leave'"):
        select(cases, category=["leaves"])
    with pytest.raises(InputError, match="still a draft"):
        select(cases[-1:])


@given(st.integers(1, 99), st.integers(0, 1000))
def test_a_sample_keeps_every_share_whatever_the_files_order(size, seed):
    sample = select(CASES, sample=size, seed=seed)
    counts = Counter(case.category for case in sample)
    assert len(sample) == size
    assert abs(sum(not case.answerable for case in sample) - 0.2 * size) < 1
    assert all(abs(counts[name] - share * size) < 2 for name, share in {"leave": 0.6, "pay": 0.3, "it": 0.1}.items())
    assert select(CASES[::-1], sample=size, seed=seed) == sample[::-1]


def test_every_question_has_the_same_chance():
    counts = Counter(case.id for seed in range(400) for case in select(CASES, sample=25, seed=seed))
    assert len(counts) == 100
    assert 65 < min(counts.values()) <= max(counts.values()) < 135


def test_the_split_is_seeded_and_unmoved_by_new_questions():
    held = held_back_ids(CASES, 0.3, 0)
    assert 18 < len(held) < 42
    assert held != held_back_ids(CASES, 0.3, 1)
    copies = [Case(f"copy{case.id}", case.question.lower()) for case in CASES]
    assert held_back_ids(copies + CASES, 0.3, 0) == held | {f"copy{name}" for name in held}


def test_a_larger_sample_holds_a_smaller_one_so_their_results_pair():
    assert set(select(CASES, sample=20)) <= set(select(CASES, sample=60))
