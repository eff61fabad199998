"""What any installed copy must do. `dev.py wheel` runs this with no optional dependency present."""

import json
import subprocess
import sys
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import mixcit
from mixcit.cli import main


def trial(rows=600):
    """Dose and site act on the outcome only through the level."""
    rng = np.random.default_rng(0)
    dose, noise, *errors = rng.normal(size=(4, rows))
    site = rng.choice(["a", "b", "c"], rows)
    level = dose + 2 * (site == "b") + errors[0]
    outcome = level + errors[1] / 2
    return {"dose": dose, "site": site, "level": level, "outcome": outcome, "noise": noise}


def test_importing_loads_no_package_but_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); import mixcit; "
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in loaded}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"mixcit"}


@pytest.mark.parametrize("name", ["py.typed", "_core.pyi"])
def test_type_information_is_shipped(name):
    assert (resources.files("mixcit") / name).is_file()


@pytest.mark.parametrize("container", [dict, pa.table])
@pytest.mark.parametrize("method", ["adaptive", "published"])
def test_each_method_tells_a_cause_from_an_indirect_one(method, container):
    tester = mixcit.CITester(container(trial()), method=method)
    direct, indirect = tester.test_many(
        [("level", "outcome", ["dose", "site"]), ("dose", "outcome", ["level", "site"])]
    )
    assert direct.pvalue < 1e-4
    assert indirect.pvalue > 0.01


def test_the_coefficient_and_the_selections_find_the_cause():
    table = trial()
    assert mixcit.ac_test(["level", "site"], ["outcome", "dose"], data=table).pvalue < 0.01
    assert mixcit.select_features(["noise", "level"], "outcome", data=table).features[0] == "level"
    assert mixcit.markov_blanket(table, "outcome") == ["level"]


@pytest.mark.parametrize(
    ("name", "write"), [("t.csv", pa.csv.write_csv), ("t.parquet", pa.parquet.write_table)]
)
def test_the_command_agrees_with_the_library(name, write, tmp_path, capsys):
    write(pa.table(trial()), tmp_path / name)
    main(["test", str(tmp_path / name), "-x", "site", "-y", "outcome", "-z", "level", "--json"])
    expected = mixcit.ci_test("site", "outcome", "level", data=trial()).pvalue
    assert json.loads(capsys.readouterr().out)["pvalue"] == pytest.approx(expected)
