"""§5's matrices, written out."""

import itertools

import numpy as np

from reference.searches import parent_sets


def matrices(labels, k=1):
    """Ξ and DΞᵀ. For k > 1 they act on multisets, each counted once per order of its members."""
    classes = np.unique(labels, return_inverse=True)[1]
    fine, coarse = parent_sets(len(labels), k), parent_sets(classes.max() + 1, k)
    owner = [coarse.index(tuple(sorted(classes[list(members)]))) for members in fine]
    xi = (np.arange(len(coarse))[:, None] == owner).astype(float)
    weighted = xi * [len(set(itertools.permutations(members))) for members in fine]
    return xi, (weighted / weighted.sum(axis=1, keepdims=True)).T


def labels_of(landscape, by):
    return landscape.values if by == "fitness" else np.bitwise_count(np.arange(landscape.n))


def opaque(G):
    """The same map, with none of the hooks through which it is known."""
    return type(G).from_function(G, G.n, batched=True)
