"""Forward selection by the Azadkia-Chatterjee coefficient, as a scikit-learn selector."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import mixcit

__all__ = ["FOCISelector"]


class FOCISelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features that `mixcit.select_features` selects.

    A frame keeps its column types, so strings and categories need no encoding. y may be numeric,
    categorical, or have several columns.

    Parameters
    ----------
    max_features, categorical, scale, k, nan_policy
        As in `mixcit.select_features`.
    random_state
        A seed, a generator or a RandomState for breaking ties; None draws a fresh seed.
    n_jobs
        The number of threads. None means all cores, or joblib's share of them in its workers.

    Attributes
    ----------
    order_
        The positions of the selected features in the order of selection. `transform` keeps the
        order of X instead.
    gains_
        How much each of them raised the coefficient.
    coefficients_
        The coefficient after each step.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 6))
    >>> FOCISelector().fit(X, 2 * X[:, 4] + X[:, 1] ** 2).order_.tolist()
    [4, 1]
    """

    def __init__(
        self,
        max_features: int | None = None,
        *,
        categorical: Any = None,
        scale: bool = True,
        k: int = 1,
        nan_policy: Literal["raise", "omit"] = "raise",
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_features = max_features
        self.categorical = categorical
        self.scale = scale
        self.k = k
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> FOCISelector:
        """Select features of X for the target y."""
        # Checking a frame as an array would lose the types of its columns.
        is_frame = hasattr(X, "columns")
        features = validate_data(
            self,
            _keeping_numbers(X),
            y="no_validation" if y is not None else None,
            skip_check_array=is_frame,
            dtype=None,
            ensure_all_finite="allow-nan" if self.nan_policy == "omit" else True,
            ensure_min_samples=2,
        )
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31 - 1))
        selection = mixcit.select_features(
            features,
            y,
            max_features=self.max_features,
            categorical=self.categorical,
            scale=self.scale,
            k=self.k,
            nan_policy=self.nan_policy,
            progress=False,
            rng=seed,
            workers=self.n_jobs,
        )
        self.order_ = np.array(selection.indices, dtype=np.intp)
        self.gains_ = np.array(selection.gains)
        self.coefficients_ = np.array(selection.coefficients)
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "order_")
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        tags.input_tags.string = True
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _keeping_numbers(X: Any) -> Any:
    """numpy would turn a list's numbers into text if it also holds strings."""
    return np.array(X, dtype=object) if isinstance(X, list) else X
