"""Kinds of input with a known right answer, at sizes where the regression runs."""

import numpy as np
import pytest

import mixcit
from benches.scenarios import labels, sample
from benches.size_power import pvalues


def run(x, y, z=(), **options):
    return mixcit.ci_test(x, y, dict(enumerate(z)) or None, **options)


def test_a_category_that_fixes_a_number_depends_on_it():
    rng = np.random.default_rng(1)
    shop, z = rng.integers(300, size=1500), rng.normal(size=1500)
    assert run(labels(shop), rng.lognormal(size=300)[shop], [z]).pvalue < 1e-20


@pytest.mark.parametrize("noise", [1e-2, 1e-6])
def test_small_shared_noise_on_a_steep_trend_is_found(noise):
    day, (error, other) = np.arange(800.0), np.random.default_rng(0).normal(size=(2, 800))
    assert run(day + noise * error, error + other, [day]).pvalue < 1e-20


def test_a_class_that_many_columns_nearly_separate_still_gives_evidence():
    rng = np.random.default_rng(0)
    z, (hidden, noise) = rng.normal(size=(70, 300)), rng.normal(size=(2, 300))
    assert run(labels(z[:5].sum(0) + 2 * hidden > 0), z[0] + hidden + noise, z).pvalue < 1e-4


@pytest.mark.parametrize(("shared", "least", "most"), [(4, 0, 1e-5), (1, 1e-3, 0.05), (0, 0.1, 1)])
def test_rare_events_are_judged_by_how_seldom_they_would_meet(shared, least, most):
    # Four events each in 5,000 rows meet once by chance 0.3% of the time.
    x, y, z = np.zeros(5000, bool), np.zeros(5000, bool), np.random.default_rng(0).normal(size=5000)
    x[:4], y[4 - shared : 8 - shared] = True, True
    assert least <= run(x, y, [z]).pvalue <= most


@pytest.mark.parametrize(
    "name",
    ["rounded_sum", "shifts_and_weeks", "random_trend", "log_duration", "shares", "powers_of_ten"],
)
def test_a_true_null_holds_and_an_effect_is_found(name):
    assert np.mean(pvalues("adaptive", name, 2000, 20, False) <= 0.05) <= 0.15
    assert np.mean(pvalues("adaptive", name, 2000, 10, True) <= 0.05) >= 0.4


@pytest.mark.parametrize("shape", [np.tanh, np.sign], ids=["curves", "steps"])
def test_many_columns_that_each_bend_are_removed(shape):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(25, 4000))
    found = [run(*shape(2 * z).sum(0) + rng.normal(size=(2, 4000)), z).pvalue for _ in range(3)]
    assert min(found) > 0.005


@pytest.mark.parametrize(("rows", "testable"), [(200, False), (900, True)])
def test_a_z_about_as_wide_as_the_rows_is_answered_or_refused(rows, testable):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, rows))
    result = run(*z.sum(0) / 10 + rng.normal(size=(2, rows)), z)
    assert result.testable == testable
    assert result.pvalue > 0.01
    assert testable or "uses up the 200 rows" in result.notes[0]


@pytest.mark.parametrize(
    "name", ["boxes", "likert", "sorted_ties", "rare_categories", "many_level_x", "penguin_z"]
)
def test_the_order_of_the_rows_and_the_seed_change_nothing(name):
    x, y, z = sample(name, 1200, True, 0)
    order = np.random.default_rng(0).permutation(1200)
    shuffled = run(x[order], y[order], [column[order] for column in z], rng=5)
    assert shuffled.pvalue == pytest.approx(run(x, y, z).pvalue, rel=1e-3)


def test_one_row_less_moves_the_answer_little():
    swings = []
    for name in ["linear", "norm", "lognormal", "likert", "bounded", "ratio", "sorted_ties"]:
        x, y, z = sample(name, 1200, True, 1)
        kept = [np.arange(1200) != row for row in range(4)]
        found = [run(x[keep], y[keep], [column[keep] for column in z]).pvalue for keep in kept]
        swings.append(max(found) / min(found))
    assert np.median(swings) < 1.7


def test_a_column_that_is_constant_within_clusters_does_not_absorb_them():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        school, (z, x, y) = np.arange(600) % 15, rng.normal(size=(3, 15))
        noise, age = rng.normal(size=(2, 600))
        for given in ([z[school]], [z[school], age]):
            assert run((z + x)[school], y[school] + noise, given, cluster=school).testable


def test_the_local_part_holds_its_level_in_cells_of_a_few_rows():
    found = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        cell, noise = rng.integers(150, size=600), rng.normal(size=(2, 600))
        found.append(run(*rng.normal(size=150)[cell] + noise, [labels(cell)]).details["local"])
    assert np.mean(np.array(found) <= 0.05) <= 0.09


@pytest.mark.parametrize(("runs", "length", "levels"), [(20, 10, 2), (30, 16, 3), (12, 60, 2)])
def test_a_treatment_set_run_by_run_is_determined_by_the_time(runs, length, levels):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        treated = np.repeat(rng.permutation(runs) % levels, length)
        outcome = 10 * treated + rng.normal(size=len(treated))
        result = mixcit.ci_test(treated, outcome, np.arange(len(treated)))
        assert not result.testable
        assert "determined" in result.notes[0]


def coarse_records(rng, rows, columns):
    """Readings of about 40 values each, with a fifth of the records entered twice."""
    table = np.round(6 * rng.normal(size=(rows, columns)))
    return np.r_[table, table[: rows // 5]]


def test_copies_of_coarse_records_count_once_where_z_marks_them():
    table = coarse_records(np.random.default_rng(0), 1000, 7)
    twice, once = (mixcit.ci_test(0, 1, range(2, 7), data=t) for t in (table, table[:1000]))
    assert (twice.n, twice.pvalue) == (1000, pytest.approx(once.pvalue))
    assert "200 of 1200 rows repeat" in twice.notes[0]


def test_a_graph_counts_once_the_copies_that_only_the_whole_table_shows():
    table = coarse_records(np.random.default_rng(0), 1000, 7)
    graph = mixcit.discover(table, progress=False)
    assert graph.n == 1000
    assert "200 of 1,200 rows repeat" in graph.notes[0]
    assert mixcit.discover(table[:, :3], progress=False).n == 1200


def test_weights_that_follow_both_noises_keep_the_level():
    def pvalue(rng):
        z, a, b = rng.normal(size=(3, 8000))
        chance = 0.06 * 10 ** np.clip(a * b, -1, 1)
        kept = rng.random(8000) < chance
        return run((z + a)[kept], (z + b)[kept], [z[kept]], weights=1 / chance[kept]).pvalue

    assert np.mean([pvalue(np.random.default_rng(seed)) <= 0.05 for seed in range(300)]) < 0.09
