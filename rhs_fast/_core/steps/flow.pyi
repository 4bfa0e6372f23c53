from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rhs_fast._core.steps.step import Step

def iterate(step: Step, p: ArrayLike, steps: int, workers: int | None) -> NDArray[np.float64]: ...
def fill_orbit(step: Step, orbit: NDArray[np.float64], workers: int | None) -> None: ...
def call_on_rows(
    function: Callable[..., ArrayLike], time: dict[str, int], batched: bool, p: ArrayLike
) -> NDArray[np.float64]: ...

class Map:
    @property
    def rhs_step(self) -> Step | None: ...
    def __call__(
        self,
        p: ArrayLike,
        out: NDArray[np.float64] | None = None,
        *,
        t: int | None = None,
        workers: int | None = None,
    ) -> NDArray[np.float64]: ...

@final
class Linearization:
    def __init__(self, step: Step, p: NDArray[np.float64]) -> None: ...
    @property
    def value(self) -> NDArray[np.float64]: ...
    def jvp(self, v: ArrayLike) -> NDArray[np.float64]: ...
    def vjp(self, u: ArrayLike) -> NDArray[np.float64]: ...
