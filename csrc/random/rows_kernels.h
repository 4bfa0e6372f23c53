#include "platform/shuffle.h"

#define LONGEST_RUN 2048

/* The sum, or NaN if an entry is negative. Long rows are halved so that rounding stays small. */
static double ISA(checked_total)(const double *x, ptrdiff_t n);

INLINE double ISA(checked_run)(const double *x, ptrdiff_t n) {
    ptrdiff_t i = 0;
    double total = 0;
    int negative = 0;
    if (n >= W) {
        vec sum[4] = {{0}};
        ivec below = {0};
        for (; i + 4 * W <= n; i += 4 * W) UNROLL for (int k = 0; k < 4; k++) {
            vec v = vload(x + i + k * W);
            sum[k] += v, below |= (ivec)(v + 0.0); /* adding zero clears the sign of -0 */
        }
        for (; i + W <= n; i += W) sum[0] += vload(x + i), below |= (ivec)(vload(x + i) + 0.0);
        total = vsum((sum[0] + sum[1]) + (sum[2] + sum[3]));
        negative = vany(below);
    }
    for (int k = 0; k < W - 1 && i < n; k++, i++) total += x[i], negative |= x[i] < 0;
    return negative ? NAN : total;
}

/* The same, with no call for a short row. */
INLINE double ISA(row_total)(const double *x, ptrdiff_t n) {
    return n <= LONGEST_RUN ? ISA(checked_run)(x, n) : ISA(checked_total)(x, n);
}

static double ISA(checked_total)(const double *x, ptrdiff_t n) {
    if (n <= LONGEST_RUN) return ISA(checked_run)(x, n);
    ptrdiff_t half = n / 128 * 64;
    return ISA(checked_total)(x, half) + ISA(checked_total)(x + half, n - half);
}

/* Adding 2^52 rounds a smaller number to a whole one, and larger ones are whole already. */
INLINE int ISA(whole)(const double *x, ptrdiff_t n) {
    ptrdiff_t i = 0;
    ivec part = {0};
    for (; i + W <= n; i += W) {
        vec v = vload(x + i);
        part |= (ivec)(v < 0x1p52) & (ivec)(v + 0x1p52 - 0x1p52 != v);
    }
    for (; i < n; i++)
        if (x[i] < 0x1p52 && x[i] + 0x1p52 - 0x1p52 != x[i]) return 0;
    return !vany(part);
}

/* The sums of W rows, of which each vector holds several whole ones. */
INLINE vec ISA(packed_sums)(const double *p, ivec *below, const int N) {
    vec a[W];
    UNROLL for (int j = 0; j < N; j++) a[j] = vload(p + j * W), *below |= (ivec)a[j];
    return ISA(sum_runs_in)(a, N);
}

/* The sums of W short rows. It reads up to W entries past them, which `last` masks. */
INLINE vec ISA(short_sums)(const double *p, ptrdiff_t n, ivec last, ivec *below) {
    vec sums[W];
    ptrdiff_t whole = (n - 1) / W * W;
    UNROLL for (int j = 0; j < W; j++) {
        sums[j] = (vec)((ivec)vload(p + j * n + whole) & last);
        *below |= (ivec)sums[j];
    }
    for (ptrdiff_t i = 0; i < whole; i += W) UNROLL for (int j = 0; j < W; j++)
        sums[j] += vload(p + j * n + i), *below |= (ivec)vload(p + j * n + i);
    return ISA(sum_each)(sums);
}

/* Whether W short rows are all proportions or all counts. */
INLINE int ISA(check_block)(const double *p, ptrdiff_t n, ivec last, double tolerance, vec *total) {
    ivec below = {0};
    vec t;
    if (n == 2) t = ISA(packed_sums)(p, &below, 2);
    else if (W >= 4 && n == 4) t = ISA(packed_sums)(p, &below, W >= 4 ? 4 : W);
    else t = ISA(short_sums)(p, n, last, &below);
    *total = t;
    if (vany(below)) return 0;
    if (!vany(~((ivec)(t - 1 <= tolerance) & (ivec)(1 - t <= tolerance)))) return 1;
    return !vany(~((ivec)(t > 0) & (ivec)(t <= 0x1p100))) && ISA(whole)(p, W * n);
}

static ptrdiff_t ISA(check_rows)(const double *p, ptrdiff_t rows, ptrdiff_t n, double tolerance,
                                 double *totals) {
    ptrdiff_t row = 0;
    if (rows > W && n <= 128) {
        vec total;
        ivec last;
        for (int j = 0; j < W; j++) last[j] = -(j <= (n - 1) % W);
        for (; (rows - row - W) * n >= W && ISA(check_block)(p, n, last, tolerance, &total);
             row += W, p += W * n)
            if (totals) vstore(totals + row, total);
    }
    for (; row < rows; row++, p += n) {
        double total = ISA(row_total)(p, n);
        if (!(fabs(total - 1) <= tolerance) && !(total > 0 && total <= 0x1p100 && ISA(whole)(p, n)))
            return row;
        if (totals) totals[row] = total;
    }
    return -1;
}

static inline double ISA(normalise)(const double *x, double *out, ptrdiff_t n) {
    double total = ISA(row_total)(x, n);
    if (total > 0)
        for (ptrdiff_t i = 0; i < n; i++) out[i] = x[i] / total;
    return total;
}

INLINE int ISA(normalise_short)(double *x, ptrdiff_t rows, const int N) {
    long long bad = 0;
    for (ptrdiff_t i = 0; i < rows * N; i += N) {
        double total = x[i];
        UNROLL for (int j = 1; j < N; j++) total += x[i + j];
        UNROLL for (int j = 0; j < N; j++) x[i + j] /= total;
        bad |= total == 0;
    }
    return !bad;
}

static int ISA(normalise_rows)(double *x, ptrdiff_t rows, ptrdiff_t n) {
    if (n == 2) return ISA(normalise_short)(x, rows, 2);
    if (n == 3) return ISA(normalise_short)(x, rows, 3);
    if (n == 4) return ISA(normalise_short)(x, rows, 4);
    for (; rows; rows--, x += n)
        if (!(ISA(normalise)(x, x, n) > 0)) return 0;
    return 1;
}
