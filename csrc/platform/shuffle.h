/* Moving numbers between lanes. A family of kernels includes this once per instruction set. */
#undef EVEN
#undef ODD
#if W == 8
#define EVEN 0, 2, 4, 6, 8, 10, 12, 14
#define ODD 1, 3, 5, 7, 9, 11, 13, 15
#elif W == 4
#define EVEN 0, 2, 4, 6
#define ODD 1, 3, 5, 7
#else
#define EVEN 0, 2
#define ODD 1, 3
#endif
#ifdef __clang__
#define PICK(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define PICK(a, b, lanes) __builtin_shuffle(a, b, (ivec){lanes})
#endif

/* Transpose a matrix of COLUMNS columns that fills COUNT vectors. Both are powers of two. */
INLINE void ISA(transpose)(vec *a, const int COUNT, const int COLUMNS) {
    UNROLL for (int round = 1; round < COLUMNS; round *= 2) {
        vec b[W];
        UNROLL for (int i = 0; i < COUNT / 2; i++) {
            b[i] = PICK(a[2 * i], a[2 * i + 1], EVEN);
            b[i + COUNT / 2] = PICK(a[2 * i], a[2 * i + 1], ODD);
        }
        UNROLL for (int i = 0; i < COUNT; i++) a[i] = b[i];
    }
}

/* Lane i of the result is the sum of the i-th run of COUNT numbers in COUNT vectors. */
INLINE vec ISA(sum_runs_in)(vec *a, const int COUNT) {
    UNROLL for (int count = COUNT / 2; count; count /= 2) UNROLL for (int i = 0; i < count; i++)
        a[i] = PICK(a[2 * i], a[2 * i + 1], EVEN) + PICK(a[2 * i], a[2 * i + 1], ODD);
    return a[0];
}

/* Lane i of the result is the sum of a[i]. */
INLINE vec ISA(sum_each)(vec a[W]) { return ISA(sum_runs_in)(a, W); }
