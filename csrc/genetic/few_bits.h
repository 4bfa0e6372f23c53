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

/* x = f p, or p if f is null. Returns the sum. */
INLINE double ISA(weigh_bits)(vec *x, const double *f, const double *p, const int V) {
    UNROLL for (int v = 0; v < V; v++)
        x[v] = f ? vload(f + v * W) * vload(p + v * W) : vload(p + v * W);
    vec sum = x[0];
    UNROLL for (int v = 1; v < V; v++) sum += x[v];
    return vsum(sum);
}

/* out may be p. */
INLINE void ISA(apply_bits_of)(const rhs_plan *plan, const double *p, double *out, const int BITS) {
    enum { MOST = 1 << RHS_FEW_BITS };
    const int N = 1 << BITS, V = N / W;
    const rhs_few_bits *few = &plan->few;
    vec x[MOST / W], summed[MOST][MOST / W]; /* summed[s] has the bits in s summed away */
    double total = ISA(weigh_bits)(x, plan->selection.fitness, p, V);
    if (__builtin_expect(total < 0.5, 0)) { /* dividing late would let products underflow */
        if (total < DBL_MIN) total = ISA(weigh_bits)(x, NULL, p, V);
        UNROLL for (int v = 0; v < V; v++) x[v] /= total;
        total = 1;
    }
    double scale = 1 / total; /* used as late as overflow allows, so that nothing waits for it */
    UNROLL for (int b = 0; b < BITS; b++) {
        vec y[MOST / W];
        UNROLL for (int v = 0; v < V; v++)
            y[v] = vload(few->arrive + b * N + v * W) * ISA(flipped)(x, v, 1 << b) +
                   vload(few->stay + b * N + v * W) * x[v];
        UNROLL for (int v = 0; v < V; v++) summed[0][v] = x[v] = y[v];
    }
    if (plan->crossover.kind != RHS_NO_CROSSOVER) {
        UNROLL for (int s = 1; s < N - 1; s++) UNROLL for (int v = 0; v < V; v++) {
            const vec *finer = summed[s & (s - 1)];
            summed[s][v] = v & s / W ? summed[s][v & ~(s / W)]
                                     : finer[v] + ISA(flipped)(finer, v, s & -s);
        }
        UNROLL for (int v = 0; v < V; v++) {
            vec sum[4] = {few->chances[0] * x[v]};
            UNROLL for (int s = 1; s < N / 2; s++) {
                vec first = scale * summed[N - 1 - s][v], second = few->chances[s] * summed[s][v];
                sum[s % 4] = s < 4 ? first * second : first * second + sum[s % 4];
            }
            x[v] = N == 4 ? sum[0] + sum[1] : (sum[0] + sum[1]) + (sum[2] + sum[3]);
        }
    }
    UNROLL for (int v = 0; v < V; v++) vstore(out + v * W, scale * x[v]);
}

static void ISA(apply_bits)(const rhs_plan *plan, const double *p, double *out) {
    if (plan->few.bits == 4) ISA(apply_bits_of)(plan, p, out, 4);
    else if (plan->few.bits == 3) ISA(apply_bits_of)(plan, p, out, 3);
#if W == 8
    else apply_bits_avx2(plan, p, out); /* two bits fill only half a vector */
#else
    else ISA(apply_bits_of)(plan, p, out, 2);
#endif
}

/* At two bits this beats lanes even on a batch, since it transposes nothing. */
static void ISA(apply_two_bits)(const rhs_plan *restrict plan, const double *restrict p,
                                double *restrict out, ptrdiff_t rows) {
#if W == 8
    apply_two_bits_avx2(plan, p, out, rows);
#else
    for (ptrdiff_t i = 0; i < 4 * rows; i += 4) ISA(apply_bits_of)(plan, p + i, out + i, 2);
#endif
}
