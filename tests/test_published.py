"""The published test against its oracle, in every regime."""

import numpy as np
import pytest
from scipy import stats

import published_oracle as oracle
from published_samples import draw, run

ACCURACY = 1e-9


def assert_agrees(columns, **options):
    # A k of the user's own is used even where the paper's condition fails.
    options.setdefault("k", round(len(columns[0][0]) ** 0.5))
    result = run(*columns, **options)
    found = {"effect_size": result.effect_size, "statistic": result.statistic, **result.details}
    expected = oracle.figures(*columns, **options)
    for name, value in expected.items():
        assert found[name] == pytest.approx(
            value, rel=ACCURACY, abs=0 if name == "variance" else 1e-11
        )
    if "variance" in expected:
        assert result.pvalue == pytest.approx(
            stats.norm.sf(expected["statistic"]), rel=100 * ACCURACY, abs=0
        )


CONTINUOUS = ["c|c|c", "c|d|cc", "c|c|ccc", "cc|cd|c", "h|h|h", "c|c|" + "c" * 20]
DISCRETE_X = ["d|c|c", "d|d|cc", "m|c|c", "dd|cc|cd"]
DISCRETE_Z = ["c|c|d", "c|d|d", "c|c|", "cd|c|d", "c|h|d", "c|ccd|d", "c|cd|dd", "c|c|m"]
MIXED_Z = ["c|c|cd", "cd|d|cdd", "c|c|cm"]
DISCRETE = ["d|d|d", "d|c|d", "d|h|", "m|d|d", "d|cd|m", "dd|cc|d"]


@pytest.mark.parametrize("kinds", CONTINUOUS + DISCRETE_X + DISCRETE_Z + MIXED_Z + DISCRETE)
def test_statistic_and_variance_match_the_oracle(kinds):
    assert_agrees(draw(kinds))


@pytest.mark.parametrize("kinds", ["c|c|cc", "d|c|c", "c|c|d"])
@pytest.mark.parametrize(
    "options",
    [
        {"order": 0},
        {"k": 1},
        {"k": 120, "order": 4},
        {"k": 5000},
        {"bandwidth": 0.3},
        {"overlap": "balls", "k": 5},
        {"overlap": "balls"},
        {"overlap": "balls", "overlap_factor": 1.1, "k": 5},
    ],
    ids=str,
)
def test_options_match_the_oracle(kinds, options):
    assert_agrees(draw(kinds, seed=1), **options)


@pytest.mark.parametrize("kinds", ["h|h|h", "h|c|hh"])
def test_the_order_of_the_sums_moves_only_the_last_digits(kinds):
    # The seed shuffles the rows. Outliers have all their neighbours on one side: the worst case.
    columns = draw(kinds, seed=1)
    expected = oracle.figures(*columns, k=40)["statistic"]
    found = [run(*columns, k=40, rng=seed).statistic for seed in range(20)]
    assert found == pytest.approx([expected] * 20, rel=ACCURACY / 100)


def test_two_sided_pvalues_double_the_smaller_tail():
    columns = draw("c|c|c", seed=1)
    result = run(*columns, alternative="two-sided")
    assert result.statistic < 0
    assert result.pvalue == pytest.approx(2 * stats.norm.cdf(result.statistic))
    options = {"calibration": "permutation", "resamples": 99}
    upper = run(*columns, **options).pvalue
    both = run(*columns, alternative="two-sided", **options).pvalue
    assert both == pytest.approx(2 * min(upper, 1.01 - upper))


def test_moments_calibration_takes_the_mean_and_variance_of_shuffles():
    x, [y], [z] = draw("c|c|d", n=45, seed=3, effect=1)
    rng, deltas = np.random.default_rng(0), []
    for _ in range(200):
        shuffled = y.copy()
        for level in range(3):
            shuffled[z == level] = rng.permutation(y[z == level])
        deltas.append(oracle.figures(x, [shuffled], [z])["delta"])
    found = run(x, [y], [z], calibration="moments", resamples=2000)
    expected = (found.details["delta"] - np.mean(deltas)) / np.std(deltas)
    assert found.statistic == pytest.approx(expected, abs=0.15, rel=0.15)
    few = run(x, [y], [z], calibration="moments")
    assert few.pvalue == pytest.approx(stats.t.sf(few.statistic, 29))


@pytest.mark.parametrize(
    ("kinds", "n", "k", "order"),
    [
        ("c|c|c", 1000, 32, 2),
        ("c|c|cc", 500, 22, 2),
        ("c|c|cc", 100, 20, 2),
        ("c|c|ccc", 3000, 70, 3),
    ],
)
def test_the_default_k_and_order_meet_the_papers_condition(kinds, n, k, order):
    result, dimensions = run(*draw(kinds, n)), kinds.count("c") - 1
    assert (result.details["k"], result.details["order"], result.notes) == (k, order, ())
    assert n**0.5 * (k / n) ** ((order + 1) / dimensions) * (dimensions - 1) <= 4 + 1e-9


def test_where_no_k_meets_the_condition_the_result_says_so():
    columns = draw("c|c|ccccc", 500)
    default, own = run(*columns), run(*columns, k=112)
    assert not default.testable
    assert "6 continuous columns" in default.notes[0]
    assert (own.testable, own.details["order"]) == (True, 2)
    assert "does not meet" in own.notes[0]


def test_a_table_of_many_tasks_matches_the_oracle():
    assert_agrees(draw("c|c|cc", n=1700))


def test_a_mostly_constant_y_takes_its_standard_deviation_as_bandwidth():
    x, [y], z = draw("c|c|c")
    assert_agrees([x, [np.maximum(y, 1.0)], z])


def test_raw_delta_is_the_statistic_of_order_zero():
    columns = draw("c|c|c")
    raw = oracle.figures(*columns, order=0)["delta"]
    assert run(*columns).details["raw_delta"] == pytest.approx(raw, abs=1e-12)


@pytest.mark.parametrize("kinds", DISCRETE)
def test_bootstrap_matches_the_dense_quadratic_form(kinds):
    columns, draws = draw(kinds, n=150, seed=2, effect=0.15), 20_000
    expected = oracle.bootstrap_pvalue(*columns, draws, np.random.default_rng(0))
    assert 0.002 < expected < 0.995
    error = np.sqrt(2 * expected * (1 - expected) / draws)
    assert run(*columns, resamples=draws).pvalue == pytest.approx(expected, abs=4 * error)


def test_permutation_matches_shuffling_y_within_strata():
    x, [y], [z] = draw("d|c|d", n=60, seed=3)
    rng, observed, exceedances = np.random.default_rng(0), oracle.figures(x, [y], [z])["delta"], []
    for _ in range(1500):
        shuffled = y.copy()
        for level in range(3):
            shuffled[z == level] = rng.permutation(y[z == level])
        exceedances.append(oracle.figures(x, [shuffled], [z])["delta"] >= observed)
    found = run(x, [y], [z], calibration="permutation", resamples=9999)
    assert found.details["calibration"] == "permutation"
    assert found.pvalue == pytest.approx(np.mean(exceedances), abs=0.05)
