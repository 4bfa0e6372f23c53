static rhs_census ISA(take_census)(const int64_t *counts, const double *fitness,
                                   const double *fittest, ptrdiff_t n, int64_t r) {
    rhs_census census = {0, -INFINITY};
    ptrdiff_t j = 0;
    if (n >= W) {
        vec total = {0}, best = vsplat(-INFINITY);
        for (; j + W <= n; j += W) {
            vec members = __builtin_convertvector(*(const ivec *)(counts + j), vec);
            vec value = vload(fittest + j);
            total += members * vload(fitness + j);
            best = vwhere((ivec)(members > 0) & (ivec)(value > best), value, best);
        }
        census.mean = vsum(total);
        for (int k = 0; k < W; k++) census.best = best[k] > census.best ? best[k] : census.best;
    }
    static const double penalty[2] = {-INFINITY, 0}; /* a branch on presence would mispredict */
    for (; j < n; j++) {
        double value = fittest[j] + penalty[counts[j] > 0];
        census.mean += (double)counts[j] * fitness[j];
        census.best = value > census.best ? value : census.best;
    }
    census.mean /= (double)r;
    if (isfinite(census.mean)) return census;
    for (census.mean = 0, j = 0; j < n; j++)
        if (counts[j]) census.mean += (double)counts[j] / (double)r * fitness[j];
    return census;
}
