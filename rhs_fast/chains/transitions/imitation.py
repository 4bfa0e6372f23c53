"""Q for the pairwise comparison process. A member of type i becomes one of type j with the chance

    x_i / r × (μ / (n - 1) + (1 - μ) x_j / (r - 1) / (1 + exp(-β (u_j - u_i)))),

where x holds the counts and u the mean payoffs against the other members. Of the two ways in which
two unlike members can meet, one on average ends in a copy. So nothing changes with the chance
(1 - μ)(1 + s) / 2, where s is the chance that two members are alike, and that needs no subtraction.
"""

from __future__ import annotations

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.algorithms.transitions import CopyAnother
from rhs_fast.chains.transitions.survivors import OUTCOME, Part, RuleRows


class ImitationRows(RuleRows):
    """Every move is listed with its own logarithm if it underflows, so no entry is uncertain."""

    form: CopyAnother

    @property
    def outcomes(self) -> float:
        present = min(self.n, self.lattice.r)
        return 1.0 + present * ((self.n if self.form.mutation else present) - 1)

    @property
    def row_seconds(self) -> float:
        return OUTCOME * (self.outcomes * (2 + self.n / 10) + self.n**2 / 30)

    def rows(self, counts: Ints) -> Part:
        r, mutation = self.lattice.r, self.form.mutation
        sources, old, new = self._moves(counts)
        chances, logs = self._chances(counts, sources, old, new)
        after, each = counts[sources], np.arange(len(sources))
        after[each, old] -= 1
        after[each, new] += 1
        ends = self.lattice.rank(after, workers=1)
        if mutation < 1:
            alike = (counts * (counts - 1.0)).sum(axis=1) / (r * (r - 1.0))
            stays = (1 - mutation) * (1 + alike) / 2
            sources = np.append(sources, np.arange(len(counts)))
            ends = np.append(ends, self.lattice.rank(counts, workers=1))
            chances, logs = np.append(chances, stays), np.append(logs, np.log(stays))
        order = np.argsort(sources * self.lattice.size + ends, kind="stable")
        offsets = np.append(0, np.bincount(sources, minlength=len(counts)).cumsum())
        return chances[order], ends[order], offsets, logs[order]

    def _moves(self, counts: Ints) -> tuple[Ints, Ints, Ints]:
        """The row, the type that loses a member and the type that gains one."""
        sources, old = counts.nonzero()
        possible = (counts[sources] > 0) | (self.form.mutation > 0)
        possible[np.arange(len(old)), old] = False
        which, new = possible.nonzero()
        return sources[which], old[which], new

    def _chances(self, counts: Ints, sources: Ints, old: Ints, new: Ints) -> tuple[Floats, Floats]:
        """Of those moves, and their logarithms wherever they are under 1e-300."""
        form, r, x = self.form, self.lattice.r, counts.astype(np.float64)
        own = form.payoff.diagonal()
        totals = x @ (form.payoff - np.diag(own)).T + (x - 1) * own
        gains = form.beta * ((totals[sources, new] - totals[sources, old]) / (r - 1))
        share, meets = x[sources, old] / r, (1 - form.mutation) / (r - 1) * x[sources, new]
        with np.errstate(over="ignore", under="ignore", divide="ignore"):
            chances = share * (form.mutation / (self.n - 1) + meets / (1 + np.exp(-gains)))
            logs, lost = np.zeros(len(chances)), np.flatnonzero(chances < 1e-300)
            copies = np.log(meets[lost]) - np.logaddexp(0, -gains[lost])
            mutates = np.log(form.mutation) - np.log(self.n - 1)
            logs[lost] = np.log(share[lost]) + np.logaddexp(mutates, copies)
            chances[lost] = np.exp(logs[lost])
        return chances, logs
