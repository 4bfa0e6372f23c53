# distutils: define_macros = CYTHON_CCOMPLEX=0 NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION
"""Path tracking for the eigenvectors of a tensor: Σ T[k, i, j] y_i y_j = λ y_k.

The system is homogeneous in z = (y, λ), so z is kept at length 1 and no path goes to infinity.
With w = s / (1 - s) falling from ∞ to 0, the paths solve

    T(y, y)_k - λ y_k + w γ (y_k² - λ y_k) = 0,

and begin at the 2^n - 1 non-zero vectors of zeros and ones, with λ = 1. For all but finitely many
angles of γ no two paths meet, and every isolated solution ends one. Time is -log w, in which the
approach to a singular end is as smooth as the rest.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport exp, fabs, pow, sqrt

from rhs_fast._core.parallel cimport Team, close_team, open_team, parallel, worker_count
from rhs_fast._core.vectors cimport doubles

cnp.import_array()

cdef enum:
    SIZE = 17  # the most unknowns
    MOST_STEPS = 4000

cdef double FIRST_TIME = -14

ctypedef double complex number

ctypedef struct Job:
    const double* T
    int n, marks
    number gamma
    double accuracy  # what a prediction may miss by
    const double* times
    number* found

# The derivative by z, with a last row that keeps steps orthogonal to z, as LU factors.
ctypedef struct Factors:
    number lu[SIZE][SIZE]
    int pivot[SIZE]


cdef inline double size_of(number a) noexcept nogil:
    return fabs(a.real) + fabs(a.imag)


cdef inline double length(const number* z, int count) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(count):
        total += z[i].real * z[i].real + z[i].imag * z[i].imag
    return sqrt(total)


cdef bint factor(Factors* f, int size) noexcept nogil:
    cdef int i, j, k, best
    cdef number ratio
    for k in range(size):
        best = k
        for i in range(k + 1, size):
            if size_of(f.lu[i][k]) > size_of(f.lu[best][k]):
                best = i
        f.pivot[k] = best
        if not size_of(f.lu[best][k]) > 1e-150:
            return False
        for j in range(size):
            f.lu[k][j], f.lu[best][j] = f.lu[best][j], f.lu[k][j]
        f.lu[k][k] = 1 / f.lu[k][k]
        for i in range(k + 1, size):
            ratio = f.lu[i][k] * f.lu[k][k]
            f.lu[i][k] = ratio
            for j in range(k + 1, size):
                f.lu[i][j] = f.lu[i][j] - ratio * f.lu[k][j]
    return True


cdef void solve(const Factors* f, int size, number* b) noexcept nogil:
    cdef int i, j
    for i in range(size):
        b[i], b[f.pivot[i]] = b[f.pivot[i]], b[i]
        for j in range(i):
            b[i] = b[i] - f.lu[i][j] * b[j]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            b[i] = b[i] - f.lu[i][j] * b[j]
        b[i] = b[i] * f.lu[i][i]


cdef bint directions(const Job* job, const number* z, const number* patch, double time,
                     number* newton, number* tangent) noexcept nogil:
    """Newton's step towards the path, and the path's derivative by time."""
    cdef Factors f
    cdef int n = job.n, i, j, k
    cdef double real, imag
    cdef number w = job.gamma * exp(-time), half, total
    cdef const double* row = job.T
    for k in range(n):
        total = 0
        for i in range(n):
            real = imag = 0
            for j in range(n):
                real += row[j] * z[j].real
                imag += row[j] * z[j].imag
            row += n
            half.real, half.imag = real, imag
            total = total + half * z[i]
            f.lu[k][i] = half + half
        tangent[k] = w * z[k] * (z[k] - z[n])
        newton[k] = z[n] * z[k] - total - tangent[k]
        f.lu[k][k] = f.lu[k][k] - z[n] + w * (z[k] + z[k] - z[n])
        f.lu[k][n] = -z[k] - w * z[k]
    for i in range(n + 1):
        f.lu[n][i] = patch[i].conjugate()
    newton[n] = tangent[n] = 0
    if not factor(&f, n + 1):
        return False
    solve(&f, n + 1, newton)
    solve(&f, n + 1, tangent)
    return True


cdef double advance(const Job* job, number* z, number* slope, double time,
                    double step) noexcept nogil:
    """A Runge-Kutta step and Newton's corrections. Returns the miss, or inf with z unchanged."""
    cdef number y[SIZE]
    cdef number total[SIZE]
    cdef number newton[SIZE]
    cdef number tangent[SIZE]
    cdef int size = job.n + 1, i, stage, _
    cdef double part, miss = 0, correction, previous = 4 * job.accuracy
    for i in range(size):
        tangent[i] = total[i] = slope[i]
    for stage in range(3):
        part = step if stage == 2 else step / 2
        for i in range(size):
            y[i] = z[i] + part * tangent[i]
        if not directions(job, y, z, time + part, newton, tangent):
            return 1e300
        for i in range(size):
            total[i] = total[i] + (1.0 if stage == 2 else 2.0) * tangent[i]
    for i in range(size):
        y[i] = z[i] + step / 6 * total[i]
    for _ in range(3):
        part = 1 / length(y, size)
        for i in range(size):
            y[i] = part * y[i]
        if not directions(job, y, y, time + step, newton, tangent):
            return 1e300
        correction = length(newton, size)
        if not correction < previous:
            return 1e300
        miss, previous = max(miss, correction), correction / 8
        for i in range(size):
            y[i] = y[i] + newton[i]
        if correction < 1e-3 * job.accuracy:
            for i in range(size):
                z[i], slope[i] = y[i], tangent[i]
            return miss
    return 1e300


cdef void follow(void* context, ptrdiff_t path, int worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef number z[SIZE]
    cdef number newton[SIZE]
    cdef number slope[SIZE]
    cdef int size = job.n + 1, i, mark = 0, _
    cdef double time = FIRST_TIME, step = 2, taken, miss
    for i in range(size):
        z[i] = 1 if i == job.n else (path + 1) >> i & 1
    for _ in range(3):
        directions(job, z, z, time, newton, slope)
        taken = 1 / length(z, size)
        for i in range(size):
            z[i] = taken * (z[i] + newton[i])
    for _ in range(MOST_STEPS):
        taken = min(step, job.times[mark] - time)
        miss = advance(job, z, slope, time, taken)
        if miss > 1:
            step = taken / 3
            if step < (1e-9 if time < 12 else 1e-3):  # late on, it is rounding that stops a path
                return
            continue
        time += taken
        if taken == step:
            step *= min(2.5, 0.8 * pow(job.accuracy / (miss + 1e-300), 0.2))
        if time >= job.times[mark] - 1e-12:
            for i in range(size):
                job.found[(path * job.marks + mark) * size + i] = z[i]
            mark += 1
            if mark == job.marks:
                return


def track(cnp.ndarray T not None, cnp.ndarray times not None, number gamma, double accuracy,
          workers):
    """Each path's z at each of the times, and NaN from where it could not be followed."""
    cdef Job job
    job.n, job.marks, job.gamma, job.accuracy = len(T), len(times), gamma, accuracy
    if job.n >= SIZE:
        raise ValueError(f"paths can be tracked for at most {SIZE - 1} types")
    cdef Py_ssize_t paths = (1 << job.n) - 1
    cdef cnp.ndarray found = np.full((paths, job.marks, job.n + 1), np.nan, complex)
    job.T, job.times, job.found = doubles(T), doubles(times), <number*>cnp.PyArray_DATA(found)
    cdef int threads = worker_count(workers)
    cdef Team team = open_team(threads if job.n > 4 else 1)
    with nogil:
        parallel(&team, follow, &job, paths)
    close_team()
    return found
