/* Steps x ← x Q of a law under a stored Q, which leave out the terms that no sum could notice.

   Q is cut into tiles. Their least entries bound each part of x Q from below, and their largest
   bound what each tile would add to it. A tile is read only if that could reach the last bit, so
   every entry keeps its relative accuracy, however small it is. */
#ifndef RHS_TILES_H
#define RHS_TILES_H

#include <stddef.h>

#define RHS_TILE_ROWS 8
#define RHS_TILE_COLUMNS 32

/* Q is padded with zeros to `down` by `across` tiles. The bounds have a row of `breadth` for each
   row of tiles: that is `across`, rounded up to a multiple of 8. */
typedef struct {
    const double *q;
    double *least, *largest;
    ptrdiff_t size, down, across, breadth, stride;
} rhs_tiles;

/* Fill in the bounds, which start as zeros. */
void rhs_bound_tiles(const rhs_tiles *t);

/* `steps` times, x becomes x Q, over its sum if it `is_law`. Where x has both signs, accuracy is
   relative to |x| Q. x has `stride` entries, and scratch that many more than `breadth`. */
void rhs_step_tiles(const rhs_tiles *t, double *x, double *scratch, ptrdiff_t steps, int is_law);

#endif
