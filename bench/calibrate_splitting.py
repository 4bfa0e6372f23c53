"""Compare splitting with exact chains on random problems.

    python bench/calibrate_splitting.py SEED [--problems 100] [--work 1e7] [--only 3 17]

A seed fixes the problems and the estimates. The script fails unless the intervals cover at least
90% of the answers, the median error is at most 5%, at most 10% of the problems are declined, and
none takes over 1e7 generations. Judge a change to the method on a seed that it was not tuned on.
"""

import argparse
import math
import statistics
import sys
import time

import numpy as np

import rhs_fast as rhs
from rhs_fast.waiting import splitting

SHORTEST, LONGEST = 10, 1e60  # a problem whose exact mean is outside these is drawn again


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def selection(rng):
    return rhs.Tournament(int(rng.integers(2, 4))) if rng.random() < 0.3 else rhs.Proportional()


def genetic(rng):
    """A GA on a random landscape of 2 to 4 bits. Each family gives G, r and the target's type."""
    bits = int(rng.choice([2, 2, 3, 3, 4]))
    r = int(rng.integers(*{2: (4, 25), 3: (3, 7), 4: (2, 4)}[bits]))
    fitness = np.exp(rng.normal(0, rng.choice([0.1, 0.5, 1]), 2**bits))
    crossover = [0, rhs.OnePoint(rng.uniform(0.3, 1)), rhs.Uniform(rng.uniform(0.3, 1))]
    G = rhs.SGA(
        fitness,
        mutation=log_uniform(rng, 1e-8, 3e-2),
        crossover=crossover[rng.integers(3)],
        selection=selection(rng),
    )
    return G, r, int(fitness.argmax())


def underdominance(rng):
    """Diploid selection against heterozygotes, whose barriers grow with r."""
    n = int(rng.integers(2, 4))
    r = round(log_uniform(rng, 30, 2000) if n == 2 else log_uniform(rng, 15, 70))
    depth = min(0.6, log_uniform(rng, 5, 150) / r)
    payoffs = 1 - depth * rng.uniform(0.5, 1, (n, n)) * (1 - np.eye(n))
    G = rhs.WrightFisher((payoffs + payoffs.T) / 2, log_uniform(rng, 1e-7, depth / 30))
    return G, r, n - 1


def unitation(rng):
    """Ordered classes: a trap, a jump or a rugged function of the number of ones."""
    length = int(rng.integers(5, 25))
    r = int(rng.integers(2, 7 if length < 8 else 5 if length < 13 else 4))
    rugged = rhs.unitation(np.append(rng.uniform(0.2, 1, length), 1.2))
    landscape = [rhs.trap(length), rhs.jump(length, int(rng.integers(2, 5))), rugged]
    G = rhs.SGA(
        landscape[rng.integers(3)],
        mutation=log_uniform(rng, 1e-4, 1 / length),
        crossover=0,
        selection=selection(rng),
    )
    return rhs.quotient(G, "unitation"), r, length


def replacement(rng, G, r):
    rules = [rhs.Moran()]
    if G.fitness is not None:
        rules += [rhs.Generational(elite=1), rhs.Plus(1), rhs.Plus(), rhs.Comma(r + 2)]
    return rules[rng.integers(len(rules))]


def problem(rng):
    """(algorithm, r, target, start), and the exact mean."""
    while True:
        G, r, best = [genetic, genetic, underdominance, unitation][rng.integers(4)](rng)
        other_rule = rng.random() < 0.3 and r <= 100
        algorithm = rhs.Algorithm(G, replacement(rng, G, r) if other_rule else rhs.Generational())
        target = rhs.contains(best, int(rng.choice([1, (r + 1) // 2, math.ceil(0.9 * r)])))
        start = "random" if rng.random() < 0.35 else int(best + rng.integers(1, G.n)) % G.n
        exact = rhs.Chain(algorithm, r).hitting_time(target, start=start).mean
        if SHORTEST <= exact <= LONGEST:
            return (algorithm, r, target, start), exact


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seed", type=int)
    parser.add_argument("--problems", type=int, default=100)
    parser.add_argument("--only", type=int, nargs="+", help="run just these of the problems")
    parser.add_argument("--work", type=float, default=1e7, help="generations for each problem")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    chosen = options.only or range(options.problems)
    errors, covered, most = [], 0, 0
    for k in chosen:
        rng = np.random.default_rng([options.seed, k])
        question, exact = problem(rng)
        algorithm, r, target, start = question
        began = time.process_time()
        try:
            found = splitting.estimate(
                *question, work=options.work, rng=rng, workers=options.workers, progress=False
            )
        except rhs.ConvergenceError as reason:
            verdict = f"DECLINED: {reason}"
        else:
            low, high = found.interval
            errors.append(abs(found.mean / exact - 1))
            covered += low <= exact <= high
            most = max(most, found.generations)
            verdict = f"{found.mean / exact - 1:+.1%} ± {high / found.mean - 1:.1%}"
            verdict += "" if low <= exact <= high else " MISSED"
        print(
            f"{k:3} n={algorithm.heuristic.n} r={r} {algorithm.replacement} {target} from {start}: "
            f"{exact:.2e}, {time.process_time() - began:.1f} s, {verdict}",
            flush=True,
        )
    answered, declined = len(errors), len(chosen) - len(errors)
    median = statistics.median(errors or [math.inf])
    print(
        f"covered {covered} of {answered}; median error {median:.1%}, worst "
        f"{max(errors, default=math.inf):.1%}; declined {declined}; at most {most:,} generations"
    )
    met = covered >= 0.9 * answered and median <= 0.05 and declined <= 0.1 * len(chosen)
    return 0 if met and most <= 1e7 else 1


if __name__ == "__main__":
    sys.exit(main())
