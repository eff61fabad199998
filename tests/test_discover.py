"""The graph search: what it finds, what it leaves open, and what cannot disturb it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mixcit
from benches.graph_families import FAMILIES, Family, mixed, survey
from graphs import EDGES, SKELETON, trial

TABLE = trial(1500)
GRAPH = mixcit.discover(TABLE)


def arrows(graph):
    return {(edge.source, edge.target) for edge in graph.edges if edge.directed}


def skeleton(graph):
    return {frozenset((edge.source, edge.target)) for edge in graph.edges}


def marks(graph, names=None):
    def ends(edge):
        pair = [(names or {}).get(end, end) for end in (edge.source, edge.target)]
        return tuple(pair) if edge.directed else frozenset(pair)

    return {(ends(edge), edge.mark, edge.basis, edge.n) for edge in graph.edges}


def noise(count, rows=1500, seed=0):
    return np.random.default_rng(seed).normal(size=(count, rows))


def test_colliders_are_found_and_directed():
    assert (arrows(GRAPH), skeleton(GRAPH)) == (EDGES, SKELETON)
    assert {edge.basis for edge in GRAPH.edges} == {"collider"}
    assert (GRAPH.nodes, GRAPH.n, GRAPH.notes) == (tuple(TABLE), 1500, ())


def test_an_edge_has_the_figures_of_its_test():
    a, b, c = noise(3, 1000)
    table = pd.DataFrame({"a": a, "b": b, "c": a + b + 1.5 * c})
    table.loc[:49, "b"] = np.nan
    edge = mixcit.discover(table, nan_policy="omit").edge("c", "a")
    test = mixcit.ci_test("a", "c", "b", data=table, nan_policy="omit")
    assert (edge.given, edge.n) == (("b",), 950)
    assert (edge.pvalue, edge.effect_size) == pytest.approx((test.pvalue, test.effect_size), 1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_normal_chain_has_no_direction(seed):
    graph = mixcit.discover(noise(6, seed=seed).cumsum(axis=0).T)
    assert skeleton(graph) == {frozenset((at, at + 1)) for at in range(5)}
    assert not arrows(graph)


@pytest.mark.parametrize(
    "effect",
    [
        lambda x, e: np.sin(2 * x) + 0.5 * e,
        lambda x, e: np.exp(np.abs(x) + 0.4 * e),
        lambda x, e: x + (0.2 + np.abs(x)) * e,
        lambda x, e: x + 0.7 * np.random.default_rng(1).exponential(size=len(x)),
    ],
    ids=["curve", "transformed", "spread", "skewed noise"],
)
def test_a_functional_form_directs_a_lone_pair(effect):
    x, e = noise(2)
    (edge,) = mixcit.discover({"y": effect(x, e), "x": x}).edges
    assert (str(edge), edge.basis) == ("x --> y", "functional form")


def test_an_arrow_out_of_a_collider_is_implied():
    a, b, c, d = noise(4)
    graph = mixcit.discover({"a": a, "b": b, "c": a + b + c, "d": a + b + c + d})
    assert (str(graph.edge("d", "c")), graph.edge("d", "c").basis) == ("c --> d", "implied")


def test_causes_that_act_only_together_are_found():
    a, b, c, e = noise(4)
    graph = mixcit.discover({"a": a, "b": b, "c": c, "y": a + 0.8 * a * b + e})
    assert arrows(graph) == {("a", "y"), ("b", "y")}


@pytest.mark.parametrize(("seed", "slope"), [(0, 1), (1, 0.6), (2, 1.6)])
def test_a_conflict_shows_as_a_hidden_cause(seed, slope):
    left, hidden, right, a, b = noise(5, 3000, seed)
    table = {"l": left, "a": slope * left + hidden + a, "b": right + hidden + b, "r": right}
    graph = mixcit.discover(table)
    assert sorted(map(str, graph.edges)) == ["a <-> b", "l --> a", "r --> b"]
    assert graph.edge("a", "b").hidden_cause
    assert not graph.edge("a", "b").directed


@pytest.mark.parametrize("name", ["mixed", "linear, not normal", "probability tables"])
def test_few_errors_on_a_random_graph(name):
    table, truth = FAMILIES[name].draw(np.random.default_rng(0))
    graph = mixcit.discover(table)
    assert len(skeleton(graph) ^ set(map(frozenset, truth))) <= 0.1 * len(truth)
    assert len(arrows(graph) & truth) >= 0.7 * len(truth)
    assert len(arrows(graph) - truth) <= 0.1 * len(truth)


@pytest.mark.parametrize("mechanism", [mixed, survey])
def test_names_labels_orders_and_threads_change_nothing(mechanism):
    table, _ = Family(mechanism, columns=10, rows=400, missing=0.2).draw(np.random.default_rng(1))
    other = table.iloc[::-1, ::-1].sample(frac=1, random_state=0).add_prefix("new ")
    for name in other.select_dtypes("category"):
        other[name] = other[name].cat.rename_categories(lambda level: f"level {9 - level}")
    first = mixcit.discover(table, nan_policy="omit", workers=1)
    second = mixcit.discover(other, nan_policy="omit", workers=3)
    assert marks(first) == marks(second, {f"new {name}": name for name in table})
    assert [edge.pvalue for edge in first.edges] == [edge.pvalue for edge in second.edges]


def awkward_columns():
    rng, rows = np.random.default_rng(5), len(TABLE)
    few = rng.random(rows) < 0.02
    yield "mostly missing", np.where(few, TABLE.level + rng.normal(size=rows), np.nan)
    yield "mostly missing copy", np.where(few, TABLE.level, np.nan)
    yield "near copy", TABLE.level + 0.1 * rng.normal(size=rows)
    yield "sum", TABLE.dose + TABLE.age
    yield "cut", pd.cut(TABLE.level, [-99, 0, 2, 99]).astype(str)
    yield "row number", np.arange(rows)
    yield "many levels", rng.integers(400, size=rows).astype(str)
    yield "one rare value", np.arange(rows) == 7
    yield "outlier", np.where(np.arange(rows) == 3, 1e300, TABLE.age + rng.normal(size=rows))


@pytest.mark.parametrize("kind", dict(awkward_columns()))
def test_an_awkward_column_deletes_no_edge_between_others(kind):
    graph = mixcit.discover(TABLE.assign(extra=dict(awkward_columns())[kind]), nan_policy="omit")
    assert {pair for pair in skeleton(graph) if "extra" not in pair} == SKELETON


def test_a_common_cause_with_gaps_still_separates():
    cause, a, b, chance = noise(4)
    table = {"cause": np.where(chance > 0.3, np.nan, cause), "a": cause + a, "b": cause + b}
    graph = mixcit.discover(table, nan_policy="omit")
    assert skeleton(graph) == {frozenset(("cause", end)) for end in "ab"}
    assert graph.why("a", "b").n == np.count_nonzero(chance <= 0.3)
    with pytest.raises(ValueError, match=r"'cause'.* missing values; nan_policy"):
        mixcit.discover(table)


def test_a_determined_column_keeps_its_causes_and_effects():
    door, window, fault = noise(3, 4000) > np.array([[0.8], [0.8], [1.6]])
    table = {
        "door": door,
        "window": window,
        "alarm": door | window,
        "siren": (door | window) ^ fault,
    }
    graph = mixcit.discover(table)
    assert skeleton(graph) == {frozenset(("alarm", other)) for other in table if other != "alarm"}


def test_copies_share_their_edges():
    graph = mixcit.discover(TABLE.assign(code=TABLE.site.factorize()[0], months=12 * TABLE.age))
    assert arrows(graph) == EDGES | {("code", "level"), ("months", "outcome")}
    assert {str(edge) for edge in graph.edges if not edge.directed} == {
        "site --- code",
        "age --- months",
    }
    assert "'site', 'code' are copies, so they share their edges." in graph.notes
    assert "copies" in str(graph.why("months", "age"))


def test_useless_columns_are_left_out_with_a_note():
    table = TABLE.assign(id=TABLE.index.astype(str), unit="mg", blank=np.nan)
    graph = mixcit.discover(table, tiers=[["id"]])
    assert (graph.nodes, graph.edges) == (GRAPH.nodes, GRAPH.edges)
    assert graph.notes == (
        "Left out 'id', which is an identifier.",
        "Left out 'unit', which is constant.",
        "Left out 'blank', which is empty.",
    )
    assert str(graph.why("unit", "age")) == graph.notes[1]


def test_a_long_table_is_read_whole_only_for_faint_edges():
    a, b, c = noise(3, 100_000)
    graph = mixcit.discover({"a": a, "b": b, "c": a + 0.025 * b + c})
    assert (graph.edge("a", "c").n, graph.edge("b", "c").n) == (5000, 100_000)


def test_more_columns_than_rows():
    values = noise(120, 80)
    values[1::2] += 2 * values[::2]
    found, pairs = (
        skeleton(mixcit.discover(values.T)),
        {frozenset((at, at + 1)) for at in range(0, 120, 2)},
    )
    assert pairs <= found
    assert len(found - pairs) <= 6


def test_independent_columns_have_no_edge():
    graph = mixcit.discover(noise(8, 500).T)
    assert str(graph) == "Found 0 edges among 8 columns at level 0.01."
    assert len(graph.to_pandas()) == 0


def test_why_gives_the_test_and_the_basis():
    present, absent = GRAPH.why("level", "dose"), GRAPH.why("dose", "outcome")
    assert present.edge == GRAPH.edge("dose", "level")
    assert "Given site, the test on 1,500 rows" in str(present)
    assert "two causes of level" in str(present)
    assert (absent.edge, absent.given, absent.n) == (None, ("level", "age"), 1500)
    expected = mixcit.ci_test("dose", "outcome", ["level", "age"], data=TABLE).pvalue
    assert absent.pvalue == pytest.approx(expected, 1e-3)
    assert str(pickle.loads(pickle.dumps(GRAPH)).why("dose", "outcome")) == str(absent)
    with pytest.raises(ValueError, match="did you mean 'dose'"):
        GRAPH.why("doze", "age")


def test_depth_limits_the_conditions():
    graph = mixcit.discover(TABLE, depth=0)
    assert (skeleton(graph), {edge.given for edge in graph.edges}) == (SKELETON, {()})


def test_the_published_test_can_decide():
    table = trial(400)[["site", "level", "noise"]]
    (edge,) = mixcit.discover(table, method="published").edges
    assert {edge.source, edge.target} == {"site", "level"}
    assert edge.effect_size != mixcit.discover(table).edges[0].effect_size


def test_stability_tells_weak_edges_from_strong_on_any_executor():
    from dask.distributed import Client

    a, b, c = noise(3, 500)
    table, options = {"a": a, "b": b, "c": a + 0.3 * b + c}, {"resamples": 12}
    graph = mixcit.discover(table, **options)
    assert graph.edge("a", "c").stability == 1
    assert 0 < graph.edge("b", "c").stability < 1
    assert "of the subsamples" in str(graph.why("a", "c")).lower()
    with ThreadPoolExecutor(2) as pool:
        assert mixcit.discover(table, executor=pool, **options).edges == graph.edges
    with Client(processes=False, n_workers=2, dashboard_address=None) as client:
        assert mixcit.discover(table, executor=client, **options).edges == graph.edges


@pytest.mark.parametrize("seed", range(6))
def test_any_knowledge_is_obeyed_with_no_cycle(seed):
    rng = np.random.default_rng(seed)
    table, _ = Family(mixed, columns=9, rows=400).draw(rng)
    table["copy"] = table.v0
    order = rng.permutation(table.columns).tolist()
    tiers = [order[:2], order[3:5], order[7:]]
    require = [(order[2], order[5]), (order[0], order[8])]
    forbid = {tuple(rng.choice(order, 2, replace=False).tolist()) for _ in range(15)} - set(require)
    graph = mixcit.discover(table, tiers=tiers, forbid=forbid, require=require)
    tier = {name: at for at, names in enumerate(tiers) for name in names}
    dag = nx.DiGraph(arrows(graph))
    assert nx.is_directed_acyclic_graph(dag)
    assert set(require) <= arrows(graph)
    assert not any(tier.get(a, 0) > tier.get(b, 9) for a in dag for b in nx.descendants(dag, a))
    for edge in graph.edges:
        ends = edge.source, edge.target
        assert ends not in forbid
        assert edge.directed or (
            ends[::-1] not in forbid and len({tier[e] for e in ends if e in tier}) < 2
        )


def test_the_bar_shows_the_stage(capsys):
    mixcit.discover(TABLE, progress=True)
    assert "ordering" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("table", "options", "error", "cause"),
    [
        (TABLE[["dose"]].assign(unit="mg"), {}, ValueError, "two columns that vary.*'unit'"),
        (TABLE[:9], {}, ValueError, "at least 10"),
        (np.zeros((10, 2001)), {}, ValueError, "at most 2,000 columns"),
        (TABLE, {"alpha": 1.5}, ValueError, "alpha must be"),
        (TABLE, {"resamples": -1}, ValueError, "resamples must be between"),
        (TABLE, {"resamples": 2, "executor": 4}, TypeError, "executor must be"),
    ],
)
def test_bad_input_is_named(table, options, error, cause):
    with pytest.raises(error, match=cause):
        mixcit.discover(table, **options)


def pair_and_strangers(rows, own_part):
    """An edge from a to b, and four unrelated columns that `own_part` makes look related."""
    a, b, *others = noise(6, rows)
    strangers = {f"s{at}": own_part(at) + 0.3 * other for at, other in enumerate(others)}
    return pd.DataFrame({"a": a, "b": a + b, **strangers})


def test_clusters_remove_edges_that_groups_make_by_chance():
    school = np.arange(1500) % 30
    table = pair_and_strangers(1500, lambda at: noise(1, 30, at + 1)[0, school])
    assert len(mixcit.discover(table).edges) > 3
    graph = mixcit.discover(table.assign(school=school), cluster="school", resamples=2)
    assert (skeleton(graph), graph.edges[0].stability) == ({frozenset("ab")}, 1)
    assert "school" not in graph.nodes


def test_serial_rows_remove_edges_that_drift_makes_by_chance():
    table = pair_and_strangers(
        1500, lambda at: lfilter([0.3], [1, -0.97], noise(1, 1500, at + 1)[0])
    )
    assert len(mixcit.discover(table).edges) > 2
    graph = mixcit.discover(table, serial=True, resamples=2)
    assert (skeleton(graph), graph.edges[0].stability) == ({frozenset("ab")}, 1)


def test_weights_undo_a_selection():
    a, b, c = noise(3, 5000) > 0
    chance = np.where(a == b, 0.9, 0.3)
    kept = np.random.default_rng(1).random(5000) < chance
    table = pd.DataFrame({"a": a, "b": b, "c": c | a})[kept]
    assert mixcit.discover(table).edge("a", "b")
    assert skeleton(mixcit.discover(table, weights=1 / chance[kept])) == {frozenset("ac")}


def test_counts_stand_for_their_rows():
    table = pd.DataFrame(noise(4).cumsum(axis=0).T > 0, columns=list("abcd"))
    counted = mixcit.discover(table.value_counts().reset_index(name="times"), counts="times")
    assert marks(counted) == marks(mixcit.discover(table))


def test_each_test_is_pooled_over_imputed_tables():
    a, b, *draws = noise(5, 600)
    tables = [{"a": a, "b": 0.4 * a + np.where(a > 0.5, draw, b)} for draw in draws]
    (edge,) = mixcit.discover(tables).edges
    assert edge.pvalue == pytest.approx(mixcit.ci_test("a", "b", data=tables).pvalue, 1e-3)
