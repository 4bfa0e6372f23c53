/* One of n items, in exact proportion to its weight, from one random word (Walker's alias method).

   There are n + 1 columns of 2^32 slots. The weights are scaled to fill nearly all of them, and an
   item of scaled weight x owns floor(x) slots. The few slots left belong to a spare item, n. It
   holds one more slot for each item, which accepts with probability x - floor(x); any other outcome
   starts again. So a weight of 1e-30 is neither rounded up nor lost. */
#ifndef RHS_CHOICE_H
#define RHS_CHOICE_H

#include <stddef.h>

#include "random/stream.h"

#define RHS_COLUMN ((int64_t)1 << 32)
#define RHS_MOST_CHOICES ((1 << 30) - 1)

typedef struct {
    uint32_t own, other; /* the column's first `own` slots are its item's, the rest `other`'s */
} rhs_column;

typedef struct {
    const double *weights;
    rhs_column *columns;
    uint32_t n;
    double unit, scale; /* a weight times both is in slots */
    uint64_t spare;     /* slots */
} rhs_choice;

/* Exactly uniform below `bound`, from 32 given bits (Lemire's method). */
static inline uint32_t rhs_index(rhs_stream *stream, uint32_t bits, uint32_t bound) {
    uint64_t product = (uint64_t)bits * bound;
    while (__builtin_expect((uint32_t)product < bound, 0) && (uint32_t)product < -bound % bound)
        product = (rhs_bits(stream) >> 32) * bound;
    return (uint32_t)(product >> 32);
}

/* The 8-byte words that a choice among n items needs. */
static inline ptrdiff_t rhs_choice_size(ptrdiff_t n) { return 3 * (n + 2); }

/* The weights are finite and non-negative, `largest` is the largest and not 0, and they outlive the
   choice, as does `space`. */
static inline rhs_choice rhs_make_choice(const double *weights, uint32_t n, double largest,
                                         void *space) {
    rhs_choice choice = {weights, (rhs_column *)space, n, 1, 0, 0};
    int64_t *slots = (int64_t *)space + n + 2;
    uint32_t *light = (uint32_t *)(slots + n + 2), *heavy = light + n + 2, lights = 0, heavies = 0;
    choice.unit = largest > 0x1p500 ? 0x1p-600 : largest < 0x1p-500 ? 0x1p600 : 1;
    double part[4] = {0}, all = (double)RHS_COLUMN * (n + 1);
    uint32_t i = 0;
    for (; i + 4 <= n; i += 4)
        for (int k = 0; k < 4; k++) part[k] += weights[i + k] * choice.unit;
    for (; i < n; i++) part[0] += weights[i] * choice.unit;
    /* The margin leaves the spare item n slots, whatever was rounded in the sum. */
    choice.scale = all * (1 - 0x1p-22) / ((part[0] + part[1]) + (part[2] + part[3]));

    int64_t left = RHS_COLUMN * (n + 1);
    for (i = 0; i < n; i++) left -= slots[i] = (int64_t)(weights[i] * choice.unit * choice.scale);
    choice.spare = (uint64_t)(slots[n] = left);
    for (i = 0; i <= n; i++) {
        light[lights] = heavy[heavies] = i;
        lights += slots[i] < RHS_COLUMN, heavies += slots[i] >= RHS_COLUMN;
    }
    /* Each light column is filled from the current heavy item, which may then be light itself. No
       branch depends on the weights. */
    uint32_t done = 0, donor = 0;
    int64_t given = 0;
    for (; done < lights; done++) {
        uint32_t item = light[done], giver = heavy[donor];
        choice.columns[item] = (rhs_column){(uint32_t)slots[item], giver};
        given += RHS_COLUMN - slots[item];
        int64_t rest = slots[giver] - given, spent = rest < RHS_COLUMN;
        slots[spent ? giver : n + 1] = rest, light[lights] = giver;
        lights += (uint32_t)spent, donor += (uint32_t)spent, given &= spent - 1;
    }
    for (; donor < heavies; donor++) choice.columns[heavy[donor]] = (rhs_column){0, heavy[donor]};
    return choice;
}

static inline uint32_t rhs_choose(const rhs_choice *choice, rhs_stream *stream) {
    for (;;) {
        uint64_t bits = rhs_bits(stream);
        uint32_t item = rhs_index(stream, (uint32_t)(bits >> 32), choice->n + 1);
        rhs_column column = choice->columns[item];
        item = column.other ^ ((item ^ column.other) & -(uint32_t)((uint32_t)bits < column.own));
        if (__builtin_expect(item < choice->n, 1)) return item;
        uint64_t slot = rhs_below(stream, choice->spare);
        if (slot >= choice->n) continue;
        volatile double share = choice->weights[slot] * choice->unit * choice->scale;
        if (rhs_bernoulli(stream, share - (double)(int64_t)share)) return (uint32_t)slot;
    }
}

/* The same without a table, at a cost in proportion to n, from chances that sum to 1 ± 1e-7. */
static inline ptrdiff_t rhs_choose_once(const double *chances, ptrdiff_t n, rhs_stream *stream) {
    const double scale = 0x1p62 - 0x1p42;
    for (;;) {
        int64_t slot = (int64_t)(rhs_bits(stream) >> 2);
        ptrdiff_t passed = 0;
        for (ptrdiff_t i = 0; i < n; i++) passed += (slot -= (int64_t)(chances[i] * scale)) >= 0;
        if (__builtin_expect(passed < n, 1)) return passed;
        if (slot >= n) continue;
        volatile double share = chances[slot] * scale;
        if (rhs_bernoulli(stream, share - (double)(int64_t)share)) return (ptrdiff_t)slot;
    }
}

#endif
