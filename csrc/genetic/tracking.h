/* Path tracking for the eigenvectors of a tensor: Σ T[k, i, j] y_i y_j = λ y_k.

   The system is homogeneous in z = (y, λ), so z is kept at length 1 and no path goes to infinity.
   With w = s / (1 - s) falling from ∞ to 0, the paths solve

       T(y, y)_k - λ y_k + w γ (y_k² - λ y_k) = 0,

   and begin at the 2^n - 1 non-zero vectors of zeros and ones, with λ = 1. For all but finitely
   many angles of γ no two paths meet, and every isolated solution ends one. Time is -log w, in
   which the approach to a singular end is as smooth as the rest. */
#ifndef RHS_TRACKING_H
#define RHS_TRACKING_H

#include <stddef.h>

enum { RHS_MOST_UNKNOWNS = 17, RHS_PATHS_IN_TASK = 64 };

typedef struct {
    const double *T;
    int n, marks;
    double gamma_real, gamma_imag;
    double accuracy; /* what a prediction may miss by */
    const double *times;
    double *found; /* for each path and each of the `marks` times, z as complex numbers */
} rhs_homotopy;

/* Follow one task's paths, each for as long as it can be followed. */
void rhs_track(void *homotopy, ptrdiff_t task, int worker);

#endif
