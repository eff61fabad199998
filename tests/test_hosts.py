"""Each adapter, inside its host's real search."""

import importlib.util
import sys
import warnings

import networkx
import numpy as np
import pytest

import mixcit
from graphs import EDGES, SKELETON, skeleton, trial

# The hosts' own deprecations are not ours to fail on.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::SyntaxWarning"
)

TABLE = trial()
NAMES = list(TABLE)


@pytest.fixture
def pc():
    from causallearn.search.ConstraintBased.PC import pc

    from mixcit.integrations import causallearn

    causallearn.register()
    return lambda data, **options: pc(data, 0.01, "mixcit", show_progress=False, **options)


def test_causallearn_pc_on_an_object_array(pc):
    graph = pc(TABLE.to_numpy())
    assert {(NAMES[i], NAMES[j]) for i, j in graph.find_fully_directed()} == EDGES
    assert skeleton(graph.G.graph, NAMES) == SKELETON
    kept = {pair for pair, pvalue in graph.test.largest_pvalues.items() if pvalue <= 0.01}
    assert {frozenset(NAMES[at] for at in pair) for pair in kept} == SKELETON


def test_causallearn_forwards_options_or_takes_a_tester(pc):
    coded = TABLE.assign(site=TABLE.site.factorize()[0]).to_numpy()
    by_options = pc(coded, categorical=[1]).test.largest_pvalues
    assert by_options == pc(coded, tester=mixcit.CITester(TABLE)).test.largest_pvalues
    with pytest.raises(ValueError, match="shape"):
        pc(coded[:50], tester=mixcit.CITester(TABLE))
    coded[0, 0] = np.nan
    with pytest.raises(ValueError, match=r"column 0 .* 1 missing value"):
        pc(coded)
    assert skeleton(pc(coded, nan_policy="omit").G.graph, NAMES) == SKELETON


def test_causallearn_fci_and_cdnod(pc):
    from causallearn.search.ConstraintBased.CDNOD import cdnod
    from causallearn.search.ConstraintBased.FCI import fci

    graph, _ = fci(TABLE.to_numpy(), "mixcit", 0.01, show_progress=False)
    assert skeleton(graph.graph, NAMES) == SKELETON
    within = TABLE.drop(columns="site")
    graph = cdnod(within.to_numpy(), TABLE[["site"]].to_numpy(), 0.01, "mixcit")
    assert skeleton(graph.G.graph, [*within, "site"]) == SKELETON


def test_causallearn_passes_over_a_constant_and_a_column_with_too_few_rows(pc):
    table = TABLE.assign(same=1.0, rare=TABLE.noise.where(TABLE.index < 5))
    with pytest.warns(UserWarning, match="too few rows") as caught:
        graph = pc(table.to_numpy(), nan_policy="omit")
    assert sum(warning.category is UserWarning for warning in caught) == 1
    assert skeleton(graph.G.graph, list(table)) == SKELETON


@pytest.mark.parametrize(
    "options",
    [{"variant": "parallel", "n_jobs": 4}, {"variant": "stable", "orient_rule": "pvalue"}],
)
def test_pgmpy_pc(options):
    from pgmpy.causal_discovery import PC

    from mixcit.integrations.pgmpy import MixCIT

    search = PC(ci_test=MixCIT(TABLE), show_progress=False, **options).fit(TABLE)
    assert set(search.causal_graph_.edges()) == EDGES


def test_pgmpy_implied_independences():
    from pgmpy.base import DAG
    from pgmpy.metrics import ImpliedCIs

    from mixcit.integrations.pgmpy import MixCIT

    table = TABLE.drop(columns="noise")
    found = ImpliedCIs(ci_test=MixCIT(table), show_progress=False)(table, DAG(sorted(EDGES)))
    assert len(found) == 6
    for x, y, z, pvalue in found.to_numpy():
        assert pvalue == mixcit.ci_test(x, y, z, data=table).pvalue


def test_dowhy_keeps_the_true_graph_and_rejects_a_wrong_one():
    from dowhy.gcm import RejectionResult, refute_causal_structure
    from dowhy.gcm.falsify import FalsifyConst, falsify_graph

    from mixcit.integrations.dowhy import MixCIT

    table = TABLE.drop(columns="noise").astype({"site": "category"})
    tests = {"independence_test": MixCIT(), "conditional_independence_test": MixCIT()}
    right = networkx.DiGraph(sorted(EDGES))
    wrong = networkx.DiGraph(sorted(EDGES - {("level", "outcome")} | {("dose", "outcome")}))
    settings = {"n_permutations": 5, "n_jobs": 1, "significance_ci": 0.01, **tests}
    for graph, is_right in [(right, True), (wrong, False)]:
        verdict, _ = refute_causal_structure(graph, table, significance_level=0.01, **tests)
        assert (verdict == RejectionResult.NOT_REJECTED) == is_right
        summary = falsify_graph(graph, table, show_progress_bar=False, **settings).summary
        violations = summary[FalsifyConst.VALIDATE_LMC][FalsifyConst.GIVEN_VIOLATIONS]
        assert (violations == 0) == is_right


@pytest.mark.parametrize("variant", ["original", "stable", "parallel"])
def test_gcastle_pc(monkeypatch, variant):
    # The package's __init__ imports PyTorch for other algorithms, so it is left unexecuted.
    package = importlib.util.module_from_spec(importlib.util.find_spec("castle.algorithms"))
    monkeypatch.setitem(sys.modules, "castle.algorithms", package)
    from castle.algorithms.pc import PC

    from mixcit.integrations.gcastle import MixCIT

    search = PC(variant, alpha=0.01, ci_test=MixCIT())
    for table in (TABLE, TABLE.iloc[:, ::-1]):
        search.learn(table)
        assert skeleton(search.causal_matrix, list(table)) == SKELETON


def test_an_identifier_in_z_gives_one_and_a_single_warning():
    from mixcit.integrations import causallearn, dowhy, gcastle, pgmpy

    table = TABLE[["dose", "level"]].assign(id=TABLE.index.map(str))
    array = table.to_numpy()
    for test, arguments, pvalue_of in [
        (causallearn.MixCIT(array), (0, 1, [2]), float),
        (dowhy.MixCIT(), tuple(array.T), float),
        (gcastle.MixCIT(), (array, 0, 1, [2]), lambda result: result[2]),
        (pgmpy.MixCIT(table).run_test, ("dose", "level", ["id"]), lambda result: result[1]),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert [pvalue_of(test(*arguments)) for _ in range(3)] == [1, 1, 1]
        assert ["nothing is left to compare" in str(w.message) for w in caught] == [True]
