/* Four sums hide the latency of the additions. */
static double ISA(dot)(const double *a, const double *b, ptrdiff_t size) {
    vec sums[4] = {{0}};
    ptrdiff_t i = 0;
    for (; i + 4 * W <= size; i += 4 * W)
        UNROLL for (int k = 0; k < 4; k++) sums[k] += vload(a + i + k * W) * vload(b + i + k * W);
    double total = vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; i < size; i++) total += a[i] * b[i];
    return total;
}

static void ISA(add)(double *y, double a, const double *x, ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < size; i++) y[i] += a * x[i];
}
