"""Samples of many loci in time, and their likelihoods by the forward algorithm, in doubles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhs_fast._util.checks import finite_array
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline

_BATCH = 1 << 22  # entries of the laws that go forward together
_LARGEST_STORED = 1 << 24  # entries of the matrix from one sample to the next
_LEAST_LOG = -550  # of a likelihood, over its greatest possible, that underflow cannot have changed


@dataclass(frozen=True)
class Series:
    """`counts` and `sizes` have a row for each distinct locus, sorted so that those with the same
    first samples are neighbours. `rows` has the row of each locus, in the shape that was given."""

    times: list[int]
    counts: Ints
    sizes: Ints
    rows: Ints

    @staticmethod
    def of(times: Any, counts: Any, sizes: Any) -> Series:
        """From the user's arguments."""
        times, counts, sizes = (
            _whole_array(values, name)
            for values, name in ((times, "times"), (counts, "counts"), (sizes, "sizes"))
        )
        if times.ndim != 1 or (np.diff(times) < 0).any():
            raise ValueError("times must be a list of generations, earliest first")
        if counts.shape[-1:] != times.shape:
            raise ValueError(
                f"the last axis of counts must have an entry for each of the {len(times)} times, "
                f"but its shape is {counts.shape}"
            )
        try:
            sizes = np.broadcast_to(sizes, counts.shape)
        except ValueError:
            raise ValueError(
                f"sizes, of shape {sizes.shape}, must broadcast to counts, of shape {counts.shape}"
            ) from None
        if (counts > sizes).any():
            where = np.argwhere(counts > sizes)[0]
            raise ValueError(f"counts{where.tolist()} is greater than the size of its sample")
        both = np.stack([counts, sizes], axis=-1).reshape(-1, 2 * len(times))
        both, rows = np.unique(both, axis=0, return_inverse=True)
        return Series(times.tolist(), both[:, ::2], both[:, 1::2], rows.reshape(counts.shape[:-1]))


@dataclass(frozen=True)
class Stage:
    """A sampled generation. Each of its states has `members` of the element among `total`.

    `advance` takes laws, as rows, from the states of the stage before to these.
    """

    advance: Callable[[Floats], Floats]
    members: Ints
    total: int


def log_binomial(count: Any, size: Any, members: Ints, total: int) -> Floats:
    """The log chance of that count in a sample with replacement, broadcast over the arguments."""
    from scipy.special import betaln, xlogy

    choices = -np.log1p(size) - betaln(size - count + 1, count + 1)
    return choices + xlogy(count, members / total) + xlogy(size - count, (total - members) / total)


def forward(series: Series, first: Floats, stages: Sequence[Stage]) -> Floats:
    """The log likelihood of each row, or NaN where underflow may have changed it.

    Loci share their work for as long as their samples are the same.
    """
    advances = [stage.advance for stage in stages]
    for j in range(1, len(stages)):
        size = len(stages[j - 1].members)
        if size < len(series.counts) and size * len(stages[j].members) <= _LARGEST_STORED:
            histories = np.hstack([series.counts[:, :j], series.sizes[:, :j]])
            if len(np.unique(histories, axis=0)) > size:
                advances[j] = advances[j](np.eye(size)).__rmatmul__
    step = max(1, _BATCH // max(len(stage.members) for stage in stages))
    results = []
    for top in range(0, len(series.counts), step):
        counts, sizes = series.counts[top : top + step], series.sizes[top : top + step]
        x, owners = first[None], np.zeros(len(counts), np.int64)
        logs, scales = np.zeros(len(counts)), np.zeros(len(counts))
        for advance, stage, count, size in zip(advances, stages, counts.T, sizes.T, strict=True):
            deadline.check()
            seen, kinds = np.unique(np.column_stack([count, size]), axis=0, return_inverse=True)
            weights = log_binomial(seen[:, :1], seen[:, 1:], stage.members, stage.total)
            greatest = np.maximum(weights.max(axis=1), -1e300)
            pairs, owners = np.unique(owners * len(seen) + kinds.ravel(), return_inverse=True)
            x = advance(x)[pairs // len(seen)]
            x *= np.exp(weights - greatest[:, None])[pairs % len(seen)]
            sums = np.maximum(x.sum(axis=1), 1e-300)
            x /= sums[:, None]
            logs, scales = logs + np.log(sums)[owners], scales + greatest[kinds.ravel()]
        results.append(np.where(logs > _LEAST_LOG, logs + scales, np.nan))
    return np.concatenate(results)


def _whole_array(values: Any, name: str) -> Ints:
    array = finite_array(values, name, least=0, most=2**53)
    if (array % 1).any():
        raise ValueError(f"{name} must be whole numbers, not {array[array % 1 > 0].flat[0]:g}")
    return array.astype(np.int64)
