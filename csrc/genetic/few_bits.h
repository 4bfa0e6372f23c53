/* A whole generation on a few binary loci, in registers: there the general kernels spend their time
   on loops and tables. Let x' be x with one bit of every index flipped. Mutation at that bit is
   stay x + arrive x', and x + x' sums the bit away, leaving the sum in the place of both terms. A
   mask then adds its chance times the product of two such marginals, so every crossover of two
   parents is the same code. */
#undef FLIPPED
#ifdef __clang__
#define FLIPPED(x, ...) __builtin_shufflevector(x, x, __VA_ARGS__)
#else
#define FLIPPED(x, ...) __builtin_shuffle(x, (ivec){__VA_ARGS__})
#endif

/* Vector v of x'. */
INLINE vec ISA(flipped)(const vec *x, const int v, const int BIT) {
    if (BIT >= W) return x[v ^ BIT / W];
#if W == 8
    if (BIT == 4) return FLIPPED(x[v], 4, 5, 6, 7, 0, 1, 2, 3);
    if (BIT == 2) return FLIPPED(x[v], 2, 3, 0, 1, 6, 7, 4, 5);
    return FLIPPED(x[v], 1, 0, 3, 2, 5, 4, 7, 6);
#elif W == 4
    return BIT == 2 ? FLIPPED(x[v], 2, 3, 0, 1) : FLIPPED(x[v], 1, 0, 3, 2);
#else
    return FLIPPED(x[v], 1, 0);
#endif
}

#define MOST_VECTORS 8
#define EACH_VECTOR UNROLL for (int v = 0; v < V; v++)

/* x with one bit summed away. */
INLINE void ISA(sum_bit)(vec *out, const vec *x, const int V, const int BIT) {
    vec sum[MOST_VECTORS];
    EACH_VECTOR sum[v] = v & BIT / W ? sum[v & ~(BIT / W)] : x[v] + ISA(flipped)(x, v, BIT);
    EACH_VECTOR out[v] = sum[v];
}

/* Every entry's population's total. */
INLINE void ISA(totals)(vec *total, const vec *x, const int V, const int N) {
    UNROLL for (int bit = N / 2; bit; bit /= 2) ISA(sum_bit)(total, bit == N / 2 ? x : total, V, bit);
}

/* The populations that fill V vectors. Several at once hide each other's latency. out may be p. */
INLINE void ISA(apply_bits_of)(const rhs_plan *plan, const double *p, double *out, const int V,
                               const int BITS) {
    const int N = 1 << BITS;
    const rhs_few_bits *few = &plan->few;
    vec x[MOST_VECTORS], total[MOST_VECTORS], scale[MOST_VECTORS];
    vec summed[1 << RHS_FEW_BITS][MOST_VECTORS]; /* summed[s] has the bits in s summed away */
    ivec small = {0};
    EACH_VECTOR x[v] = vload(few->fitness + v * W % N) * vload(p + v * W);
    ISA(totals)(total, x, V, N);
    EACH_VECTOR small |= (ivec)(total[v] < 0.5);
    if (__builtin_expect(vany(small), 0)) { /* dividing late would let products underflow */
        EACH_VECTOR x[v] = vwhere((ivec)(total[v] < DBL_MIN), vload(p + v * W), x[v]);
        ISA(totals)(total, x, V, N);
        EACH_VECTOR x[v] /= total[v], total[v] = vsplat(1);
    }
    /* This is used as late as overflow allows, so that nothing waits for it. */
    EACH_VECTOR scale[v] = v * W % N ? scale[v - 1] : 1 / total[v];
    UNROLL for (int b = 0; b < BITS; b++) {
        EACH_VECTOR summed[0][v] = vload(few->arrive[b] + v * W % N) * ISA(flipped)(x, v, 1 << b) +
                                   vload(few->stay[b] + v * W % N) * x[v];
        EACH_VECTOR x[v] = summed[0][v];
    }
    if (plan->crossover.kind != RHS_NO_CROSSOVER) {
        UNROLL for (int s = 1; s < N - 1; s++) ISA(sum_bit)(summed[s], summed[s & (s - 1)], V, s & -s);
        EACH_VECTOR {
            vec sum[4] = {few->chances[0] * x[v]};
            UNROLL for (int s = 1; s < N / 2; s++) {
                vec first = scale[v] * summed[N - 1 - s][v], second = few->chances[s] * summed[s][v];
                sum[s % 4] = s < 4 ? first * second : first * second + sum[s % 4];
            }
            x[v] = N == 4 ? sum[0] + sum[1] : (sum[0] + sum[1]) + (sum[2] + sum[3]);
        }
    }
    EACH_VECTOR vstore(out + v * W, scale[v] * x[v]);
}

static void ISA(apply_bits)(const rhs_plan *plan, const double *p, double *out) {
    if (plan->few.bits == 4) ISA(apply_bits_of)(plan, p, out, 16 / W, 4);
    else if (plan->few.bits == 3) ISA(apply_bits_of)(plan, p, out, 8 / W, 3);
#if W == 8
    else apply_bits_avx2(plan, p, out); /* two bits fill only half a vector */
#else
    else ISA(apply_bits_of)(plan, p, out, 4 / W, 2);
#endif
}

/* At two or three bits this beats lanes, since it transposes nothing. Returns the rows done. */
static ptrdiff_t ISA(apply_bits_to_rows)(const rhs_plan *restrict plan, const double *restrict p,
                                         double *restrict out, ptrdiff_t rows) {
    ptrdiff_t i = 0, last = rows * plan->n - 4 * W;
    if (plan->few.bits == 2)
        for (; i <= last; i += 4 * W) ISA(apply_bits_of)(plan, p + i, out + i, 4, 2);
    if (plan->few.bits == 3)
        for (; i <= last; i += 4 * W) ISA(apply_bits_of)(plan, p + i, out + i, 4, 3);
    return i / plan->n;
}
