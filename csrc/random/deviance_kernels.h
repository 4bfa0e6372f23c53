#include "platform/lanes.h"
#include "platform/logarithm.h"

/* Where x is near m, x log(x / m) + m - x = z (x - m + 2x (z²/3 + z⁴/5 + ...)), in which nothing
   cancels. Both are scaled by 2^200, so that neither is subnormal. A vector of types that q lacks
   needs no logarithm. */
static double ISA(deviance)(const double *q, double q_total, const double *g, double g_total,
                            double r, ptrdiff_t n) {
    vec present = {0}, absent = {0};
    for (ptrdiff_t j = 0; j < n; j += W) {
        vec x = load_some(q + j, n - j, 0), m = load_some(g + j, n - j, 0);
        if (!vany((ivec)(x > 0))) {
            absent += m;
            continue;
        }
        x = x / q_total * 0x1p200, m = m / g_total * r * 0x1p200;
        ISA(logarithm) ratio = ISA(log_of_ratio)(x, m, 11);
        vec close = ratio.z * (x - m + 2 * x * ratio.rest);
        vec term = vwhere((ivec)(ratio.e == 0), close, x * ratio.value + m - x);
        present += vwhere((ivec)(x > 0), vwhere((ivec)(m > 0), term, vsplat(INFINITY)), m);
    }
    return vsum(present) * 0x1p-200 + vsum(absent) / g_total * r;
}
