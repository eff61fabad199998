"""What awkward input gets from the coefficient, its test, its matrix and forward selection."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mixcit import ac_coefficient, ac_matrix, ac_test, select_features

# Each takes a table with the columns x, y and z, and gives something that == compares.
CALLS = {
    "coefficient": lambda t, **options: ac_coefficient("x", "y", "z", data=t, **options),
    "test": lambda t, **options: ac_test(["x", "z"], "y", data=t, **options),
    "matrix": lambda t, **options: ac_matrix(t, **options).values.tolist(),
    "selection": lambda t, **options: select_features(["x", "z"], "y", data=t, **options),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def table(n=400, decimals=16, seed=0):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, n))
    return {"x": x.round(decimals), "y": x * z + z + noise / 3, "z": z.round(decimals)}


@every_call
def test_missing_values_are_named_or_dropped(call):
    gappy = table()
    gappy["x"][:7] = np.nan
    with pytest.raises(ValueError, match=r"\bx\b.* 7 missing"):
        call(gappy)
    assert call(gappy, nan_policy="omit") == call({name: c[7:] for name, c in gappy.items()})


def test_omitting_looks_only_at_the_columns_in_use():
    gappy = table()
    gappy["x"][:7] = gappy["z"][100:] = np.nan
    assert ac_test("x", "y", data=gappy, nan_policy="omit").n == 393
    assert select_features("x", "y", data=gappy, nan_policy="omit").n == 393


@every_call
def test_bad_columns_are_refused_by_name(call):
    with pytest.raises(ValueError, match=r"\bz\b.*infinit"):
        call(table() | {"z": np.r_[np.inf, np.arange(399)]})
    with pytest.raises(ValueError, match="unequal lengths"):
        call(table() | {"z": np.arange(399)})
    with pytest.raises(ValueError, match="too few rows"):
        call(table(9))


@pytest.mark.parametrize("function", [ac_coefficient, ac_test, select_features])
def test_bad_names_are_refused(function):
    data = table() | {"weight": np.arange(400)}
    with pytest.raises(ValueError, match="did you mean 'weight'"):
        function("wieght", "y", data=data)
    with pytest.raises(ValueError, match="only one role"):
        function(["x", "y"], "y", data=data)


def test_a_constant_or_determined_x_explains_nothing():
    _, y, z = table().values()
    assert ac_coefficient(np.ones(400), y) == 0
    assert ac_test(np.ones(400), y).pvalue == ac_test(y, np.ones(400)).pvalue == 1
    for determined in (z.copy(), 3 * z + 1, z**2, z > 0):
        assert ac_coefficient(determined, y, z) == 0


def test_a_constant_or_determined_y_is_an_error():
    x, _, z = table().values()
    for function in (ac_coefficient, select_features):
        with pytest.raises(ValueError, match="y is constant"):
            function(x, np.ones((400, 2)))
    for y, given in [(z**2, z), (z.round() % 2, z.round())]:
        with pytest.raises(ValueError, match="y is a function of z"):
            ac_coefficient(x, y, given)


@pytest.mark.parametrize("function", [ac_coefficient, ac_test, select_features])
def test_a_y_in_which_no_rows_compare_is_an_error(function):
    rng = np.random.default_rng(1)
    for y in (rng.normal(size=(50, 40)), rng.normal(size=(50, 60)), np.arange(50).astype(str)):
        with pytest.raises(ValueError, match="too many columns or categories"):
            function(rng.normal(size=50), y)


@pytest.mark.parametrize("decimals", [0, 1, 16])
def test_constant_and_copied_columns_change_nothing(decimals):
    x, y, z = table(decimals=decimals).values()
    group, ones = np.where(x > 1, "a", "b"), np.ones(400)
    expected = ac_coefficient(x, y, [z, group])
    for extra in (ones, np.full(400, "a"), z.copy(), 5 - 2 * z, np.exp(z), group == "a"):
        assert ac_coefficient(x, y, [z, group, extra]) == expected
    assert ac_coefficient([ones, x, x.copy()], [ones * 2, y], [group, z]) == expected
    assert ac_coefficient(x, y, ones) == ac_coefficient(x, y)
    assert ac_test([x, ones, -x], y) == ac_test(x, y)


def test_an_identifier_in_z_is_named_and_elsewhere_adds_nothing():
    data = table() | {"patient": np.arange(400).astype(str)}
    with pytest.raises(ValueError, match=r"'patient'.*nothing is left to compare"):
        ac_coefficient("x", "y", ["z", "patient"], data=data)
    assert ac_coefficient("patient", "y", "z", data=data) == 0
    assert select_features(["patient"], "y", data=data).features == ()


@every_call
def test_repeated_records_count_once(call):
    once = table()
    copies = np.random.default_rng(2).integers(400, size=500)
    assert call({name: np.r_[c, c[copies]] for name, c in once.items()}) == call(once)
    assert call({name: np.repeat(c, 2) for name, c in once.items()}) == call(once)


@every_call
@pytest.mark.parametrize("decimals", [1, 16])
@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-150, 0), (1e150, 0), (1e300, 0), (-0.37, 0), (1, 1e9)]
)
def test_units_and_offsets_change_nothing(call, decimals, unit, offset):
    given = table(decimals=decimals)
    moved = given | {"x": given["x"] * unit + offset, "y": given["y"] * abs(unit) + offset}
    if unit < 0 and call is CALLS["matrix"]:
        moved["x"] = -moved["x"]  # there x is a response too, whose direction counts
    assert call(moved) == call(given)


@pytest.mark.parametrize("unit", [1e-300, 1e-150, 1e150, 1e300])
def test_a_common_unit_does_not_change_the_plain_distance(unit):
    x, y, z = table(decimals=1).values()
    assert ac_coefficient(x * unit, y, z * unit, scale=False) == ac_coefficient(
        x, y, z, scale=False
    )


@every_call
@pytest.mark.parametrize("column", "xyz")
def test_names_and_order_of_levels_never_matter(call, column):
    given = table()
    codes = np.digitize(given[column], [-1, -0.3, 0.2, 1])
    expected = call(given | {column: np.array(list("abcde"))[codes]})
    assert call(given | {column: np.array(list("dbeca"))[codes]}) == expected
    assert call(given | {column: pd.Categorical.from_codes(4 - codes, list("vwxyz"))}) == expected
    assert call(given | {column: codes * 3 % 5}, categorical=[column]) == expected


@every_call
def test_containers_agree_and_are_left_unchanged(call):
    given = table() | {"z": np.where(table()["z"] > 0, "up", "down")}
    kept = {name: column.copy() for name, column in given.items()}
    expected = call(given)
    assert call(pd.DataFrame(given).convert_dtypes()) == expected
    assert call(pl.DataFrame(given)) == call(pl.DataFrame(given).to_arrow()) == expected
    assert all(np.array_equal(given[name], kept[name]) for name in given)


@every_call
@pytest.mark.parametrize("decimals", [1, 16])
def test_thread_count_changes_nothing(call, decimals):
    given = table(20_000, decimals)
    assert call(given, workers=1) == call(given, workers=2) == call(given, workers=5)


@pytest.mark.parametrize("method", ["permutation", "wald"])
def test_thread_count_does_not_change_a_pvalue(method):
    x, *y = np.random.default_rng(3).normal(size=(4, 3000))
    first, second = (ac_test(x, y, method=method, workers=workers) for workers in (1, 3))
    assert first == second


@every_call
def test_rng_decides_the_ties(call):
    given = table(decimals=0)
    assert call(given) == call(given, rng=0) != call(given, rng=1)
    assert call(given, rng=np.random.default_rng(4)) == call(given, rng=np.random.default_rng(4))


def all_answers(seed):
    return [call(table(10_000, seed=seed), workers=2) for call in CALLS.values()]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_works_from_threads_and_after_fork():
    expected = [all_answers(seed) for seed in range(2)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(all_answers, range(2))) == expected
    with multiprocessing.get_context("fork").Pool(1) as processes:
        assert processes.map_async(all_answers, range(2)).get(timeout=120) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "call",
    [
        "ac_coefficient(wide[:, 1:], wide[:, 0])",
        "ac_test(wide[:, 0], wide[:, 1:6], method='permutation', n_resamples=10**6)",
        "ac_matrix(wide[:10_000].repeat(25, axis=1), k=100)",
        "select_features(wide[:, 6:], wide[:, :6], k=100)",
    ],
)
def test_ctrl_c_stops_a_call_that_would_take_minutes(call):
    # Another Python thread sends the signal, which also shows that the GIL is released.
    script = f"""
import os, signal, threading, numpy as np, mixcit
signal.signal(signal.SIGINT, signal.default_int_handler)
wide = np.random.default_rng(0).random((300_000, 40))
threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT]).start()
mixcit.{call}
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30)
    assert done.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in done.stderr


@every_call
def test_options_past_their_limits_are_refused(call):
    for k, message in [
        (0, "between 1 and 100"),
        (101, "between 1 and 100"),
        (50, "number of rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(table(50), k=k)
    with pytest.raises(TypeError, match="k must be an integer"):
        call(table(), k=2.5)


def test_sizes_past_their_limits_are_refused_before_memory_is_taken():
    def view(rows, columns):
        return np.broadcast_to(0.0, (rows, columns))

    rows = 10**8
    for refused, limit in [
        (lambda: ac_coefficient(view(rows, 101), view(rows, 1)), "100"),
        (lambda: ac_coefficient(view(rows, 1), view(rows, 1), view(rows, 101)), "100"),
        (lambda: ac_test(view(rows, 1), view(rows, 101)), "100"),
        (lambda: ac_test(view(10**12, 1), view(10**12, 1)), "100,000,000"),
        (lambda: ac_test(view(rows, 1), view(rows, 1), n_resamples=10**7), "1,000,000"),
        (lambda: ac_coefficient(np.zeros(2 * 10**6), np.ones(2 * 10**6), k=51), "100,000,000"),
        (lambda: ac_matrix(view(rows, 5001)), "5,000"),
        (lambda: select_features(view(rows, 100_001), view(rows, 1)), "100,000"),
    ]:
        with pytest.raises(ValueError, match=f"(limit is|and) {limit}\\b"):
            refused()


def test_unknown_options_are_refused():
    x, y, _ = table().values()
    with pytest.raises(ValueError, match="method must be one of"):
        ac_test(x, y, method="exact")
    with pytest.raises(TypeError, match="scale must be True or False"):
        ac_coefficient(x, y, scale="no")


def odd_column(rng, n):
    values = rng.normal(size=n)
    return [
        values,
        values.round(),
        values * 10.0 ** rng.integers(-320, 307, size=n),
        np.sign(values) * np.finfo(float).max,
        rng.integers(4, size=n) * 5e-324,
        1e15 + rng.integers(40, size=n),
        np.arange(n) == rng.integers(n),
        np.zeros(n),
        np.arange(n) // 2,
        rng.integers(rng.integers(1, n), size=n).astype(str),
        values.astype(np.float16)[::-1],
    ][rng.integers(11)]


def test_generated_input_gets_a_number_or_a_clear_error():
    rng, errors = np.random.default_rng(5), set()
    for _ in range(250):
        n = rng.choice([10, 11, 17, 60, 200, 530])
        x, y, z = ([odd_column(rng, n) for _ in range(rng.integers(1, 4))] for _ in range(3))
        options = {"k": rng.choice([1, 1, 2, 9]), "scale": bool(rng.integers(2))}
        assert np.isfinite(ac_matrix(x + y, k=options["k"]).values).all()
        try:
            result = ac_test(x, y, n_resamples=19, method=rng.choice(["auto", "wald"]), **options)
            assert 0 <= result.pvalue <= 1
            assert np.isfinite([result.details["null_sd"], result.details["null_skewness"]]).all()
            assert all(0 < gain <= 1 for gain in select_features(x + z, y, **options).gains)
            assert -np.inf < ac_coefficient(x, y, z, **options) <= 1
        except ValueError as error:
            errors.add(str(error))
    causes = ("y is constant", "y is a function of z", "y has too many", "like an identifier")
    assert all(any(cause in error for cause in causes) for error in errors)
