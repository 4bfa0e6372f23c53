/* The systems are too small for vectors to run along their rows, so each lane follows a path of its
   own, with its own time, step and pivots. No lane's result depends on the others. */
#define number ISA(number_t)
typedef struct {
    vec re, im;
} number;

/* a + b x, for real b and for complex b */
INLINE number ISA(along)(number a, vec b, number x) {
    return (number){a.re + b * x.re, a.im + b * x.im};
}
INLINE number ISA(madd)(number a, number b, number x) {
    return (number){a.re + b.re * x.re - b.im * x.im, a.im + b.re * x.im + b.im * x.re};
}
INLINE number ISA(times)(number a, number b) {
    return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
INLINE number ISA(negated)(number a) { return (number){-a.re, -a.im}; }
INLINE vec ISA(square)(number a) { return a.re * a.re + a.im * a.im; }
INLINE number ISA(where)(ivec mask, number yes, number no) {
    return (number){vwhere(mask, yes.re, no.re), vwhere(mask, yes.im, no.im)};
}

static vec ISA(length)(const number *z, int size) {
    vec total = {0};
    for (int i = 0; i < size; i++) total += ISA(square)(z[i]);
    for (int lane = 0; lane < W; lane++) total[lane] = sqrt(total[lane]);
    return total;
}

/* Gaussian elimination, for the two columns after A's own. A singular A gives NaN. */
static void ISA(solve)(number A[SIZE][SIZE + 2], int size, number *first, number *second) {
    for (int k = 0; k < size; k++) {
        vec largest = ISA(square)(A[k][k]), pivot = vsplat(k);
        for (int i = k + 1; i < size; i++) {
            vec here = ISA(square)(A[i][k]);
            pivot = vwhere((ivec)(here > largest), vsplat(i), pivot);
            largest = vwhere((ivec)(here > largest), here, largest);
        }
        for (int i = k + 1; i < size; i++) {
            ivec swap = (ivec)(pivot == vsplat(i));
            for (int j = vany(swap) ? size + 1 : -1; j >= k; j--) {
                number upper = A[k][j], lower = A[i][j];
                A[k][j] = ISA(where)(swap, lower, upper), A[i][j] = ISA(where)(swap, upper, lower);
            }
        }
        number inverse = {A[k][k].re / largest, -A[k][k].im / largest};
        for (int j = k + 1; j < size + 2; j++) A[k][j] = ISA(times)(A[k][j], inverse);
        for (int i = k + 1; i < size; i++) {
            number ratio = ISA(negated)(A[i][k]);
            for (int j = k + 1; j < size + 2; j++) A[i][j] = ISA(madd)(A[i][j], ratio, A[k][j]);
        }
    }
    for (int i = size - 1; i >= 0; i--) {
        number a = A[i][size], b = A[i][size + 1];
        for (int j = size - 1; j > i; j--) {
            a = ISA(madd)(a, ISA(negated)(A[i][j]), first[j]);
            b = ISA(madd)(b, ISA(negated)(A[i][j]), second[j]);
        }
        first[i] = a, second[i] = b;
    }
}

/* Newton's step towards the path, and the path's derivative by time, both orthogonal to `patch`. */
static void ISA(directions)(const rhs_homotopy *job, const number *z, const number *patch, vec w,
                            number *newton, number *tangent) {
    const int n = job->n;
    const double *entry = job->T;
    const vec one = vsplat(1);
    const number zero = {{0}, {0}}, pull = {w * job->gamma_real, w * job->gamma_imag};
    number A[SIZE][SIZE + 2];
    for (int k = 0; k < n; k++) {
        number image = zero;
        for (int i = 0; i < n; i++) {
            number half = zero;
            for (int j = 0; j < n; j++) half = ISA(along)(half, vsplat(*entry++), z[j]);
            image = ISA(madd)(image, half, z[i]);
            A[k][i] = ISA(along)(half, one, half);
        }
        number gap = ISA(along)(z[k], -one, z[n]), pulled = ISA(times)(pull, z[k]);
        A[k][k] = ISA(madd)(ISA(along)(A[k][k], -one, z[n]), pull, ISA(along)(gap, one, z[k]));
        A[k][n] = ISA(negated)(ISA(along)(z[k], one, pulled));
        A[k][n + 2] = ISA(times)(pulled, gap);
        A[k][n + 1] = ISA(madd)(ISA(negated)(ISA(along)(image, one, A[k][n + 2])), z[n], z[k]);
    }
    for (int i = 0; i <= n; i++) A[n][i] = (number){patch[i].re, -patch[i].im};
    A[n][n + 1] = A[n][n + 2] = zero;
    ISA(solve)(A, n + 1, newton, tangent);
}

/* A Runge-Kutta step and Newton's corrections. Returns the miss, or inf with z unchanged.
   A step of 0 only corrects, from however far. */
static vec ISA(advance)(const rhs_homotopy *job, number *z, number *slope, vec time, vec step,
                        ivec pending) {
    const int size = job->n + 1;
    number y[SIZE], total[SIZE], newton[SIZE], tangent[SIZE];
    vec middle = {0}, end = {0}, miss = {0}, result = vsplat(INFINITY);
    for (int lane = 0; lane < W; lane++) {
        middle[lane] = exp(-time[lane] - step[lane] / 2);
        end[lane] = exp(-time[lane] - step[lane]);
    }
    for (int i = 0; i < size; i++) tangent[i] = total[i] = slope[i];
    for (int stage = 0; stage < 3; stage++) {
        const int last = stage == 2;
        for (int i = 0; i < size; i++) y[i] = ISA(along)(z[i], last ? step : step / 2, tangent[i]);
        ISA(directions)(job, y, z, last ? end : middle, newton, tangent);
        const vec weight = vsplat(last ? 1 : 2);
        for (int i = 0; i < size; i++) total[i] = ISA(along)(total[i], weight, tangent[i]);
    }
    for (int i = 0; i < size; i++) y[i] = ISA(along)(z[i], step / 6, total[i]);
    vec allowed = vwhere((ivec)(step > vsplat(0)), vsplat(4 * job->accuracy), vsplat(1));
    for (int round = 0; round < 3 && vany(pending); round++) {
        vec shrink = 1 / ISA(length)(y, size);
        for (int i = 0; i < size; i++) y[i] = (number){y[i].re * shrink, y[i].im * shrink};
        ISA(directions)(job, y, y, end, newton, tangent);
        vec correction = ISA(length)(newton, size);
        pending &= (ivec)(correction < allowed);
        miss = round ? miss : correction, allowed = correction / 8;
        ivec arrived = pending & (ivec)(correction < vsplat(1e-3 * job->accuracy));
        for (int i = 0; i < size; i++) {
            y[i] = ISA(along)(y[i], vsplat(1), newton[i]);
            z[i] = ISA(where)(arrived, y[i], z[i]);
            slope[i] = ISA(where)(arrived, tangent[i], slope[i]);
        }
        result = vwhere(arrived, miss, result), pending &= ~arrived;
    }
    return result;
}

static void ISA(follow)(const rhs_homotopy *job, ptrdiff_t next, ptrdiff_t stop) {
    const int size = job->n + 1;
    number z[SIZE] = {{{0}, {0}}}, slope[SIZE] = {{{0}, {0}}};
    Path paths[W];
    for (ivec busy = {0}; next < stop || vany(busy);) {
        vec time = {0}, taken = {0};
        for (int lane = 0; lane < W; lane++) {
            Path *path = paths + lane;
            if (busy[lane]) {
                taken[lane] = fmin(path->step, job->times[path->mark] - path->time);
            } else if (next < stop) {
                *path = (Path){next++, FIRST_TIME, 2, 0, 0}, busy[lane] = -1;
                for (int i = 0; i < size; i++) {
                    z[i].re[lane] = i == job->n || (next >> i & 1);
                    z[i].im[lane] = slope[i].re[lane] = slope[i].im[lane] = 0;
                }
            }
            time[lane] = busy[lane] ? path->time : 0;
        }
        vec miss = ISA(advance)(job, z, slope, time, taken, busy);
        for (int lane = 0; lane < W; lane++) {
            if (!busy[lane]) continue;
            Path *path = paths + lane;
            if (++path->steps > MOST_STEPS) busy[lane] = 0;
            if (miss[lane] > 1) { /* late on, it is rounding that stops a path */
                path->step = taken[lane] / 3;
                if (path->step < (path->time < 12 ? 1e-9 : 1e-3)) busy[lane] = 0;
                continue;
            }
            path->time += taken[lane];
            if (taken[lane] == path->step)
                path->step *= fmin(2.5, 0.8 * pow(job->accuracy / (miss[lane] + 1e-300), 0.2));
            if (path->time < job->times[path->mark] - 1e-12) continue;
            double *found = job->found + 2 * size * (path->index * job->marks + path->mark);
            for (int i = 0; i < size; i++) *found++ = z[i].re[lane], *found++ = z[i].im[lane];
            if (++path->mark == job->marks) busy[lane] = 0;
        }
    }
}
#undef number
