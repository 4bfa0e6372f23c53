/* What the chain kernels share: partial vectors, comparisons as bits, and flushing subnormals. */
#ifndef RHS_CHAIN_LANES_H
#define RHS_CHAIN_LANES_H

#define vmax ISA(vmax_)
#define vlargest ISA(vlargest_)
#define vbits ISA(vbits_)
#define vlanes ISA(vlanes_)
#define load_some ISA(load_some_)
#define store_some ISA(store_some_)

/* Subnormals cost some processors a hundred cycles each, and every caller allows for the loss of
   anything below 1e-307. The mode belongs to the thread, and is restored before returning. */
#ifdef __x86_64__
static inline unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
static inline void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }
#else
static inline unsigned flush_subnormals(void) { return 0; }
static inline void restore_subnormals(unsigned mode) { (void)mode; }
#endif

#endif

INLINE vec vmax(vec a, vec b) {
#if W == 8
    return (vec)_mm512_max_pd((__m512d)a, (__m512d)b);
#elif W == 4
    return (vec)_mm256_max_pd((__m256d)a, (__m256d)b);
#else
    return vwhere(a > b, a, b);
#endif
}

/* The largest lane. */
INLINE double vlargest(vec x) {
    double largest = x[0];
    UNROLL for (int i = 1; i < W; i++) largest = x[i] > largest ? x[i] : largest;
    return largest;
}

/* Bit i says whether lane i of a is at least b. */
INLINE unsigned vbits(vec a, double b) {
#if W == 8
    return _mm512_cmp_pd_mask((__m512d)a, _mm512_set1_pd(b), _CMP_GE_OQ);
#elif W == 4
    return _mm256_movemask_pd((__m256d)(a >= vsplat(b)));
#else
    return (a[0] >= b) | (a[1] >= b) << 1;
#endif
}

/* 0, 1, 2, ... */
INLINE vec vlanes(void) {
    static const double lanes[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    return vload(lanes);
}

/* The first `count` lanes, if there are fewer than W. The others are `fill`. */
INLINE vec load_some(const double *p, ptrdiff_t count, double fill) {
    if (count >= W) return vload(p);
#if W == 8
    return (vec)_mm512_mask_loadu_pd(_mm512_set1_pd(fill), (1 << count) - 1, p);
#elif W == 4
    ivec mask = vlanes() < vsplat(count);
    return vwhere(mask, (vec)_mm256_maskload_pd(p, (__m256i)mask), vsplat(fill));
#else
    return (vec){count ? p[0] : fill, fill};
#endif
}

INLINE void store_some(double *p, ptrdiff_t count, vec x) {
    if (count >= W) {
        vstore(p, x);
        return;
    }
#if W == 8
    _mm512_mask_storeu_pd(p, (1 << count) - 1, (__m512d)x);
#elif W == 4
    _mm256_maskstore_pd(p, (__m256i)(vlanes() < vsplat(count)), (__m256d)x);
#else
    if (count) p[0] = x[0];
#endif
}
