#include "platform/exponential.h"
#include "platform/lanes.h"
#include "platform/logarithm.h"

/* Deviations are taken from the first row, so that little cancels however large the counts. */
static void ISA(moments)(const double *counts, ptrdiff_t rows, ptrdiff_t n, double *out) {
    double *restrict total = out, *restrict scatter = out + n, *restrict present = out + 2 * n;
    for (ptrdiff_t j = 0; j < n; j++) total[j] = scatter[j] = present[j] = 0;
    for (ptrdiff_t i = 0; i < rows; i++)
        for (ptrdiff_t j = 0; j < n; j++) {
            double x = counts[i * n + j], d = x - counts[j];
            total[j] += d, scatter[j] += d * d, present[j] += x != 0;
        }
    for (ptrdiff_t j = 0; j < n; j++) {
        scatter[j] -= total[j] * (total[j] / rows);
        total[j] += rows * counts[j];
    }
}

/* With u = 1 - p as rounded, log(1 - p) = log u + (1 - u - p) / u. The last term is not zero only
   where u > 1/2, and matters only near 1, so 2 - u serves for 1 / u. The logarithms and the
   exponentials have a loop each, which keeps their constants in registers. */
static int ISA(invert_inclusion)(const double *p, ptrdiff_t n, double r, int absent, double *out) {
    ivec valid = ~(ivec){0};
    for (ptrdiff_t first = 0; first < n; first += 512) {
        ptrdiff_t last = first + 512 < n ? first + 512 : n;
        for (ptrdiff_t i = first; i < last; i += W) {
            vec x = load_some(p + i, n - i, 0), u = absent ? x : 1 - x;
            vec logarithm = ISA(log_of_ratio)(u * 0x1p200, vsplat(0x1p200), 10).value;
            if (!absent) logarithm += (1 - u - x) * (2 - u);
            valid &= (ivec)(x >= 0) & (ivec)(x <= 1);
            store_some(out + i, n - i, vwhere((ivec)(u > 0), logarithm, vsplat(-INFINITY)));
        }
        for (ptrdiff_t i = first; i < last; i += W) {
            vec result;
            ISA(decay)(load_some(out + i, n - i, 0) * (-1 / r), &result);
            store_some(out + i, n - i, result);
        }
    }
    return !vany(~valid);
}
