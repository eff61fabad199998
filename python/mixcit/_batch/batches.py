"""Cuts a list of tests into batches, and runs them here or on an executor."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from itertools import groupby
from typing import Any

from mixcit._batch.engine import Batch, Engine, PoolingEngine
from mixcit._batch.executors import Finished, run_on
from mixcit._batch.prepared import Question
from mixcit._methods.method import Outcome
from mixcit._result.progress import progress_bar

SECONDS_A_BATCH = 0.5
MOST_GROWTH = 16
REMOTE_BATCHES = 64
MOST_TESTS_A_REMOTE_BATCH = 500


def run_batches(
    engine: Engine | PoolingEngine,
    questions: Batch,
    accept: Callable[[Question, Outcome], None],
    executor: Any,
    progress: bool | None,
) -> None:
    """Hands each outcome to `accept`. Tests with one z run together, to share their work."""
    questions = sorted(questions, key=lambda question: (question[2], question))
    if executor is None:
        finished = _run_here(engine, questions)
    else:
        finished = run_on(executor, engine, remote_batches(questions))
    with closing(finished), progress_bar(progress, len(questions), "test") as bar:
        for batch, outcomes in finished:
            for question, outcome in zip(batch, outcomes, strict=True):
                accept(question, outcome)
            bar.update(len(batch))


def _run_here(engine: Engine | PoolingEngine, questions: Batch) -> Finished:
    """Batches grow until they keep every thread busy, yet still move the bar."""
    start, size = 0, 4 * engine.threads
    while start < len(questions):
        batch, began = questions[start : start + size], time.perf_counter()
        yield batch, engine.answer_batch(batch, engine.threads)
        start += len(batch)
        pace = SECONDS_A_BATCH / max(time.perf_counter() - began, SECONDS_A_BATCH / MOST_GROWTH)
        size = max(size, int(size * pace))


def remote_batches(questions: Batch) -> list[Batch]:
    """Splits the tests of one z only if there are so many that other workers would idle."""
    size = min(len(questions) // REMOTE_BATCHES + 1, MOST_TESTS_A_REMOTE_BATCH)
    longest = max(4 * size, 16)
    batches: list[list[Question]] = []
    for _, members in groupby(questions, key=lambda question: question[2]):
        group = list(members)
        for start in range(0, len(group), longest):
            if not batches or len(batches[-1]) >= size:
                batches.append([])
            batches[-1] += group[start : start + longest]
    return list(batches)
