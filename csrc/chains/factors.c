#include "chains/factors.h"

#include <string.h>

#define RHS_KERNELS "chains/factor_kernels.h"
#include "platform/each_isa.h"

void rhs_map_pair(void *pair, ptrdiff_t task, int worker) {
    (void)worker;
    DISPATCH(map_pair)((const rhs_pair *)pair, task);
}

void rhs_horner(const rhs_trie *trie, ptrdiff_t node, ptrdiff_t k, double *coefficients,
                double *at_leaves, int transposed) {
    DISPATCH(horner)(trie, node, k, coefficients, at_leaves, transposed);
}
