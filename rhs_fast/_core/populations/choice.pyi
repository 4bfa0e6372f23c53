from numpy.typing import ArrayLike

class Laws:
    def __init__(self, weights: ArrayLike, sizes: ArrayLike | None = None) -> None: ...
