/* With -x = k ln 2 + r and |r| <= ln 2 / 2, one series m = exp(r) - 1 gives both
   exp(-x) = 2^k (1 + m) and 1 - exp(-x) = (1 - 2^k) - 2^k m, which is -m when x is small.
   2^k is the product of 2^(k + 200) and 2^-200, so that subnormal results are rounded once. */
INLINE vec ISA(accepted)(vec x, vec *rejected) {
    static const double inverse_factorial[] = {
        1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320,
        1. / 5040,       1. / 720,       1. / 120,      1. / 24,      1. / 6,      1. / 2};
    const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33, rounder = 0x1.8p52;
    ivec possible = (ivec)(x < 746);
    x = vwhere(possible, x, vsplat(0));
    vec shifted = rounder - x * 0x1.71547652b82fep0, k = shifted - rounder;
    vec r = (-x - k * ln2_high) - k * ln2_low, square = r * r, odd = {0}, even = {0};
    UNROLL for (int term = 0; term < 12; term += 2) {
        odd = odd * square + inverse_factorial[term];
        even = even * square + inverse_factorial[term + 1];
    }
    vec m = r + (even + odd * r) * square;
    vec raised = (vec)(((uvec)shifted + 1223) << 52 & (uvec)possible);
    vec power = vwhere((ivec)(k > -100), raised, vsplat(0)) * 0x1p-200;
    *rejected = (1 - power) - power * m;
    return (raised + raised * m) * 0x1p-200;
}

static void ISA(acceptance)(double *rise, double *accept, ptrdiff_t count, double temperature) {
    for (ptrdiff_t i = 0; i < count; i += W) {
        vec x = vload(rise + i) / temperature, rejected;
        vstore(accept + i, ISA(accepted)(vwhere((ivec)(x > 0), x, vsplat(0)), &rejected));
        vstore(rise + i, rejected);
    }
}

/* What one edge gives to this end: from a higher neighbour all that it proposes, with what this
   state proposes and takes back; from a lower one, what is accepted. */
INLINE vec ISA(inflow)(vec f, vec x, vec other_f, vec other_x, double temperature) {
    vec rise = other_f - f, rejected;
    vec accepted = ISA(accepted)((vec)((uvec)rise << 1 >> 1) / temperature, &rejected);
    return vwhere((ivec)(rise > 0), other_x + x * rejected, other_x * accepted);
}

/* Each vector of states gathers from its neighbours, which form whole vectors too, so that nothing
   is scattered and ranges are independent. The lowest bits permute the vector's own lanes. */
static void ISA(flip_step)(const double *f, const double *x, double *out, ptrdiff_t first,
                           ptrdiff_t last, ptrdiff_t n, double temperature) {
    for (ptrdiff_t i = first; i < last; i += W) {
        vec own_f = vload(f + i), own_x = vload(x + i), total = {0}, other_f, other_x;
        UNROLL for (int bit = 1; bit < W; bit *= 2) {
            UNROLL for (int k = 0; k < W; k++)
                other_f[k] = own_f[k ^ bit], other_x[k] = own_x[k ^ bit];
            total += ISA(inflow)(own_f, own_x, other_f, other_x, temperature);
        }
        for (ptrdiff_t bit = W; bit < n; bit *= 2)
            total += ISA(inflow)(own_f, own_x, vload(f + (i ^ bit)), vload(x + (i ^ bit)),
                                 temperature);
        vstore(out + i, total);
    }
}
