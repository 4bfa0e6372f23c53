/* Binomial variates for any number of trials below 2^63 and any probability, however small. */
#ifndef RHS_BINOMIAL_H
#define RHS_BINOMIAL_H

#include <math.h>

#include "random/stream.h"

#define RHS_REJECTION_MEAN 10 /* the least mean for which the rejection method's hat is valid */

/* Inversion. Below a mean of 1, P(X > 0) <= mean: an exact coin of that bias is thrown first, and
   only the outcomes above 0 are laid out within it, so no rare success is lost to rounding. */
static inline int64_t rhs_binomial_by_inversion(rhs_stream *stream, int64_t trials, double p) {
    double n = (double)trials, mean = n * p;
    int rare = mean < 1;
    if (rare && !rhs_bernoulli(stream, mean)) return 0;
    double odds = p / (1 - p), none = exp(n * log1p(-p));
    for (;;) {
        double u = rhs_uniform(stream) * (rare ? mean : 1), mass = rare ? none * n * odds : none;
        for (int64_t k = rare; k <= trials && mass > 0x1p-60 * u; k++) {
            if (u <= mass) return k;
            u -= mass;
            mass *= odds * (double)(trials - k) / (double)(k + 1);
        }
        if (rare) return 0;
    }
}

/* log k! - [(k + 1/2) log(k + 1) - (k + 1) + log √(2π)] */
static inline double rhs_stirling_tail(double k) {
    if (k < 15) {
        double factorial = 1;
        for (int i = 2; i <= k; i++) factorial *= i;
        return log(factorial) - (k + 0.5) * log(k + 1) + (k + 1) - 0.91893853320467274;
    }
    double x = 1 / (k + 1), y = x * x;
    return x * (1. / 12 - y * (1. / 360 - y * (1. / 1260 - y * (1. / 1680 - y / 1188))));
}

/* Whether height <= P(mode + offset) / P(mode). Everything is in terms of the offset, since
   differences of log-factorials have no digits left at 1e18 trials. */
static inline int rhs_under_binomial(int64_t trials, double p, int64_t mode, int64_t offset,
                                     double height) {
    double q = 1 - p, variance = (double)trials * p * q, d = (double)offset, far = fabs(d);
    double m = (double)mode, rest = (double)(trials - mode);
    if (far <= 15) {
        double first = d < 0 ? d : 0, up = 1, down = 1;
        for (double i = first; i < first + far; i++) up *= (rest - i) * p, down *= (m + i + 1) * q;
        return d < 0 ? height * up <= down : height * down <= up;
    }
    double level = log(height);
    if (far < variance / 2 - 1) { /* Kachitvichyanukul and Schmeiser's squeeze */
        double scaled = far / variance, normal = -0.5 * far * scaled;
        double error = scaled * (((far * (1. / 3) + 0.625) * far + 1. / 6) / variance + 0.5);
        if (fabs(level - normal) > error) return level < normal;
    }
    return level <= d * log((rest + 1) * p / ((m + 1) * q)) - (m + d + 0.5) * log1p(d / (m + 1)) -
                        (rest - d + 0.5) * log1p(-d / (rest + 1)) + rhs_stirling_tail(m) -
                        rhs_stirling_tail(m + d) + rhs_stirling_tail(rest) -
                        rhs_stirling_tail(rest - d);
}

/* One attempt of Hörmann's transformed rejection with squeeze (BTRS), for p <= 1/2, from u uniform
   on (-1/2, 1/2) and v on (0, 1). Negative if it is rejected. */
static inline int64_t rhs_binomial_attempt(int64_t trials, double p, double u, double v) {
    double mean = (double)trials * p, spread = sqrt(mean * (1 - p));
    double b = 1.15 + 2.53 * spread, a = -0.0873 + 0.0248 * b + 0.01 * p;
    int64_t mode = (int64_t)(mean + p);
    double edge = 0.5 - fabs(u), steep = 1 / edge;
    double x = (2 * a * steep + b) * u + ((mean - (double)mode) + 0.5);
    if (fabs(x) > 0x1p61) return -1;
    int64_t offset = (int64_t)x - (x < (double)(int64_t)x);
    if ((edge >= 0.07) & (v * b <= 0.92 * b - 4.2)) return mode + offset;
    if (offset < -mode || offset > trials - mode) return -1;
    double height = v * (2.83 * b + 5.1) * spread / (b * (a * steep * steep + b));
    return rhs_under_binomial(trials, p, mode, offset, height) ? mode + offset : -1;
}

/* For p <= 1/2. */
static inline int64_t rhs_binomial_minority(rhs_stream *stream, int64_t trials, double p) {
    if ((double)trials * p < RHS_REJECTION_MEAN)
        return rhs_binomial_by_inversion(stream, trials, p);
    for (;;) {
        double u = rhs_uniform(stream) - 0.5, v = rhs_uniform(stream);
        int64_t successes = rhs_binomial_attempt(trials, p, u, v);
        if (successes >= 0) return successes;
    }
}

/* The number of successes when the odds are yes : no, two weights that are not both zero. The
   smaller side is the one drawn, so neither probability is ever formed as 1 minus the other. */
static inline int64_t rhs_binomial_odds(rhs_stream *stream, int64_t trials, double yes, double no) {
    int64_t fewer = rhs_binomial_minority(stream, trials, (yes < no ? yes : no) / (yes + no));
    return yes < no ? fewer : trials - fewer;
}

static inline int64_t rhs_binomial(rhs_stream *stream, int64_t trials, double p) {
    return rhs_binomial_odds(stream, trials, p, 1 - p);
}

#endif
