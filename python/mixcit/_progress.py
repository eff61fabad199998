"""The progress bar of long runs."""

from __future__ import annotations

from typing import Any


def progress_bar(progress: bool | None, total: int | None, unit: str) -> Any:
    """A tqdm bar. By default it appears on a terminal, once the run has taken a second."""
    from tqdm import tqdm

    if progress is None:
        return tqdm(total=total, unit=unit, disable=None, delay=1, leave=False)
    return tqdm(total=total, unit=unit, disable=not progress)
