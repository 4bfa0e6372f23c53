/* A cheap random stream (Blackman and Vigna's xoshiro256++) and the primitives on it.

   A job draws one key from the caller's generator, and each replicate or task opens stream number
   `index` of that key. Results then depend on the seed alone, not on who does the work. Copy a
   stream into a local variable around a hot loop, so that it stays in registers. */
#ifndef RHS_STREAM_H
#define RHS_STREAM_H

#include <stdint.h>

typedef struct {
    uint64_t word[4];
} rhs_key;

typedef struct {
    uint64_t state[4];
} rhs_stream;

/* SplitMix64's finaliser: a bijection in which every bit depends on every other. */
static inline uint64_t rhs_scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
}

static inline rhs_stream rhs_open_stream(const rhs_key *key, uint64_t index) {
    rhs_stream stream;
    for (int i = 0; i < 4; i++)
        stream.state[i] = rhs_scramble(key->word[i] + (4 * index + i + 1) * 0x9E3779B97F4A7C15);
    return stream;
}

static inline uint64_t rhs_rotate(uint64_t x, int by) { return x << by | x >> (64 - by); }

/* 64 random bits. */
static inline uint64_t rhs_bits(rhs_stream *stream) {
    uint64_t *s = stream->state, bits = rhs_rotate(s[0] + s[3], 23) + s[0], shifted = s[1] << 17;
    s[2] ^= s[0], s[3] ^= s[1], s[1] ^= s[2], s[0] ^= s[3];
    s[2] ^= shifted, s[3] = rhs_rotate(s[3], 45);
    return bits;
}

/* An odd multiple of 2^-53 in (0, 1). Use rhs_bernoulli to decide an event that may be rare. */
static inline double rhs_uniform(rhs_stream *stream) {
    return (double)(int64_t)(rhs_bits(stream) >> 11 | 1) * 0x1p-53;
}

/* Exactly uniform on 0, ..., bound - 1, for bound > 0 (Lemire's method). */
static inline uint64_t rhs_below(rhs_stream *stream, uint64_t bound) {
    for (;;) {
        unsigned __int128 product = (unsigned __int128)rhs_bits(stream) * bound;
        if (__builtin_expect((uint64_t)product >= bound, 1) || (uint64_t)product >= -bound % bound)
            return (uint64_t)(product >> 64);
    }
}

/* True with probability exactly p in [0, 1], even 1e-300: the digits of a uniform number are drawn
   until they differ from p's. */
static inline int rhs_bernoulli(rhs_stream *stream, double p) {
    for (;;) {
        p *= 0x1p62;
        int64_t digits = (int64_t)p, drawn = (int64_t)(rhs_bits(stream) >> 2);
        if (__builtin_expect(drawn != digits, 1)) return drawn < digits;
        p -= (double)digits;
        if (p == 0) return 0;
    }
}

#endif
