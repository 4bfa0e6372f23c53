/* Vectors of W lanes in GCC/Clang vector extensions. each_isa.h includes this once per instruction
   set. A pointer to a `vec` needs only a double's alignment, and may alias doubles. */
#define vec ISA(vec_t)
#define ivec ISA(ivec_t)
#define uvec ISA(uvec_t)
#define vload ISA(vload_)
#define vstore ISA(vstore_)
#define vsplat ISA(vsplat_)
#define vwhere ISA(vwhere_)
#define vsum ISA(vsum_)
#define vany ISA(vany_)

typedef double vec __attribute__((vector_size(8 * W), aligned(8)));
typedef long long ivec __attribute__((vector_size(8 * W), aligned(8), may_alias));
typedef unsigned long long uvec __attribute__((vector_size(8 * W), aligned(8), may_alias));

INLINE vec vload(const double *p) { return *(const vec *)p; }
INLINE void vstore(double *p, vec x) { *(vec *)p = x; }
INLINE vec vsplat(double x) { return x - (vec){0}; }

/* `mask` is a comparison's result. */
INLINE vec vwhere(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

INLINE double vsum(vec x) {
#if W == 8
    return _mm512_reduce_add_pd((__m512d)x);
#elif W == 4
    return (x[0] + x[2]) + (x[1] + x[3]);
#else
    return x[0] + x[1];
#endif
}

INLINE int vany(ivec mask) {
#if W == 8
    return _mm512_movepi64_mask((__m512i)mask) != 0;
#elif W == 4
    return _mm256_movemask_pd((__m256d)mask) != 0;
#else
    return (mask[0] | mask[1]) < 0;
#endif
}
