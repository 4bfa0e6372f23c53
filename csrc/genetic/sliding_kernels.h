/* 4 W outputs stay in registers while a slides past b, so a product costs one load and no store.
   Even and odd i have sums of their own, to hide the latency of the additions. */
INLINE void ISA(slide)(const double *a, ptrdiff_t first, ptrdiff_t last, const double *b,
                       ptrdiff_t direction, double scale, double *out) {
    vec even[4] = {{0}}, odd[4] = {{0}};
    ptrdiff_t i = first;
    for (; i + 1 < last; i += 2) UNROLL for (int v = 0; v < 4; v++) {
        even[v] += a[i] * vload(b + direction * i + v * W);
        odd[v] += a[i + 1] * vload(b + direction * (i + 1) + v * W);
    }
    if (i < last)
        UNROLL for (int v = 0; v < 4; v++) even[v] += a[i] * vload(b + direction * i + v * W);
    UNROLL for (int v = 0; v < 4; v++)
        vstore(out + v * W, vload(out + v * W) + scale * (even[v] + odd[v]));
}

static void ISA(convolve)(const double *a, ptrdiff_t a_size, const double *b, ptrdiff_t b_size,
                          double scale, double *out) {
    for (ptrdiff_t k = 0; k < a_size + b_size - 1; k += 4 * W) {
        ptrdiff_t first = k < b_size ? 0 : k - b_size + 1;
        ptrdiff_t last = k + 4 * W < a_size ? k + 4 * W : a_size;
        ISA(slide)(a, first, last, b + k, -1, scale, out + k);
    }
}

static void ISA(correlate)(const double *a, ptrdiff_t a_size, const double *b, ptrdiff_t count,
                           double scale, double *out) {
    for (ptrdiff_t k = 0; k < count; k += 4 * W) ISA(slide)(a, 0, a_size, b + k, 1, scale, out + k);
}
