from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__version__: str

class IdentifierError(ValueError): ...

@final
class Column:
    @property
    def kind(self) -> Literal["continuous", "ordinal", "categorical"]: ...
    @property
    def levels(self) -> int: ...
    @property
    def is_identifier(self) -> bool: ...

def factorize_objects(cells: NDArray[np.object_]) -> tuple[NDArray[np.uint64], list[object]]: ...
def factorize_records(cells: NDArray[np.uint8], width: int) -> NDArray[np.uint64]: ...
def all_finite(values: NDArray[np.float64]) -> bool: ...
def are_keys(values: NDArray[np.float64]) -> bool: ...
def distinct_records(columns: Sequence[Column]) -> list[int] | None: ...
def columns(
    sources: Sequence[tuple[NDArray[np.float64] | NDArray[np.uint64], bool]], workers: int
) -> list[Column]: ...

# The p-value, statistic, effect size, rows, strongest part's position, each part's p-value,
# whether the question was testable, and the notes.
AdaptiveOutcome: TypeAlias = tuple[
    float, float, float, int, int | None, list[float], bool, list[str]
]
_Columns: TypeAlias = Sequence[Column]

@final
class AdaptiveCache:
    def __new__(cls, max_bytes: int) -> AdaptiveCache: ...
    @property
    def bytes(self) -> int: ...

@final
class Sampling:
    def __new__(
        cls, rows: int, weights: Column | None, clusters: Column | None, serial: bool
    ) -> Sampling: ...

def adaptive_test(
    x: _Columns,
    y: _Columns,
    z: _Columns,
    sampling: Sampling | None,
    workers: int,
    cache: AdaptiveCache | None,
) -> AdaptiveOutcome: ...
def adaptive_test_many(
    questions: Sequence[tuple[_Columns, _Columns, _Columns, Sampling | None]],
    workers: int,
    cache: AdaptiveCache,
) -> list[AdaptiveOutcome | IdentifierError]: ...
def adaptive_residuals(
    column: Column, z: _Columns, sampling: Sampling | None, workers: int
) -> NDArray[np.float64]: ...
def pool(pvalues: Sequence[float], df: int) -> tuple[float, float]: ...

# A value, its standard error and its degrees of freedom.
EffectEstimate: TypeAlias = tuple[float, float, float]
# The column of z, its p-value, and each subgroup's least and greatest value with its contrasts.
EffectVariation: TypeAlias = tuple[int, float, list[tuple[list[float], list[EffectEstimate]]]]
# The contrasts, the curve, the partial correlation on Fisher's scale, and the variation.
EffectFigures: TypeAlias = tuple[
    list[EffectEstimate],
    list[tuple[float, EffectEstimate]],
    EffectEstimate | None,
    EffectVariation | None,
]

def estimate_effect(
    x: Column,
    reference: int | None,
    y: Column,
    z: _Columns,
    sampling: Sampling | None,
    workers: int,
) -> tuple[EffectFigures | None, int, list[str]]: ...
def infer(estimate: EffectEstimate, confidence: float) -> tuple[float, float, float]: ...
def raw_residuals(
    targets: Sequence[NDArray[np.float64]], z: _Columns, sampling: Sampling | None, workers: int
) -> list[NDArray[np.float64]]: ...
def learner_fit(
    target: Sequence[float],
    z: _Columns,
    others: Sequence[Sequence[float]],
    sampling: Sampling | None,
) -> dict[str, Any]: ...
def published_test(
    x: _Columns, y: _Columns, z: _Columns, options: object, seed: int, workers: int
) -> tuple[int, dict[str, Any] | None, list[str]]: ...

# The conditions, and the p-value, effect size and rows unless the pair cannot be tested.
Finding: TypeAlias = tuple[list[int], tuple[float, float, int] | None]
_Pair: TypeAlias = tuple[int, int]
# The groups of copies in a causal order; each edge's ends, direction, other cause at a collider
# and test; and the edges that a test removed.
FoundGraph: TypeAlias = tuple[
    list[list[int]], list[tuple[_Pair, str, int | None, Finding]], list[tuple[_Pair, Finding]]
]

@final
class GraphSearch:
    def __new__(
        cls,
        columns: Sequence[tuple[Sequence[Column], NDArray[np.bool_] | None]],
        drawing: tuple[Column | None, Column | None, bool] | None,
        published: object,
        alpha: float,
        depth: int,
        seed: int,
    ) -> GraphSearch: ...
    def discover(
        self,
        knowledge: tuple[Sequence[int | None], Sequence[_Pair], Sequence[_Pair]],
        subsample: int | None,
        workers: int,
        report: Callable[[str, int, int], None] | None,
    ) -> FoundGraph: ...
    def weigh(self, pair: _Pair, given: Sequence[int], workers: int) -> Finding: ...

# scale, k, the seed and the number of threads.
_Settings: TypeAlias = tuple[bool, int, int, int]

def ac_coefficient(x: _Columns, y: _Columns, z: _Columns, settings: _Settings) -> float: ...
def ac_test(
    x: _Columns, y: _Columns, settings: _Settings, method: str, resamples: int
) -> tuple[float, float, int, str | None, float, float, list[str]]: ...
def ac_matrix(columns: _Columns, settings: _Settings) -> NDArray[np.float64]: ...
def ac_draws(
    x: _Columns, variables: int, settings: _Settings
) -> tuple[list[list[int]], list[list[int]]]: ...

@final
class Selector:
    def __new__(cls, features: _Columns, y: _Columns, settings: _Settings) -> Selector: ...
    @property
    def rows(self) -> int: ...
    def beats_noise(
        self, chosen: Sequence[int], candidate: int, coefficients: Sequence[float], level: float
    ) -> bool: ...
    def coefficients(
        self, chosen: Sequence[int], candidates: Sequence[int]
    ) -> list[float | None]: ...
