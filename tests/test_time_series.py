"""The tigramite adapter, and its level on autocorrelated series."""

import numpy as np
import pytest
from scipy.signal import lfilter
from tigramite.data_processing import DataFrame
from tigramite.jpcmciplus import JPCMCIplus
from tigramite.pcmci import PCMCI

import mixcit
from mixcit.integrations.tigramite import MixCIT


def persistent(rng, memory, shape):
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=shape), axis=0)


@pytest.mark.parametrize("search", ["run_pcmci", "run_pcmciplus"])
def test_pcmci_finds_the_links_of_a_mixed_nonlinear_process(search):
    rng = np.random.default_rng(0)
    driver, regime, response = persistent(rng, 0.7, 600), rng.integers(3, size=600), np.zeros(600)
    for t in range(2, 600):
        pushed = driver[t - 2] ** 2 + (0, 2, -1)[regime[t - 1]]
        response[t] = 0.5 * response[t - 1] + pushed + rng.normal()
    series = np.column_stack([driver, regime, response])
    frame = DataFrame(series, data_type=np.tile([0, 1, 0], (600, 1)))
    found = getattr(PCMCI(frame, MixCIT()), search)(tau_max=2, pc_alpha=0.01)
    links = {tuple(link) for link in np.argwhere(found["p_matrix"] <= 0.001).tolist()}
    assert links == {(0, 0, 1), (0, 2, 2), (1, 2, 1), (2, 2, 1)}


@pytest.mark.parametrize("kind", ["level", "spread", "category"])
def test_the_level_holds_between_unrelated_persistent_series(kind):
    rng, rejected = np.random.default_rng(1), 0
    for _ in range(100):
        series = persistent(rng, 0.95, (800, 2))
        if kind == "spread":
            series = np.exp(series) * rng.normal(size=series.shape)
        elif kind == "category":
            series = np.digitize(series, [-0.5, 0.5])
        rejected += MixCIT().run_test_raw(series[:, :1], series[:, 1:])[1] <= 0.05
    assert rejected <= 10


def links(found):
    return {(i, j, lag) for i, j, lag in np.argwhere(found["graph"] != "").tolist() if lag or i < j}


def driven(rng, length=500):
    series = persistent(rng, 0.6, (length, 2))
    series[1:, 1] = series[:-1, 0] ** 2 + rng.normal(size=length - 1)
    return series


def test_strong_links_between_persistent_series_are_kept():
    weights = {(0, 1, 1): 0.4, (1, 2, 2): -0.4} | {(at, at, 1): 0.95 for at in range(3)}
    series = np.random.default_rng(0).normal(size=(600, 3))
    for t in range(2, 600):
        for (cause, effect, lag), weight in weights.items():
            series[t, effect] += weight * series[t - lag, cause]
    found = PCMCI(DataFrame(series[100:]), MixCIT()).run_pcmciplus(tau_max=3, pc_alpha=0.01)
    assert links(found) == set(weights)


def test_a_held_signal_keeps_its_delay():
    rng = np.random.default_rng(0)
    signal = np.repeat(rng.normal(size=50), 20)
    series = np.column_stack([signal, np.roll(signal, 3) + rng.normal(size=1000) / 2])
    found = PCMCI(DataFrame(series), MixCIT()).run_pcmciplus(tau_max=5, pc_alpha=0.01)
    assert {link for link in links(found) if link[0] != link[1]} == {(0, 1, 3)}


@pytest.mark.parametrize(
    ("options", "pc_alpha"),
    [
        ({"significance": "analytic", "seed": 1, "recycle_residuals": True}, None),
        ({"significance": "shuffle_test", "sig_samples": 10}, 0.001),
        ({"significance": "fixed_thres"}, 0.3),
    ],
)
def test_the_hosts_options_work(options, pc_alpha):
    search = PCMCI(DataFrame(driven(np.random.default_rng(0))), MixCIT(**options))
    found = search.run_pcmciplus(tau_max=1, pc_alpha=pc_alpha)
    # Left to choose its level by Akaike's criterion, the host may admit a link that chance gave.
    clear = {link for link in links(found) if pc_alpha or found["p_matrix"][link] < 0.01}
    assert clear == {(0, 0, 1), (0, 1, 1)}


def test_a_wrong_option_fails_before_the_search():
    with pytest.raises(TypeError, match="'knn' is an option of neither"):
        MixCIT(knn=5)
    with pytest.raises(ValueError, match="no variable 'regime'"):
        PCMCI(DataFrame(np.eye(20)), MixCIT(categorical=["regime"]))


def test_the_criterion_prefers_the_true_parents_and_the_interval_holds_the_value():
    test = MixCIT(confidence="analytic", conf_samples=40, conf_blocklength=10)
    test.set_dataframe(DataFrame(driven(np.random.default_rng(0))))
    wrong, true = (test.get_model_selection_criterion(1, [(at, -1)], 1) for at in (1, 0))
    assert true < min(wrong, test.get_model_selection_criterion(1, [], 1)) - 100
    low, high = test.get_confidence([(0, -1)], [(1, 0)], [], 1)
    assert 0.3 < low < test.get_measure([(0, -1)], [(1, 0)], [], 1) < high < 1


def test_types_and_weights_reach_the_rows_that_the_host_keeps():
    rng = np.random.default_rng(0)
    series = np.column_stack([rng.normal(size=(400, 2)), rng.integers(15, size=400)])
    series[50, 0], weights = 999, rng.uniform(1, 5, 400)
    halves = {"a": slice(200), "b": slice(200, None)}
    frame = DataFrame(
        {key: series[rows] for key, rows in halves.items()},
        var_names=["x", "y", "regime"],
        missing_flag=999,
        analysis_mode="multiple",
    )
    test = MixCIT(
        categorical=["regime"], weights={key: weights[rows] for key, rows in halves.items()}
    )
    test.set_dataframe(frame)
    now = np.setdiff1d(np.arange(400), [0, 1, 51, 200, 201])
    roles = series[now - 1, 0], series[now, 1], series[now, 2]
    expected = mixcit.ci_test(*roles, categorical="z", weights=weights[now], serial=True)
    assert test.run_test([(0, -1)], [(1, 0)], [(2, 0)], 1)[1] == pytest.approx(expected.pvalue)


def test_a_determined_series_keeps_its_effect():
    rng = np.random.default_rng(0)
    door, window = rng.random((2, 1000)) < 0.3
    alarm = door | window
    series = np.column_stack([door, window, alarm, np.roll(alarm, 1) + rng.normal(size=1000) / 2])
    with pytest.warns(UserWarning, match="variable 2 at lag 1.* determined"):
        found = PCMCI(DataFrame(series), MixCIT()).run_fullci(tau_max=1, alpha_level=0.001)
    assert (2, 3, 1) in links(found)


def test_jpcmciplus_tells_a_seen_context_from_a_hidden_one():
    rng, length, places = np.random.default_rng(0), 120, 12
    (hidden, seen), data = rng.normal(size=(2, length, 1)), {}
    for place in range(places):
        series = hidden * [1, 1, 0] + seen * [1, 0, 1] + rng.normal(size=(length, 3))
        series[1:, 2] += 0.6 * series[:-1, 1]
        data[place] = np.hstack([series, seen, np.eye(length)])
    vectors = {at: [(at, 0)] for at in range(4)} | {4: [(4 + t, 0) for t in range(length)]}
    search = JPCMCIplus(
        dataframe=DataFrame(data, vector_vars=vectors, analysis_mode="multiple"),
        cond_ind_test=MixCIT(),
        node_classification=dict(enumerate(["system"] * 3 + ["time_context", "time_dummy"])),
    )
    found = links(search.run_jpcmciplus(tau_max=1, pc_alpha=0.01))
    assert found == {(1, 2, 1), (0, 3, 0), (2, 3, 0), (0, 4, 0), (1, 4, 0)}


def test_a_bootstrap_of_the_search_finds_the_links():
    frame = DataFrame(driven(np.random.default_rng(0)))
    frame.bootstrap = {"boot_blocklength": 5, "random_state": np.random.default_rng(0)}
    found = PCMCI(frame, MixCIT()).run_pcmciplus(tau_max=1, pc_alpha=0.001)
    assert links(found) == {(0, 0, 1), (0, 1, 1)}
