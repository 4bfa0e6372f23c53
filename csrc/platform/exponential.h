/* exp(-x) and 1 - exp(-x) for x >= 0. A family of kernels includes this once per instruction set.

   With -x = k ln 2 + r and |r| <= ln 2 / 2, one series m = exp(r) - 1 gives both
   exp(-x) = 2^k (1 + m) and 1 - exp(-x) = (1 - 2^k) - 2^k m, which is -m when x is small.
   2^k is the product of 2^(k + 200) and 2^-200, so that subnormal results are rounded once. */
INLINE vec ISA(decay)(vec x, vec *complement) {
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
    *complement = (1 - power) - power * m;
    return (raised + raised * m) * 0x1p-200;
}
