/* Arithmetic on sizes and indices. */
#ifndef RHS_SIZES_H
#define RHS_SIZES_H

#include <stddef.h>

static inline ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static inline ptrdiff_t most(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }

#endif
