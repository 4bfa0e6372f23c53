/* Many independent binomials at once. The scalar method spends its time on mispredicted branches
   and on logarithms; here a vector of attempts is judged without a branch, and the few that are too
   close to call go to the scalar test, so the law is that of binomial.h. */
#include "platform/logarithm.h"

INLINE vec ISA(magnitude)(vec x) { return (vec)((ivec)x & INT64_MAX); }

/* For |x| < 2^51. */
INLINE vec ISA(round_down)(vec x) {
    vec nearest = x + 0x1.8p52 - 0x1.8p52;
    return nearest - vwhere((ivec)(nearest > x), vsplat(1), vsplat(0));
}

INLINE vec ISA(root)(vec x) {
#if W == 8
    return (vec)_mm512_sqrt_pd((__m512d)x);
#elif W == 4
    return (vec)_mm256_sqrt_pd((__m256d)x);
#else
    return (vec){sqrt(x[0]), sqrt(x[1])};
#endif
}

INLINE vec ISA(log_ratio)(vec a, vec b) { return ISA(log_of_ratio)(a, b, 4).value; }

/* rhs_binomial_attempt on each lane: the successes, REJECTED or UNDECIDED. Stirling's tails are cut
   after one term, which errs by under 0.0023 (at 0 successes). */
INLINE vec ISA(attempt)(vec n, vec p, vec u, vec v) {
    vec q = 1 - p, mean = n * p, spread = ISA(root)(mean * q);
    vec b = 1.15 + 2.53 * spread, a = -0.0873 + 0.0248 * b + 0.01 * p;
    vec mode = ISA(round_down)(mean + p), steep = 1 / (0.5 - ISA(magnitude)(u));
    vec d = ISA(round_down)((2 * a * steep + b) * u + ((mean - mode) + 0.5));
    vec yes = mode + 1, no = n - mode + 1, drawn_yes = yes + d, drawn_no = no - d;
    vec level = ISA(log_ratio)(v * (2.83 * b + 5.1) * spread, b * (a * steep * steep + b));
    vec ups = yes * drawn_yes, downs = no * drawn_no;
    vec room = d * (ISA(log_ratio)(no * p, yes * q) + (downs - ups) / (12 * ups * downs)) -
               (drawn_yes - 0.5) * ISA(log_ratio)(drawn_yes, yes) -
               (drawn_no - 0.5) * ISA(log_ratio)(drawn_no, no) - level;
    vec verdict = vwhere((ivec)(room > 0.003), mode + d, vsplat(UNDECIDED));
    ivec rejected = (ivec)((room < -0.003) | (drawn_yes < 1) | (drawn_no < 1));
    return vwhere(rejected, vsplat(REJECTED), verdict);
}

/* fewer[i] ~ Binomial(trials[i], p[i]) for i < count <= MOST_BINOMIALS. Each p[i] is at most 1/2,
   or NaN where there is no trial. With `apart`, binomial i draws on stream i alone. */
static void ISA(binomials)(rhs_stream *stream, int apart, int count, const int64_t *trials,
                           const double *p, int64_t *fewer) {
    double lane_n[MOST_BINOMIALS + 8], lane_p[MOST_BINOMIALS + 8], u[MOST_BINOMIALS + 8],
        v[MOST_BINOMIALS + 8], verdict[MOST_BINOMIALS + 8];
    int open[MOST_BINOMIALS], singly[MOST_BINOMIALS], opened = 0, singles = 0;
    for (int i = 0; i < count; i++) {
        double mean = (double)trials[i] * p[i];
        int suits = (mean >= RHS_REJECTION_MEAN) & (trials[i] < (int64_t)1 << 50);
        open[opened] = singly[singles] = i, fewer[i] = 0;
        opened += suits, singles += (mean > 0) & !suits;
    }
    while (opened >= 3) {
        rhs_stream local = *stream;
        for (int k = 0; k < opened; k++) {
            lane_n[k] = (double)trials[open[k]], lane_p[k] = p[open[k]];
            if (apart)
                u[k] = rhs_uniform(stream + open[k]) - 0.5, v[k] = rhs_uniform(stream + open[k]);
            else
                u[k] = rhs_uniform(&local) - 0.5, v[k] = rhs_uniform(&local);
        }
        if (!apart) *stream = local;
        for (int k = opened; k % W; k++) lane_n[k] = 100, lane_p[k] = u[k] = v[k] = 0.25;
        for (int k = 0; k < opened; k += W)
            vstore(verdict + k,
                   ISA(attempt)(vload(lane_n + k), vload(lane_p + k), vload(u + k), vload(v + k)));
        int attempts = opened;
        opened = 0;
        for (int k = 0; k < attempts; k++) {
            int i = open[k];
            int64_t successes = (int64_t)verdict[k];
            if (__builtin_expect(successes == UNDECIDED, 0))
                successes = rhs_binomial_attempt(trials[i], p[i], u[k], v[k]);
            fewer[i] = successes, open[opened] = i, opened += successes < 0;
        }
    }
    while (opened) singly[singles++] = open[--opened];
    for (int k = 0; k < singles; k++) {
        int i = singly[k];
        fewer[i] = rhs_binomial_minority(stream + apart * i, trials[i], p[i]);
    }
}
