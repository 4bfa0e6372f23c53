/* Vectors of wide numbers (see matrices.h). A sum takes the larger exponent and scales the other
   term down to it. Mantissas may drift from [1/2, 1) along a sum, and are tidied at its end. */
#define wide ISA(wide_t)
#define power_of_two ISA(power_of_two_)
#define tidy ISA(tidy_)
#define wide_at ISA(wide_at_)
#define wide_load ISA(wide_load_)
#define wide_store ISA(wide_store_)
#define wide_add ISA(wide_add_)
#define wide_times ISA(wide_times_)
#define wide_total ISA(wide_total_)

/* Adding this to a whole d in [-1023, 0] leaves the exponent field of 2^d in the low bits. */
#define RHS_BIAS (0x1p52 + 1023)

typedef struct {
    vec m, e;
} wide;

/* 2^d given d + RHS_BIAS, and 0 where that underflows. */
INLINE vec power_of_two(vec biased) { return (vec)((uvec)vmax(biased, vsplat(0x1p52)) << 52); }

/* A subnormal mantissa counts as zero. */
INLINE wide tidy(wide x) {
    vec field = (vec)((uvec)x.m >> 52 | (uvec)vsplat(0x1p52)) - (RHS_BIAS - 1);
    vec m = (vec)(((uvec)x.m & 0xFFFFFFFFFFFFFull) | (uvec)vsplat(0.5));
    ivec positive = x.m >= vsplat(0x1p-1022);
    return (wide){vwhere(positive, m, vsplat(0)), vwhere(positive, x.e + field, vsplat(RHS_ZERO))};
}

/* Entry j of a row, in every lane. */
INLINE wide wide_at(rhs_matrix a, ptrdiff_t j) { return (wide){vsplat(a.m[j]), vsplat(a.e[j])}; }

INLINE wide wide_load(rhs_matrix a, ptrdiff_t j, ptrdiff_t count) {
    vec m = load_some(a.m + j, count, 0);
    return a.e ? (wide){m, load_some(a.e + j, count, RHS_ZERO)} : tidy((wide){m, vsplat(0)});
}

INLINE void wide_store(rhs_matrix a, ptrdiff_t j, ptrdiff_t count, wide x) {
    store_some(a.m + j, count, x.m);
    store_some(a.e + j, count, x.e);
}

INLINE wide wide_times(wide a, wide b) { return (wide){a.m * b.m, a.e + b.e}; }

INLINE wide wide_add(wide a, wide b) {
    vec e = vmax(a.e, b.e), shift = RHS_BIAS - e;
    return (wide){a.m * power_of_two(a.e + shift) + b.m * power_of_two(b.e + shift), e};
}

/* The sum of the lanes, in every lane. */
INLINE wide wide_total(wide x) {
    double e = vlargest(x.e);
    return (wide){vsplat(vsum(x.m * power_of_two(x.e + (RHS_BIAS - e)))), vsplat(e)};
}
