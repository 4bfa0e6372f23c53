/* Moving between plain vectors, padded rows and lanes, and applying a matrix to each row's tail. */

#include "platform/shuffle.h"

INLINE void ISA(interleave_block)(vec *x, ptrdiff_t V, double *plain, ptrdiff_t stride,
                                  const int COUNT, const int BACK) {
    vec a[W];
    UNROLL for (int j = 0; j < COUNT; j++) a[j] = BACK ? x[j * V] : vload(plain + j * stride);
    ISA(transpose)(a, COUNT, BACK ? W : COUNT);
    UNROLL for (int j = 0; j < COUNT; j++)
        if (BACK) vstore(plain + j * stride, a[j]);
        else x[j * V] = a[j];
}

INLINE void ISA(interleave_entries)(double *restrict x, ptrdiff_t V, double *restrict plain,
                                    ptrdiff_t n, const int BACK) {
    RHS_PRAGMA(GCC unroll 1) /* left whole, the loop is vectorised if n is a constant */
    for (int lane = 0; lane < W; lane++)
        for (ptrdiff_t i = 0; i < n; i++)
            if (BACK) plain[lane * n + i] = x[i * V * W + lane];
            else x[i * V * W + lane] = plain[lane * n + i];
}

/* V W plain vectors of n entries to lanes, or back. */
INLINE void ISA(interleave)(vec *x, ptrdiff_t V, double *plain, ptrdiff_t n, const int BACK) {
    for (ptrdiff_t v = 0; v < V; v++, x++, plain += n * W)
        if (n >= W)
            for (ptrdiff_t i = 0; i < n; i += W)
                ISA(interleave_block)(x + least(i, n - W) * V, V, plain + least(i, n - W), n, W, BACK);
        else if (n == 2) ISA(interleave_block)(x, V, plain, W, 2, BACK);
        else if (n == 4) ISA(interleave_block)(x, V, plain, W, least(4, W), BACK);
        else if (n == 3) ISA(interleave_entries)((double *)x, V, plain, 3, BACK);
        else ISA(interleave_entries)((double *)x, V, plain, n, BACK);
}

/* ROWS x VECTORS of the product, held in registers until every input has been read. */
INLINE void ISA(tail_block)(vec *out, const double *x, const vec *matrix,
                            ptrdiff_t entries, ptrdiff_t V, const int ROWS, const int VECTORS) {
    vec sum[8][4];
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int v = 0; v < VECTORS; v++)
        sum[r][v] = x[r * V * W] * matrix[v];
    RHS_PRAGMA(GCC unroll 7) for (ptrdiff_t i = 1; i < entries; i++)
        UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int v = 0; v < VECTORS; v++)
            sum[r][v] += x[r * V * W + i] * matrix[i * V + v];
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int v = 0; v < VECTORS; v++)
        out[r * V + v] = sum[r][v];
}

INLINE void ISA(tail_rows)(vec *out, const double *x, ptrdiff_t rows,
                           const vec *matrix, ptrdiff_t entries, const int ROWS, const int V) {
    ptrdiff_t r = 0;
    for (; r + ROWS <= rows; r += ROWS)
        ISA(tail_block)(out + r * V, x + r * V * W, matrix, entries, V, ROWS, V);
    for (; r < rows; r++)
        ISA(tail_block)(out + r * V, x + r * V * W, matrix, entries, V, 1, V);
}

static void ISA(wide_tail_rows)(vec *out, const double *x, ptrdiff_t rows,
                                const vec *matrix, ptrdiff_t entries, ptrdiff_t V) {
    enum { STEP = W == 8 ? 1 : 2 };
    vec block[4 * RHS_MAX_ALPHABET / W];
    for (ptrdiff_t r = 0, count; r < rows; r += count) {
        count = r + 4 <= rows ? 4 : 1;
        for (ptrdiff_t v = 0; v < V; v += STEP)
            if (count == 4)
                ISA(tail_block)(block + v, x + r * V * W, matrix + v, entries, V, 4, STEP);
            else
                ISA(tail_block)(block + v, x + r * V * W, matrix + v, entries, V, 1, STEP);
        memcpy(out + r * V, block, count * V * sizeof(vec));
    }
}

/* Each row of out = that row of x times the matrix. It may work in place. */
static void ISA(on_tails)(const rhs_layout *layout, vec *out, const void *x, ptrdiff_t rows,
                          const double *matrix) {
    const vec *m = (const vec *)matrix;
    ptrdiff_t entries = layout->entries, V = layout->width / W;
    if (entries == 8) ISA(tail_rows)(out, x, rows, m, 8, W, 8 / W);
    else if (V == 1) ISA(tail_rows)(out, x, rows, m, entries, 4, 1);
    else if (V == 2) ISA(tail_rows)(out, x, rows, m, entries, 4, 2);
    else if (V == 3) ISA(tail_rows)(out, x, rows, m, entries, 4, 3);
    else if (V == 4) ISA(tail_rows)(out, x, rows, m, entries, W == 8 ? 4 : 2, 4);
    else ISA(wide_tail_rows)(out, x, rows, m, entries, V);
}

/* x with the tail loci outside `kept` summed away. Returns x itself if there are none. */
INLINE const vec *ISA(keep_tail)(const rhs_layout *layout, vec *out, const vec *x, ptrdiff_t rows,
                                 uint64_t kept) {
    if (tail_marginal(layout, kept) == tail_marginal(layout, ~(uint64_t)0)) return x;
    ISA(on_tails)(layout, out, x, rows, tail_marginal(layout, kept));
    return out;
}

/* Rows to a plain vector. Each row's padding is overwritten by the rows after it. */
static void ISA(unpad)(const rhs_layout *layout, double *out, const vec *x, ptrdiff_t rows) {
    ptrdiff_t entries = layout->entries, V = layout->width / W;
    double *end = out + rows * entries;
    if (out == (const double *)x) return;
    if (entries == layout->width) return (void)memcpy(out, x, rows * V * sizeof(vec));
    for (; end - out >= layout->width; out += entries, x += V)
        for (ptrdiff_t i = 0; i < entries; i += W) vstore(out + i, x[i / W]);
    for (; out < end; out += entries, x += V) memcpy(out, x, entries * sizeof(double));
}

typedef struct {
    vec *out;
    const vec *x;
    ptrdiff_t parts, length;
} ISA(fold_job);

INLINE void ISA(fold_range)(const void *context, ptrdiff_t first, ptrdiff_t last) {
    const ISA(fold_job) job = *(const ISA(fold_job) *)context;
    if (job.parts == 2)
        for (ptrdiff_t j = first; j < last; j++) job.out[j] = job.x[j] + job.x[job.length + j];
    else
        for (ptrdiff_t j = first; j < last; j++) {
            vec sum = job.x[j];
            for (ptrdiff_t a = 1; a < job.parts; a++) sum += job.x[a * job.length + j];
            job.out[j] = sum;
        }
}

static void ISA(fold_task)(const void *job, ptrdiff_t first, ptrdiff_t last) {
    ISA(fold_range)(job, first, last);
}

/* Sum the leading locus away: out[j] = sum over a of x[a][j]. */
INLINE void ISA(fold)(vec *out, const vec *x, ptrdiff_t parts, ptrdiff_t length, rhs_team *team) {
    ISA(fold_job) job = {out, x, parts, length};
    if (length * W <= TASK_DOUBLES) ISA(fold_range)(&job, 0, length);
    else in_ranges(team, ISA(fold_task), &job, length, W);
}

/* The adjoint of fold, added to x: x[a][j] += sum[j]. */
INLINE void ISA(unfold)(vec *x, const vec *sum, ptrdiff_t parts, ptrdiff_t length) {
    for (ptrdiff_t a = 0; a < parts; a++, x += length)
        for (ptrdiff_t j = 0; j < length; j++) x[j] += sum[j];
}
