"""Time and peak memory of the default test beside its peers, through every interface.

python -m benches.speed [grid] [interfaces] [threads] [curve] [--max-rows N] [--figure PATH]
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

import mixcit
from benches.measure import duration, print_table, seconds, settle
from benches.scenarios import Array

Call: TypeAlias = Callable[[], object]

ROWS = (100, 1000, 10_000, 100_000, 1_000_000)
Z_COLUMNS = (0, 1, 3, 10, 30)
KINDS = ("continuous", "tied", "mixed", "categorical", "many-level")
MAX_CHISQ_CELLS = 10**8  # it builds several dense tables of this many entries


class Table:
    """x, y and z as float columns 0, 1 and the rest. x and y share a nonlinear function of z."""

    def __init__(self, kind: str, n: int, d: int) -> None:
        rng = np.random.default_rng(0)
        columns = rng.normal(size=(d + 2, n))
        columns[:2] += np.tanh(columns[2:]).sum(axis=0) / max(d, 1) ** 0.5
        first, step = {"mixed": (1, 2), "categorical": (0, 1), "many-level": (0, 1)}.get(
            kind, (d + 2, 1)
        )
        self.categorical = list(range(first, d + 2, step))
        self.levels = 50 if kind == "many-level" else 4
        for column in self.categorical:
            columns[column] = (
                np.clip((columns[column] + 3) * self.levels / 6, 0, self.levels - 1) // 1
            )
        self.data = ((4 * columns).round() if kind == "tied" else columns).T
        self.z = list(range(2, d + 2))

    def ours(self, **options: Any) -> Call:
        return partial(
            mixcit.ci_test, 0, 1, self.z, data=self.data, categorical=self.categorical, **options
        )

    def peer(self, name: str) -> Call:
        from andrey.core.ci_kernel import RCoT
        from causallearn.utils.cit import CIT

        if name == "RCoT":
            return lambda: RCoT(self.data)(0, 1, self.z)
        if name == "chisq":  # its constructor codes the columns, as our call does
            return lambda: CIT(self.data, "chisq")(0, 1, self.z)
        test = CIT(self.data, name.lower())

        def uncached() -> object:
            test.pvalue_cache.clear()
            return test(0, 1, self.z)

        return uncached

    def columns(self) -> dict[str, Array]:
        """With the categories as strings."""
        names = np.array([f"level {code}" for code in range(self.levels)], dtype=object)
        return {
            f"c{j}": names[values.astype(int)] if j in self.categorical else values
            for j, values in enumerate(self.data.T)
        }


@cache
def best_blas_threads(name: str, n: int) -> int | None:
    call = Table("continuous", min(n, 100_000), 3).peer(name)

    def time(threads: int | None) -> float:
        with threadpool_limits(threads):
            return seconds(call, 0.3)

    return min((1, None), key=time)


def peer_seconds(table: Table, name: str) -> float:
    with threadpool_limits(1 if name == "chisq" else best_blas_threads(name, len(table.data))):
        return seconds(table.peer(name), 0.08)


def fastest_peer(table: Table) -> float:
    return min(peer_seconds(table, name) for name in ("RCIT", "RCoT"))


def against(ours: float, peer: float, target: float = 3) -> str:
    ratio = f"{peer / ours:.1f}x" if peer < 10 * ours else f"{peer / ours:,.0f}x"
    return f"{duration(ours)}, {ratio if peer >= target * ours else f'**{ratio}**'}"


def grid(rows: list[int], kinds: list[str]) -> None:
    ratios: list[float] = []
    beside_chisq: dict[tuple[str, int], list[str]] = {}

    def cell(kind: str, d: int, n: int) -> str:
        table = Table(kind, n, d)
        settle()
        ours, peer = seconds(table.ours(), 0.08 if n < 100_000 else 0.5), fastest_peer(table)
        ratios.append(peer / ours)
        if len(table.categorical) == d + 2:
            fits = (
                min(n, table.levels**d) * table.levels**2 <= MAX_CHISQ_CELLS
                and table.levels ** (d + 2) < 2**63
            )
            found = against(ours, peer_seconds(table, "chisq"), 1) if fits else "not run"
            beside_chisq.setdefault((kind, d), []).append(found)
        return against(ours, peer)

    header = ["columns", "z", *(f"n = {n:,}" for n in rows)]
    print_table(
        header, ([kind, d, *(cell(kind, d, n) for n in rows)] for kind in kinds for d in Z_COLUMNS)
    )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, worst {min(ratios):.1f}x.")
    print("\nBeside chisq:\n")
    print_table(header, ([*key, *cells] for key, cells in beside_chisq.items()))


def interface_calls(table: Table) -> dict[str, Call]:
    import pandas as pd
    import polars as pl
    from causallearn.utils.cit import CIT

    from mixcit.integrations import causallearn, dowhy, gcastle, pgmpy, tigramite

    causallearn.register()
    columns, data, z = table.columns(), table.data, table.z
    x_name, y_name, *z_names = columns
    frame, polars = (
        pd.DataFrame(columns),
        pl.DataFrame({name: list(c) if c.dtype == object else c for name, c in columns.items()}),
    )
    by_name = partial(mixcit.ci_test, x_name, y_name, z_names)
    roles = np.array([0, 1] + [2] * len(z))
    return {
        "numpy": table.ours(),
        "numpy, one thread": table.ours(workers=1),
        "pandas with strings": partial(by_name, data=frame),
        "polars with strings": partial(by_name, data=polars),
        "a new `CITester`": lambda: mixcit.CITester(frame).test(x_name, y_name, z_names),
        "causal-learn adapter": lambda: CIT(data, "mixcit")(0, 1, z),
        "pgmpy adapter": lambda: pgmpy.MixCIT(frame).run_test(x_name, y_name, z_names),
        "tigramite adapter": lambda: tigramite.MixCIT().get_dependence_measure(data.T, roles),
        "DoWhy adapter": lambda: dowhy.MixCIT()(data[:, 0], data[:, 1], data[:, 2:]),
        "gCastle adapter": lambda: gcastle.MixCIT()(data, 0, 1, z),
    }


PEER_SCRIPT = """
import sys, pandas
from causallearn.utils.cit import CIT
frame = pandas.read_csv(sys.argv[1]).apply(lambda c: c if c.dtype == float else c.factorize()[0])
print(CIT(frame.to_numpy(float), "rcit")(0, 1, range(2, frame.shape[1])))
"""


def command_cell(table: Table) -> str:
    """Whole processes, start-up included: ours, and a script that reads the file and runs RCIT."""
    import pandas as pd

    frame = pd.DataFrame(table.columns()).round(6)
    x, y, *z = frame.columns
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := f"{folder}/table.csv", index=False)
        commands = (
            ["-m", "mixcit", "test", path, "-x", x, "-y", y, "-z", *z],
            ["-c", PEER_SCRIPT, path],
        )
        ours, peer = (
            seconds(partial(subprocess.check_output, [sys.executable, *c]), 0.5) for c in commands
        )
    return against(ours, peer)


def interfaces(rows: list[int]) -> None:
    cells: dict[str, list[str]] = {}
    for n in rows:
        table = Table("mixed", n, 3)
        peer = fastest_peer(table)
        for name, call in interface_calls(table).items():
            cells.setdefault(name, []).append(against(seconds(call, 0.2), peer))
        cells.setdefault("`mixcit test` on a CSV file", []).append(command_cell(table))
    print_table(
        ["interface", *(f"n = {n:,}" for n in rows)], ([name, *row] for name, row in cells.items())
    )


def threads() -> None:
    """The ceiling is what this machine gains by running two wholly separate calls side by side."""

    def row(method: str, kind: str, d: int) -> list[object]:
        table = Table(kind, 100_000, d)
        single, double = (table.ours(method=method, workers=workers) for workers in (1, 2))
        with ThreadPoolExecutor(2) as pool:
            pair = seconds(lambda: wait([pool.submit(single), pool.submit(single)]), 1.5)
        one, two = seconds(single, 1.5), seconds(double, 1.5)
        ratios = (f"{ratio:.2f}" for ratio in (one / two, 2 * one / pair))
        return [method, kind, d, duration(one), duration(two), *ratios]

    cases = [("continuous", 0), ("continuous", 2), ("continuous", 10), ("categorical", 3)]
    rows = [*(row("adaptive", *case) for case in cases), row("published", "continuous", 2)]
    print_table(["method", "columns", "z", "1 thread", "2 threads", "ratio", "ceiling"], rows)


def fresh_peak_mib(name: str, n: int) -> float:
    """In a new process, since an allocator reuses what earlier calls freed."""
    call = "ours()" if name == "mixcit" else f"peer({name!r})"
    setup = f"from benches import measure, speed; table = speed.Table('continuous', {n}, 2)"
    code = f"{setup}; print(measure.peak_mib(table.{call}))"
    return float(subprocess.check_output([sys.executable, "-W", "ignore", "-c", code]))


def curve(rows: list[int], figure: Path | None) -> None:
    """Two continuous columns in z. KCI is run up to n = 3000, and extrapolated beyond."""
    tables = {n: Table("continuous", n, 2) for n in rows}
    times = {"mixcit": {n: seconds(table.ours(), 0.5) for n, table in tables.items()}}
    for name in ("RCIT", "RCoT"):
        times[name] = {n: peer_seconds(table, name) for n, table in tables.items()}
    times["KCI"] = {
        n: seconds(Table("continuous", n, 2).peer("KCI"), 0.5) for n in (100, 1000, 3000)
    }
    exponent = math.log(times["KCI"][3000] / times["KCI"][1000], 3)
    beyond = {n: times["KCI"][3000] * (n / 3000) ** exponent for n in [3000, *rows] if n >= 3000}

    def lines() -> Iterator[list[str]]:
        for name, found in times.items():
            yield [
                name,
                *(duration(found[n]) if n in found else f"({beyond[n]:.1e} s)" for n in rows),
            ]
        for name in ("mixcit", "RCIT", "RCoT"):
            yield [
                f"{name}, peak MiB",
                *(f"{fresh_peak_mib(name, n):,.0f}" if n >= 100_000 else "" for n in rows),
            ]

    print_table(["test", *(f"n = {n:,}" for n in rows)], lines())
    print(f"\nKCI in brackets is extrapolated as n^{exponent:.2f}.")
    if figure:
        draw({name: times[name] for name in ("KCI", "RCIT", "mixcit")}, beyond, figure)


def draw(times: dict[str, dict[int, float]], beyond: dict[int, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes, colours = figure.subplots(), {"KCI": "#c2410c", "RCIT": "#6b7280", "mixcit": "#1d4ed8"}
    axes.loglog(
        *zip(*beyond.items(), strict=True),
        "o--",
        color=colours["KCI"],
        mfc="white",
        label="KCI, extrapolated",
    )
    for name, found in times.items():
        axes.loglog(*zip(*found.items(), strict=True), "o-", color=colours[name], label=name)
    marks = {1e-3: "1 ms", 1: "1 s", 60: "1 min", 3600: "1 hour", 86400: "1 day"}
    axes.set_yticks(list(marks), list(marks.values()))
    axes.set(xlabel="rows", ylabel="time of one test")
    axes.minorticks_off()
    axes.grid(axis="y", color="0.9")
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["curve", "grid", "interfaces", "threads"])
    parser.add_argument("--max-rows", type=float, default=ROWS[-1])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--figure", type=Path)
    arguments = parser.parse_args()
    rows = [n for n in ROWS if n <= arguments.max_rows]
    parts: dict[str, Call] = {
        "curve": partial(curve, rows, arguments.figure),
        "grid": partial(grid, rows, arguments.kinds),
        "interfaces": partial(interfaces, rows),
        "threads": threads,
    }
    warnings.simplefilter("ignore")  # the peers warn of small samples and constant features
    for part in arguments.parts:
        parts[part]()
        print()


if __name__ == "__main__":
    main()
