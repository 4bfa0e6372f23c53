/* 0 x is 0 for a finite x and NaN otherwise, so one sum checks every entry. Four vectors are in
   flight, to hide the latency of that sum and of the comparisons. */
static rhs_range ISA(extremes)(const double *x, ptrdiff_t n, double *copy) {
    rhs_range range = {INFINITY, -INFINITY};
    double zero = 0;
    ptrdiff_t i = 0;
    vec least[4], most[4], zeros[4];
    UNROLL for (int j = 0; j < 4; j++) {
        least[j] = vsplat(INFINITY), most[j] = vsplat(-INFINITY), zeros[j] = vsplat(0);
    }
    for (; i + 4 * W <= n; i += 4 * W) {
        UNROLL for (int j = 0; j < 4; j++) {
            vec v = vload(x + i + j * W);
            if (copy) vstore(copy + i + j * W, v);
            least[j] = vwhere(v < least[j], v, least[j]);
            most[j] = vwhere(v > most[j], v, most[j]);
            zeros[j] += 0 * v;
        }
    }
    for (int j = 1; j < 4; j++) {
        least[0] = vwhere(least[j] < least[0], least[j], least[0]);
        most[0] = vwhere(most[j] > most[0], most[j], most[0]);
        zeros[0] += zeros[j];
    }
    for (int k = 0; k < W; k++) {
        if (least[0][k] < range.least) range.least = least[0][k];
        if (most[0][k] > range.most) range.most = most[0][k];
    }
    for (; i < n; i++) {
        if (copy) copy[i] = x[i];
        if (x[i] < range.least) range.least = x[i];
        if (x[i] > range.most) range.most = x[i];
        zero += 0 * x[i];
    }
    return zero + vsum(zeros[0]) == 0 ? range : (rhs_range){NAN, NAN};
}

static ptrdiff_t ISA(find)(const double *x, ptrdiff_t first, ptrdiff_t stop, double value,
                           int64_t *found) {
    ptrdiff_t count = 0;
    for (ptrdiff_t i = first; i < stop; i += W) {
        if (i + W <= stop && !vany(vload(x + i) == value)) continue;
        for (ptrdiff_t j = i; j < i + W && j < stop; j++) {
            if (x[j] != value) continue;
            if (found) found[count] = j;
            count++;
        }
    }
    return count;
}

/* `lines` lines at once, side by side in memory. */
INLINE void ISA(clear_lines)(const double *restrict x, uint8_t *restrict peak, int lines,
                             ptrdiff_t size, ptrdiff_t stride) {
    double top[32];
    for (int j = 0; j < lines; j++) top[j] = x[j];
    for (ptrdiff_t at = stride; at < size * stride; at += stride)
        for (int j = 0; j < lines; j++) top[j] = x[at + j] > top[j] ? x[at + j] : top[j];
    for (ptrdiff_t at = 0; at < size * stride; at += stride)
        for (int j = 0; j < lines; j++) peak[at + j] &= x[at + j] == top[j];
}

/* Each line's maximum is found once, so the cost depends neither on ties nor on the alphabet. */
static void ISA(clear_beaten)(const double *x, uint8_t *peak, ptrdiff_t n, ptrdiff_t size,
                              ptrdiff_t stride) {
    for (ptrdiff_t first = 0; first < n; first += size * stride) {
        ptrdiff_t i = first, stop = first + stride;
        for (; i + 32 <= stop; i += 32) ISA(clear_lines)(x + i, peak + i, 32, size, stride);
        for (; i + 8 <= stop; i += 8) ISA(clear_lines)(x + i, peak + i, 8, size, stride);
        for (; i < stop; i++) ISA(clear_lines)(x + i, peak + i, 1, size, stride);
    }
}
