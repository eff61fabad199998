"""Any table gets a valid result or a clear refusal, and is left as it was."""

import math
import pickle
import re

import pytest

import mixcit
from generated import awkward_table

REFUSALS = "like an identifier|y is constant|y is a function of z|no two rows can be compared"
FAMILIES = {
    "small": (300, {}),
    "wide": (
        8,
        {"rows": [10, 30, 101], "side_widths": [1, 2, 30, 100], "z_widths": [20, 50, 100]},
    ),
    "long": (6, {"rows": [1000, 2049], "z_widths": [0, 1, 2, 3]}),
}


def check_test(result, rows):
    numbers = [value for value in result.details.values() if not isinstance(value, str)]
    assert all(map(math.isfinite, [result.statistic, result.effect_size, *numbers]))
    assert 0 < result.pvalue <= 1
    assert result.effect_size <= 1
    assert 0 < result.n <= rows


def adaptive(x, y, z, rows):
    result = mixcit.ci_test(x, y, z, workers=1)
    check_test(result, rows)
    assert mixcit.ci_test(y, x, dict(reversed(z.items())), workers=2) == result


def published(x, y, z, rows):
    check_test(mixcit.ci_test(x, y, z, method="published"), rows)


def coefficient(x, y, z, rows):
    assert math.isfinite(mixcit.ac_coefficient(x, y, z, scale=rows % 3 > 0, k=1 + rows % 2))


def coefficient_test(x, y, z, rows):
    check_test(mixcit.ac_test(x, y, n_resamples=19), rows)


def selection(x, y, z, rows):
    selected = mixcit.select_features(x | z, y, max_features=2)
    assert set(selected.features) <= set(x | z)
    assert all(0 < gain < math.inf for gain in selected.gains)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("ask", [adaptive, published, coefficient, coefficient_test, selection])
def test_a_valid_result_or_a_clear_refusal(ask, family):
    (count, shapes), refusals = FAMILIES[family], []
    for seed in range(count):
        x, y, z = roles = awkward_table(seed, **shapes)
        before = pickle.dumps(roles)
        try:
            ask(x, y, z, len(next(iter(x.values()))))
        except ValueError as error:
            refusals.append(f"seed {seed}: {error}")
        except Exception as error:
            pytest.fail(f"seed {seed}: {error!r}")
        assert pickle.dumps(roles) == before, seed
    assert [text for text in refusals if not re.search(REFUSALS, text)] == []
    assert len(refusals) <= count / 2
