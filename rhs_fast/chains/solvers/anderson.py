"""Finding u = F(u) for the logarithms u of a positive vector, and showing that it has been found.

A small step F(u) - u proves little: weight that sits in the wrong one of two wells moves by 1e-20 a
generation. So the answer is disturbed at random, and accepted only if the iteration comes back.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rhs_fast._util.types import Floats

_STEP = 2e-10  # the step at which the answer is first put to the test
_FINEST = 2e-13  # below this, a step is rounding error
_PERTURBATION = 1e-4  # the size of the disturbance
_RETURN = 1e-8  # how near the iteration must come back
_LINEAR = 1.0  # steps below this are nearly linear in the error, and can be extrapolated
_STALL_STEPS = 60  # steps in which a tenfold gain must come


class Anderson:
    """Anderson mixing: the combination of the last few images whose step would be least."""

    def __init__(self, size: int, depth: int) -> None:
        self._steps, self._images = np.empty((2, depth, size))
        self._gram = np.zeros((depth, depth))
        self.forget()

    def forget(self) -> None:
        """Start afresh."""
        self._count = 0
        self.jump()

    def jump(self) -> None:
        """The next point does not follow from the last."""
        self._last: tuple[Floats, Floats] | None = None

    def next(self, step: Floats, image: Floats) -> Floats:
        """Where to evaluate F next."""
        depth = len(self._gram)
        if self._last is not None and (length := np.linalg.norm(change := step - self._last[0])):
            slot, self._count = self._count % depth, self._count + 1
            self._steps[slot], self._images[slot] = (
                change / length,
                (image - self._last[1]) / length,
            )
            row = self._steps[: self._count] @ self._steps[slot]
            self._gram[slot, : len(row)] = self._gram[: len(row), slot] = row
        self._last, used = (step, image), min(self._count, depth)
        if not used:
            return image
        weights = np.linalg.lstsq(self._gram[:used, :used], self._steps[:used] @ step, 1e-13)[0]
        correction = weights @ self._images[:used]
        return image - correction / max(1, np.abs(correction).max() / 3)


@dataclass
class Outcome:
    """`point` is the best found. If it is not `settled`, `slow` is what would not die out."""

    point: Floats
    settled: bool
    slow: Floats
    error: float = np.inf
    #: The error over the step, which holds for other right-hand sides too.
    condition: float = np.inf


class Iteration:
    """`noise` draws a disturbance with entries of about 1."""

    def __init__(
        self, F: Callable[[Floats], Floats], u: Floats, noise: Callable[[], Floats], depth: int
    ) -> None:
        self._F, self._next, self._noise = F, u, noise
        self._mixer = Anderson(len(u), depth)
        self._image, self._step, self._size = u, u, np.inf

    def run(self, condition: float = np.inf, goal: float = _STEP) -> Outcome:
        """With a known `condition`, the test has been passed before and is not repeated."""
        if condition < np.inf:
            goal = max(min(goal, _RETURN / 10 / condition), _FINEST)
        while self._advance(lambda: self._size <= goal):  # noqa: B023
            point, size = self._image, max(self._size, 1e-15)
            if condition < np.inf:
                return Outcome(point, True, self._step, condition * size, condition)
            self._next = point + _PERTURBATION * self._noise()
            self._mixer.jump()

            def distance(point: Floats = point) -> float:
                return float(np.abs(self._image - point).max())

            if not self._advance(lambda: distance() <= _RETURN or self._size <= goal / 10):  # noqa: B023
                return Outcome(point, False, self._image - point)
            if distance() <= _RETURN:
                condition = max(3 * distance() / max(self._size, size), 3.0)
                return Outcome(
                    point, True, self._step, min(condition * size, 2 * _RETURN), condition
                )
            if goal <= _FINEST or distance() > _PERTURBATION / 100:
                return Outcome(point, False, self._image - point)
            goal = max(goal / 30, _FINEST)
        return Outcome(self._image, False, self._step)

    def _advance(self, done: Callable[[], bool]) -> bool:
        """Iterate until done. False if progress stalls first."""
        mark, waited = np.inf, 0
        while waited < _STALL_STEPS:
            self._image = self._F(self._next)
            self._step = self._image - self._next
            self._size = float(np.abs(self._step).max())
            waited += 1
            if self._size < mark / (10 if self._size < _LINEAR else 2):
                mark, waited = self._size, 0
            if self._size > _LINEAR:
                self._mixer.forget()
            self._next = self._mixer.next(self._step, self._image)
            if done():
                return True
        return False
