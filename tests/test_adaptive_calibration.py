"""Quick, seeded checks of the default test's size and power. benches/size_power.py has the rest."""

import numpy as np
import pytest

import mixcit
from benches.scenarios import PROCESSES, labels, sample
from benches.size_power import pvalues

NAMES = sorted(PROCESSES)


def test_size_holds_on_each_process_and_over_all():
    found = {name: pvalues("adaptive", name, 500, 60, False) for name in NAMES}
    assert [name for name in NAMES if np.mean(found[name] <= 0.05) > 0.2] == []
    pooled = np.concatenate(list(found.values()))
    assert 0.025 < np.mean(pooled <= 0.05) < 0.06
    assert np.mean(pooled <= 0.01) < 0.015


def test_power_over_all_processes():
    assert np.mean([pvalues("adaptive", name, 500, 15, True) <= 0.05 for name in NAMES]) > 0.6


@pytest.mark.parametrize("name", ["index_wave", "boxes", "sorted_ties", "slope_per_level"])
def test_bias_does_not_surface_at_large_n(name):
    assert pvalues("adaptive", name, 20_000, 4, False).min() > 1e-3


def test_jumps_in_one_column_are_fitted_however_near_its_rows_are():
    assert np.mean(pvalues("adaptive", "staircase", 5000, 80, False) <= 0.05) <= 0.125


@pytest.mark.parametrize("n", [20, 100])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.08),
        lambda rng, n: labels(np.minimum(rng.zipf(1.7, n), 40)),
    ],
    ids=["normal", "mostly zero", "rare levels"],
)
def test_rare_values_that_meet_by_chance_are_no_evidence(draw, n):
    rng = np.random.default_rng(0)
    found = [mixcit.ci_test(draw(rng, n), draw(rng, n)).pvalue for _ in range(600)]
    assert np.mean(np.array(found) <= 0.01) <= 0.02


def test_one_cache_serves_questions_with_different_rows():
    x, y, _ = sample("linear", 300, True, 0)
    table = {"x": x, "y": y, "gappy": np.where(x > 2, np.nan, y**2)}
    tester = mixcit.CITester(table, nan_policy="omit")
    for pair in (("x", "y"), ("x", "gappy")):
        assert tester.test(*pair) == mixcit.ci_test(*pair, data=table, nan_policy="omit")


@pytest.mark.parametrize(("columns", "z_is_categorical"), [(3, True), (30, True), (30, False)])
def test_many_levels_cut_from_a_shared_sum_are_independent(columns, z_is_categorical):
    def pvalue(seed, effect):
        rng = np.random.default_rng(seed)
        z, (a, b) = rng.integers(50, size=(columns, 10_000)), rng.normal(size=(2, 10_000))
        total = np.tanh(z / 10 - 2.45).sum(axis=0) / columns**0.5
        x, y = (np.clip(8 * (total + noise), -24, 25) // 1 for noise in (a, b + effect * a))
        categorical = range(columns + 2 if z_is_categorical else 2)
        table = np.vstack([x, y, z]).T
        return mixcit.ci_test(
            0, 1, range(2, columns + 2), data=table, categorical=categorical
        ).pvalue

    assert min(pvalue(seed, 0) for seed in range(8)) > 1e-3
    assert pvalue(0, 0.1) < 1e-4


def test_a_balanced_category_of_many_levels_is_compared_among_clusters():
    rng, rows = np.random.default_rng(0), np.arange(2400)
    x, block, noise = labels(rows % 12), labels(rows // 12 % 20), rng.normal(size=2400)
    cluster = rng.integers(200, size=2400)
    null, shifted = (
        mixcit.ci_test(x, noise + shift * (rows % 12 == 5), block, cluster=cluster)
        for shift in (0, 0.6)
    )
    assert null.testable
    assert null.pvalue > 0.01 > 1e-4 > shifted.pvalue
