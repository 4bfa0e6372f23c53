"""Cooling schedules compared exactly (§3.1), on an NK landscape of 12 bits.

With one member, the flow of G is the exact law of the state, so there is no sampling error.
"""

import numpy as np

import rhs_fast as rhs

STEPS, HOT, COLD = 2000, 0.05, 0.002

SCHEDULES = {
    "quench": lambda t: 0.0,
    "constant": lambda t: 0.015,
    "logarithmic": lambda t: HOT * np.log(2) / np.log(t + 2),
    "linear": lambda t: HOT + (COLD - HOT) * t / STEPS,
    "geometric": lambda t: HOT * (COLD / HOT) ** (t / STEPS),
}

energy = rhs.nk(12, 3, rng=0)
chances = {}
print(f"After {STEPS} steps:  at the minimum  mean excess energy  in 4,000 simulated runs")
for name, temperature in SCHEDULES.items():
    G = rhs.Annealing(energy, "bit flips", temperature)
    law = G.iterate(G.uniform, STEPS)
    chances[name] = chance = law[G.optima].sum()
    excess = law @ (energy.values - energy.values.min())

    runs = rhs.simulate(G, 1, STEPS, replicates=4000, record=None, rng=0)
    share = runs.final[:, G.optima].sum() / runs.replicates
    print(f"{name:>16}  {chance:14.6f}  {excess:18.6f}  {share:23.4f}")
    assert abs(share - chance) < 4 * np.sqrt(chance * (1 - chance) / runs.replicates)

assert chances["geometric"] > 2 * chances["quench"]
