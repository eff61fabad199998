"""The tigramite adapter, and its level on autocorrelated series."""

import numpy as np
import pytest
from scipy.signal import lfilter
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from mixcit.integrations._serial import stride_for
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


def test_no_row_is_given_up_where_one_side_is_white():
    rng = np.random.default_rng(2)
    white, slow, slower = (persistent(rng, memory, (2000, 1)) for memory in (0, 0.8, 0.9))
    assert stride_for(white, slower) == 1
    # Bartlett's factor at stride m is 1 + 2 r / (1 - r) with r = 0.72 ** m.
    assert stride_for(slow, slower) == pytest.approx(8, abs=2)
