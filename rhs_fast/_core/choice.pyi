from numpy.typing import ArrayLike

class Law:
    def __init__(self, weights: ArrayLike) -> None: ...
