"""The cheapest path of a given length between two populations, by L-BFGS (§4.3.2).

The cost is Σ_k Σ_j x_{k+1,j} ln(x_{k+1,j} / G(x_k)_j), and its derivative by x_k is
ln(x_k / G(x_{k-1})) - J_kᵀ (x_{k+1} / G(x_k)), up to a constant. The unknowns are z, with
x = z² / ‖z‖². In them the cost curves about equally in every direction, however rare a type is,
which takes tens of iterations where softmax coordinates take thousands.

On a slow flow that is not enough, since an iteration carries a change only one step along the path.
There the Gauss-Newton Hessian, of Σ ‖δz_{k+1} - S_k δz_k‖² with S_k = diag(z_{k+1} / G(x_k)) J_k
diag(z_k), serves as the preconditioner. Its inverse is a sweep back with the S_kᵀ and a sweep forth
with the S_k, damped by the Riccati equation of the direction that grows fastest.

The logarithm is singular where G vanishes, and among rare types that cuts every line search short.
A `floor` added to each entry of G smooths it, as a little uniform mutation would.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MIN
from libc.math cimport fabs, log1p, sqrt
from libc.string cimport memcpy

from rhs_fast._core.runtime.blas cimport axpy, dot
from rhs_fast._core.runtime.parallel cimport Team, close_team, open_team, stopped
from rhs_fast._core.steps.step cimport OK, Step, aligned, padded, raise_for, workspace
from rhs_fast._core.runtime.vectors cimport doubles, normalise

cnp.import_array()

cdef enum:
    MEMORY = 6  # pairs of vectors that L-BFGS keeps
    PATIENCE = 12  # iterations over which progress is judged

#: About how many vectors the size of the path are needed.
VECTORS = 2 * MEMORY + 16


@cython.final
@cython.internal
cdef class Action:
    """The cost of the path in `points`, whose two ends stay put."""

    cdef Step step
    cdef object linearize, local, held
    cdef bint compiled
    cdef double floor
    cdef Py_ssize_t n, steps, state_size
    cdef cnp.ndarray points, ratios, adjoints, space
    cdef double* x
    cdef double* ratio
    cdef double* adjoint
    cdef double* states
    cdef double* scratch
    cdef double* gain  # z / G, the left factor of S
    cdef double* growth  # the square of the factor by which each S stretches
    cdef double* damping
    cdef double* before  # one vector, and its product with S
    cdef double* after

    def __init__(self, Step step, linearize, cnp.ndarray points, double floor):
        self.floor = floor
        self.step, self.linearize, self.compiled = step, linearize, step is not None
        self.points, self.ratios, self.adjoints = points, points[1:].copy(), points[1:].copy()
        self.steps, self.n = len(points) - 1, len(points[0])
        self.x, self.ratio = doubles(points), doubles(self.ratios)
        self.adjoint = doubles(self.adjoints)
        self.space = workspace(self.steps * (self.n + 2) + 2 * self.n)
        self.gain = aligned(self.space)
        self.growth = self.gain + self.steps * self.n
        self.damping = self.growth + self.steps
        self.before = self.damping + self.steps
        self.after = self.before + self.n
        if self.compiled:
            self.state_size = padded(step.state_size)
            self.held = workspace(self.steps * self.state_size + step.differential_scratch_size())
            self.states = aligned(self.held)
            self.scratch = self.states + self.steps * self.state_size

    cdef int find_images(self) except -1 nogil:
        cdef Py_ssize_t k, n = self.n
        if not self.compiled:
            with gil:
                self.local = self.linearize(self.points[:self.steps])
                self.ratios[...] = self.local.value
            return 0
        for k in range(self.steps):
            status = self.step.linearize(self.x + k * n, self.ratio + k * n,
                                         self.states + k * self.state_size, self.scratch, NULL)
            if status != OK:
                with gil:
                    raise_for(status)
        return 0

    cdef int find_adjoints(self) except -1 nogil:
        cdef Py_ssize_t k, n = self.n
        if not self.compiled:
            with gil:
                self.adjoints[...] = self.local.vjp(self.ratios)
            return 0
        for k in range(1, self.steps):
            self.step.vjp(self.states + k * self.state_size, self.ratio + k * n,
                          self.adjoint + k * n, self.scratch, NULL)
        return 0

    cdef void place(self, const double* z) noexcept nogil:
        cdef Py_ssize_t k, j, n = self.n
        cdef double* x = self.x + n
        for j in range((self.steps - 1) * n):
            x[j] = z[j] * z[j] + 1e-290
        for k in range(self.steps - 1):
            normalise(x + k * n, x + k * n, n)

    cdef double at(self, const double* z, double* gradient, double* scaling) except? -1 nogil:
        """The cost at z, with its gradient and about 1 over each unknown's second derivative."""
        cdef Py_ssize_t k, j, n = self.n, size = (self.steps - 1) * n
        cdef double floor = self.floor, cost = self.steps * log1p(n * floor), mean, scale
        cdef double* x = self.x + n
        cdef double* ratio = self.ratio
        cdef double* gain = self.gain
        cdef double* row
        cdef double* adjoint
        self.place(z)
        self.find_images()
        for j in range(size + n):
            ratio[j] = 1 / max(ratio[j] + floor, 1e-290)
        for j in range(size):
            gain[j] = z[j] * ratio[j]
        for j in range(size + n):
            ratio[j] *= max(x[j], DBL_MIN)
        self.find_adjoints()
        with gil:  # NumPy's logarithm is vectorised
            np.log(self.ratios, self.ratios)
        for k in range(self.steps):
            cost += dot(n, x + k * n, ratio + k * n)
        for k in range(self.steps - 1):
            row, adjoint = ratio + k * n, self.adjoint + (k + 1) * n
            for j in range(n):  # a type that the next step needs far more of is stiff
                scaling[k * n + j] = 1 / (4 + (row[j] + fabs(row[j]))
                                          + 2 * (adjoint[j] + fabs(adjoint[j])))
            axpy(n, -1, adjoint, row)
            mean, scale = dot(n, row, x + k * n), 2 / dot(n, z + k * n, z + k * n)
            for j in range(n):
                gradient[k * n + j] = scale * z[k * n + j] * (row[j] - mean)
        return cost

    cdef void jvp(self, Py_ssize_t k, const double* z, const double* v) noexcept nogil:
        """after = S v, from the unknowns of point k to those of the next."""
        cdef Py_ssize_t j, n = self.n
        for j in range(n):
            self.before[j] = z[k * n + j] * v[j]
        self.step.jvp(self.states + (k + 1) * self.state_size, self.before, self.after,
                      self.scratch, NULL)
        for j in range(n):
            self.after[j] *= self.gain[(k + 1) * n + j]

    cdef void measure_growth(self, const double* z) noexcept nogil:
        """The power method along the path, with a little noise so that it misses no direction."""
        cdef Py_ssize_t k, j, n = self.n
        cdef double scale = 0, size, noise = 0
        for k in range(self.steps - 2):
            for j in range(n):
                noise += 0.618034 - (noise > -0.118034)  # the golden rotation, within ±½
                self.after[j] = (scale * self.after[j] if k else 0) + 1e-3 * noise
            size = dot(n, self.after, self.after)
            self.jvp(k, z, self.after)
            self.growth[k] = dot(n, self.after, self.after) / size
            scale = 1 / sqrt(self.growth[k] * size + 1e-300)

    cdef void sweep(self, const double* z, double* q, const double* scaling,
                    double levenberg) noexcept nogil:
        """q times the inverse Hessian. `levenberg` is added to its diagonal."""
        cdef Py_ssize_t k, j, n = self.n, last = self.steps - 2
        cdef double* damping = self.damping
        damping[last] = 0.5
        for k in range(last - 1, -1, -1):
            damping[k] = 1 / (1 + levenberg + self.growth[k] * (1 - damping[k + 1]))
            for j in range(n):
                self.before[j] = damping[k + 1] * self.gain[(k + 1) * n + j] * q[(k + 1) * n + j]
            self.step.vjp(self.states + (k + 1) * self.state_size, self.before, self.after,
                          self.scratch, NULL)
            for j in range(n):
                q[k * n + j] += z[k * n + j] * self.after[j]
        for k in range(last + 1):
            for j in range(n):
                q[k * n + j] *= damping[k] * scaling[k * n + j]
            if k:
                self.jvp(k - 1, z, q + (k - 1) * n)
                axpy(n, damping[k], self.after, q + k * n)


cdef struct History:
    double* moves
    double* changes  # of the gradient
    double* scaling
    double curvature[MEMORY]
    double scale, levenberg
    bint sweeps
    Py_ssize_t count, size


cdef void direction(History* h, Action cost, const double* z, const double* gradient,
                    double* q) noexcept nogil:
    """The two-loop recursion: the inverse Hessian that the history suggests, times the gradient."""
    cdef double alpha[MEMORY]
    cdef Py_ssize_t i, slot, size = h.size, first = max(0, h.count - MEMORY)
    memcpy(q, gradient, size * sizeof(double))
    for i in range(h.count - 1, first - 1, -1):
        slot = i % MEMORY
        alpha[slot] = dot(size, h.moves + slot * size, q) / h.curvature[slot]
        axpy(size, -alpha[slot], h.changes + slot * size, q)
    if h.sweeps:
        if h.count % 4 == 0:
            cost.measure_growth(z)
        cost.sweep(z, q, h.scaling, h.levenberg)
    else:
        for i in range(size):
            q[i] *= h.scale * h.scaling[i]
    for i in range(first, h.count):
        slot = i % MEMORY
        axpy(size, alpha[slot] - dot(size, h.changes + slot * size, q) / h.curvature[slot],
             h.moves + slot * size, q)


cdef void remember(History* h, const double* move, const double* change) noexcept nogil:
    cdef Py_ssize_t i, slot = h.count % MEMORY, size = h.size
    cdef double curvature = dot(size, move, change), weighted = 0
    if curvature > 0:
        memcpy(h.moves + slot * size, move, size * sizeof(double))
        memcpy(h.changes + slot * size, change, size * sizeof(double))
        for i in range(size):
            weighted += change[i] * change[i] * h.scaling[i]
        h.curvature[slot], h.scale = curvature, curvature / weighted
        h.count += 1


def descend(Step step, linearize, path, double tolerance, Py_ssize_t iterations, bint sweeps,
            double floor):
    """The path made cheaper, its cost, and whether that stopped falling by `tolerance` of itself.

    `linearize` serves for a heuristic with no compiled step, which cannot have `sweeps`. The path
    has at least two steps. The cost is that under (G + floor) / (1 + n floor).
    """
    cdef cnp.ndarray points = np.array(path, np.float64, order="C")
    cdef Action cost = Action(step, linearize, points, floor)
    cdef Py_ssize_t size = (cost.steps - 1) * cost.n, i, iteration
    cdef cnp.ndarray space = workspace((2 * MEMORY + 6) * size)
    cdef double* z = aligned(space)
    cdef double* trial = z + size
    cdef double* gradient = z + 2 * size
    cdef double* trial_gradient = z + 3 * size
    cdef double* q = z + 4 * size
    cdef History history
    cdef double recent[PATIENCE]
    cdef double value, trial_value = 0, slope, length
    cdef bint settled = False
    history.scaling, history.moves = z + 5 * size, z + 6 * size
    history.changes = history.moves + MEMORY * size
    history.scale, history.count, history.size = 0.3, 0, size
    history.sweeps, history.levenberg = sweeps and cost.compiled, 1e-2
    cdef Team team = open_team(1)
    with nogil:
        for i in range(size):
            z[i] = sqrt(max(cost.x[cost.n + i], floor / 10))
        value = cost.at(z, gradient, history.scaling)
        for iteration in range(iterations):
            settled = (iteration >= PATIENCE
                       and recent[iteration % PATIENCE] - value <= tolerance * value)
            if settled or stopped(&team):
                break
            recent[iteration % PATIENCE] = value
            direction(&history, cost, z, gradient, q)
            slope, length = dot(size, gradient, q), 1
            while length > 1e-12:
                for i in range(size):
                    trial[i] = z[i] - length * q[i]
                trial_value = cost.at(trial, trial_gradient, history.scaling)
                if trial_value <= value - 1e-4 * length * slope:
                    break
                length /= 4
                history.levenberg = min(8 * history.levenberg, 1)
            else:  # nothing is left but rounding, unless the history or the sweeps have misled
                settled = history.count == 0 and not history.sweeps
                if settled:
                    break
                history.scale, history.count, history.sweeps = 0.3, 0, False
                continue
            for i in range(size):
                q[i], gradient[i] = trial[i] - z[i], trial_gradient[i] - gradient[i]
            remember(&history, q, gradient)
            z, trial, gradient, trial_gradient = trial, z, trial_gradient, gradient
            value, history.levenberg = trial_value, max(0.7 * history.levenberg, 1e-5)
        cost.place(z)
    close_team()
    return points, value, settled
