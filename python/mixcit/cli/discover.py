"""`discover`: causal-learn's PC search with our test."""

import sys
from argparse import Namespace
from itertools import combinations
from typing import Any

import numpy as np

from mixcit import CITester
from mixcit._columns import count
from mixcit._result import format_pvalue
from mixcit.cli.dataset import Dataset
from mixcit.cli.picture import Picture
from mixcit.cli.report import Report

ARROWHEAD = 1  # in causal-learn's matrix, [i, j] is the mark at i's end of the edge between i and j


def discover(arguments: Namespace, dataset: Dataset, picture: Picture | None) -> Report:
    names = dataset.choose("--columns", arguments.columns, arguments.exclude)
    if len(names) < 2:
        raise ValueError("a graph needs at least two columns that vary")
    options = dataset.options()
    data = options.pop("data")
    tester = CITester(
        {name: data[name] for name in names},
        method=arguments.method,
        rng=arguments.seed,
        workers=arguments.workers,
        **options,
    )
    graph = _search(tester, arguments.alpha, arguments.depth)
    edges = _edges(graph, names)
    if incomplete := dataset.incomplete_rows():
        dataset.notes.append(
            f"{incomplete:,} of {dataset.rows:,} rows are incomplete; each test dropped those "
            "with a gap in its own columns."
        )
    if graph.max_degree() - 1 > arguments.depth:
        dataset.notes.append(
            f"The search stopped at --depth {arguments.depth}; a deeper one may remove more edges."
        )
    if picture:
        side = 4 + 1.1 * len(names) ** 0.5
        picture.resize(1.3 * side, side)
        links = [(edge["from"], edge["to"], edge["mark"]) for edge in edges]
        picture.plots.graph(names, links, ax=picture.axes)
    figures = {"alpha": arguments.alpha, "depth": arguments.depth, "nodes": names, "edges": edges}
    return Report(_lines(names, edges, arguments.alpha), figures)


def _search(tester: CITester, alpha: float, depth: int) -> Any:
    try:
        from causallearn.search.ConstraintBased.PC import pc

        from mixcit.integrations import causallearn
    except ImportError as error:
        raise ImportError(
            f"discover needs causal-learn; install mixcit[discover] ({error})"
        ) from None
    causallearn.register()
    # The tester holds the data, so the search needs only its shape.
    shape = np.broadcast_to(0.0, (tester.n, len(tester.columns)))
    options = {"max_k": depth, "tester": tester, "skip_determined": True}
    return pc(shape, alpha, causallearn.NAME, show_progress=sys.stderr.isatty(), **options)


def _edges(graph: Any, names: list[str]) -> list[dict[str, Any]]:
    """The surest first."""
    marks, edges = graph.G.graph, []
    for i, j in combinations(range(len(names)), 2):
        if marks[i, j]:
            heads = [marks[i, j] == ARROWHEAD, marks[j, i] == ARROWHEAD]
            tail, head = (j, i) if heads == [True, False] else (i, j)
            mark = ["---", "-->", "<->"][sum(heads)]
            pvalue = graph.test.largest_pvalues[i, j]
            edges.append({"from": names[tail], "to": names[head], "mark": mark, "pvalue": pvalue})
    return sorted(edges, key=lambda edge: edge["pvalue"])


def _lines(names: list[str], edges: list[dict[str, Any]], alpha: float) -> list[str]:
    lines = [f"PC found {count(len(edges), 'edge')} among {len(names)} columns at level {alpha:g}."]
    if not edges:
        return lines
    links = [f"{edge['from']} {edge['mark']} {edge['to']}" for edge in edges]
    width = max(map(len, links))
    lines += ["", f"  {'edge':{width}}  largest p-value"]
    for link, edge in zip(links, edges, strict=True):
        lines.append(f"  {link:{width}}  {format_pvalue(edge['pvalue'])}")
    lines += ["", "--- has no known direction. Arrows assume that no common cause is unmeasured."]
    linked = {edge[end] for edge in edges for end in ("from", "to")}
    if alone := [name for name in names if name not in linked]:
        lines.append(f"No edge: {', '.join(alone)}")
    return lines
