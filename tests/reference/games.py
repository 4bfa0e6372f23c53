"""Games, member by member, in decimals whose exponents do not underflow."""

from decimal import Decimal

import numpy as np


def imitation_row(payoff, beta, mutation, counts):
    """{the next counts: their chance}, over every choice of a member and of its partner."""
    n, members = len(counts), [i for i, count in enumerate(counts) for _ in range(count)]
    r, mutation, row = len(members), Decimal(mutation), {}
    earned = [
        sum(Decimal(float(payoff[i][j])) for b, j in enumerate(members) if a != b) / (r - 1)
        for a, i in enumerate(members)
    ]

    def add(old, new, chance):
        after = tuple(count - (k == old) + (k == new) for k, count in enumerate(counts))
        if chance:
            row[after] = row.get(after, 0) + chance / r

    for a, i in enumerate(members):
        for j in set(range(n)) - {i}:
            add(i, j, mutation / (n - 1))
        for b in set(range(r)) - {a}:
            gain = Decimal(beta) * (earned[b] - earned[a])
            add(i, members[b], (1 - mutation) / (r - 1) / (1 + (-gain).exp()))
            add(i, i, (1 - mutation) / (r - 1) / (1 + gain.exp()))
    return row


def imitation_matrix(payoff, beta, mutation, states):
    states = [tuple(map(int, counts)) for counts in states]
    rows = [imitation_row(payoff, beta, mutation, counts) for counts in states]
    return np.array([[row.get(after, Decimal(0)) for after in states] for row in rows])


def log_stationary(Q):
    """By Grassmann, Taksar and Heyman's elimination."""
    Q, size = Q.copy(), len(Q)
    for k in range(size - 1, 0, -1):
        Q[:k, k] /= Q[k, :k].sum()
        rows, columns = np.flatnonzero(Q[:k, k]), np.flatnonzero(Q[k, :k])
        Q[np.ix_(rows, columns)] += np.outer(Q[rows, k], Q[k, columns])
    law = np.full(size, Decimal(1))
    for k in range(1, size):
        law[k] = law[:k] @ Q[:k, k]
    return np.array([float(x.ln()) for x in law / law.sum()])


def log_fixation(payoff, beta, r):
    """Of one member of type 0 among type 1: Traulsen, Nowak and Pacheco's sum of products."""
    (a, b), (c, d), k = *payoff, np.arange(1, r)
    gains = (a * (k - 1) + b * (r - k) - c * k - d * (r - k - 1)) / (r - 1)
    return -np.logaddexp.reduce(np.append(0, -beta * gains.cumsum()))


def game(payoff, intensity, mutation, p):
    weights = p * np.exp(intensity * (np.asarray(payoff) @ p))
    return weights / weights.sum() @ mutation


def imitation_flow(payoff, beta, mutation, p):
    n, earned, law = len(p), np.asarray(payoff) @ p, np.zeros(len(p))
    for i, j in np.ndindex(n, n):
        copies = 1 / (1 + np.exp(-beta * (earned[j] - earned[i])))
        law[j] += p[i] * ((1 - mutation) * p[j] * copies + (i != j) * mutation / (n - 1))
        law[i] += p[i] * (1 - mutation) * p[j] * (1 - copies)
    return law
