"""Runs of the installed DEAP, pymoo and PyGAD, with the arguments of the presets.

Each maximises f, a function of one member, until it reaches `goal` or has run for `most`
generations. It returns a row for each generation: the best and the mean fitness, and the number of
evaluations so far.
"""

import random

import numpy as np


class Log:
    """Counts the calls of f, and keeps the rows."""

    def __init__(self, f, goal, most):
        self.f, self.goal, self.most, self.calls, self.rows = f, goal, most, 0, []

    def __call__(self, member):
        self.calls += 1
        return self.f(member)

    def is_last(self, fitness):
        self.rows.append((max(fitness), sum(fitness) / len(fitness), self.calls))
        return self.rows[-1][0] >= self.goal or len(self.rows) > self.most


def deap(f, length, r, goal, most, seed, *, cxpb, mutpb, indpb, tournsize=3, elite=0,
         mate="cxTwoPoint"):  # fmt: skip
    from deap import algorithms, base, creator, tools

    if not hasattr(creator, "Bits"):
        creator.create("MoreIsBetter", base.Fitness, weights=(1.0,))
        creator.create("Bits", list, fitness=creator.MoreIsBetter)
    log, toolbox = Log(f, goal, most), base.Toolbox()
    toolbox.register("evaluate", lambda member: (log(member),))
    toolbox.register("mate", getattr(tools, mate), **{"indpb": 0.5} if "Uni" in mate else {})
    toolbox.register("mutate", tools.mutFlipBit, indpb=indpb)
    toolbox.register("select", lambda pool, k: tools.selTournament(pool, k - elite, tournsize))
    random.seed(seed)
    members = [creator.Bits(random.getrandbits(1) for _ in range(length)) for _ in range(r)]
    algorithms.eaSimple(members, toolbox, cxpb, mutpb, 0, verbose=False)
    while not log.is_last([member.fitness.values[0] for member in members]):
        best = tools.selBest(random.sample(members, r), elite) if elite else []
        algorithms.eaSimple(members, toolbox, cxpb, mutpb, 1, verbose=False)
        members += best
    return np.array(log.rows)


def pymoo(f, length, r, goal, most, seed, *, crossover=None, crossover_prob=None,
          mutation_prob=1.0, prob_var=None, **options):  # fmt: skip
    from pymoo.algorithms.soo.nonconvex.ga import BGA
    from pymoo.operators.crossover import pntx, ux
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.problems.functional import FunctionalProblem

    log = Log(f, goal, most)
    if crossover:
        kind = getattr(ux if "Uni" in crossover else pntx, crossover)
        options["crossover"] = kind() if crossover_prob is None else kind(prob=crossover_prob)
    ga = BGA(pop_size=r, mutation=BitflipMutation(mutation_prob, prob_var), **options)
    problem = FunctionalProblem(length, lambda x: -float(log(x)), xl=0, xu=1, vtype=bool)
    ga.setup(problem, termination=("n_gen", most + 2), seed=seed)
    while True:
        ga.next()
        if log.is_last(-ga.pop.get("F")[:, 0]):
            return np.array(log.rows)


def pygad(f, length, r, goal, most, seed, **options):
    from pygad import GA

    log = Log(f, goal, most)

    def after(ga):
        return "stop" if log.is_last(ga.last_generation_fitness) else None

    def before(ga, fitness):
        if not log.rows:
            log.is_last(fitness)

    GA(
        num_generations=most,
        fitness_func=lambda ga, member, place: float(log(member)),
        initial_population=np.random.default_rng(seed).integers(0, 2, (r, length)),
        gene_space=[0, 1],
        gene_type=int,
        on_fitness=before,
        on_generation=after,
        random_seed=seed,
        suppress_warnings=True,
        **options,
    ).run()
    return np.array(log.rows[:1] if log.rows[0][0] >= goal else log.rows)
