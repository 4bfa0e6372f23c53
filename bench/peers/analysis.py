"""Fixed points and cheapest paths by SciPy's solvers, around a G in NumPy."""

import time
import warnings

import numpy as np
from scipy import optimize

METHODS = ("krylov", "anderson", "df-sane", "broyden1", "broyden2", "hybr")


def solved(G, start, method, warm_up):
    """SciPy's root of G(x) / x - 1, scaled by x after some plain generations."""
    for _ in range(warm_up):
        start = G(start)
    if method is None:
        return start

    def residual(y):
        return G(np.abs(y) * start) / start - y

    options = {"fatol": 1e-14, "maxiter": 300}
    if method == "df-sane":
        options = {"fatol": 1e-14 * len(start) ** 0.5, "ftol": 0, "maxfev": 3000}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {} if method == "hybr" else options
        return (
            optimize.root(residual, np.ones(len(start)), method=method, options=options).x * start
        )


def best_solver(G, start, answer, tolerance):
    """The name and a call of the quickest way to the answer, chosen with hindsight.

    From a cold start SciPy's solvers mostly diverge or find another root, so each is also tried
    after more and more plain generations, and so is plain iteration alone.
    """
    methods = [None, *(method for method in METHODS if method != "hybr" or len(start) <= 256)]
    best, least, x, walked, walking = None, np.inf, start, 0, 0.0
    while walking < least:
        for method in methods:
            began = time.perf_counter()

            deadline = began + min(least - walking, 0.3)

            def hurried(p, deadline=deadline):
                if time.perf_counter() > deadline:
                    raise TimeoutError
                return G(p)

            try:
                error = np.abs(solved(hurried, x, method, 0) / answer - 1).max()
            except (TimeoutError, ValueError, ArithmeticError):
                continue
            if error < tolerance and (seconds := walking + time.perf_counter() - began) < least:
                best, least = (method, walked), seconds
        began, steps = time.perf_counter(), max(64, 2 * walked)
        x, walked = solved(G, x, None, steps), walked + steps
        walking += time.perf_counter() - began
    name = f"{best[0] or 'plain iteration'}, after {best[1]:,} generations"
    return name, lambda: solved(G, start, *best)


def lbfgs_path(fitness, M, path, target):
    """L-BFGS in softmax coordinates from the straight line, until the cost is down to `target`.

    G is §3.3's quadratic forms as one matrix product, with its analytic gradient.
    """
    n, index = len(fitness), np.arange(len(fitness))
    T = np.array([M[np.ix_(index ^ k, index ^ k)] for k in index]).reshape(n * n, n).T.copy()

    def cost(u):
        inner = np.exp(u.reshape(-1, n))
        inner /= inner.sum(axis=1, keepdims=True)
        x = np.vstack([path[0], inner, path[-1]])
        mean = (x[:-1] @ fitness)[:, None]
        y = x[:-1] * fitness / mean
        half = (y @ T).reshape(-1, n, n)
        ratio = x[1:] / (half @ y[:, :, None])[..., 0]
        logs = np.log(ratio)
        pulled = 2 * fitness / mean * ((ratio[:, None] @ half)[:, 0] - 1)
        slope = logs[:-1] - pulled[1:]
        slope -= np.sum(inner * slope, axis=1, keepdims=True)
        return np.vdot(x[1:], logs), (inner * slope).ravel()

    def enough(intermediate_result):
        if intermediate_result.fun <= target:
            raise StopIteration

    line = np.linspace(path[0], path[-1], len(path))[1:-1]
    options = {"ftol": 1e-12, "gtol": 1e-9, "maxiter": 15_000}
    return optimize.minimize(
        cost, np.log(line).ravel(), jac=True, method="L-BFGS-B", callback=enough, options=options
    ).fun
