#include "platform/exponential.h"

static void ISA(acceptance)(double *rise, double *accept, ptrdiff_t count, double temperature) {
    for (ptrdiff_t i = 0; i < count; i += W) {
        vec x = vload(rise + i) / temperature, rejected;
        vstore(accept + i, ISA(decay)(vwhere((ivec)(x > 0), x, vsplat(0)), &rejected));
        vstore(rise + i, rejected);
    }
}

/* What one edge gives to this end: from a higher neighbour all that it proposes, with what this
   state proposes and takes back; from a lower one, what is accepted. */
INLINE vec ISA(inflow)(vec f, vec x, vec other_f, vec other_x, double temperature) {
    vec rise = other_f - f, rejected;
    vec accepted = ISA(decay)((vec)((uvec)rise << 1 >> 1) / temperature, &rejected);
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
