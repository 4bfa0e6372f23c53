/* The kernels of rhs_fast, for C and C++. rhs_fast.get_include() names this folder, and there is
   nothing to link.

   Open a handle while you hold the GIL. Every other call needs no GIL, allocates nothing, works in
   your buffers and returns a status. A handle never changes, so threads may share it; each thread
   brings its own outputs, scratch and bit generator. After any status but RHS_OK the outputs mean
   nothing.

   A handle carries the table of functions, so no file needs an initialisation of its own. A file
   that only uses handles may define RHS_NO_PYTHON, and then needs no Python headers. */
#ifndef RHS_FAST_H
#define RHS_FAST_H

#ifndef RHS_NO_PYTHON
#include <Python.h>
#endif
#include <stddef.h>
#include <stdint.h>

/* Code built with this header runs on any rhs_fast of the same major and no lower minor version. */
#define RHS_API_MAJOR 1
#define RHS_API_MINOR 1

#define RHS_ALL_CORES (-1) /* for `workers`: what Python uses by default */

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rhs_status {
    RHS_OK = 0,
    RHS_BAD_HANDLE = 1,
    RHS_NULL_POINTER = 2,
    RHS_BAD_SIZE = 3,
    RHS_SMALL_SCRATCH = 4,
    RHS_OVERLAP = 5,
    RHS_BAD_POPULATION = 6,
    RHS_BAD_COUNTS = 7,
    RHS_BAD_INDEX = 8,
    RHS_TOO_MANY_STATES = 9,
    RHS_UNDEFINED = 10,
    RHS_BAD_STRING = 11,
    RHS_BAD_FITNESS = 12,
    RHS_NO_FITNESS = 13,
    RHS_FITNESS_FAILED = 14,
    RHS_BAD_VERSION = 15
} rhs_status;

/* What a status means, as a constant string. */
static inline const char *rhs_status_text(int status) {
    switch (status) {
    case RHS_OK: return "success";
    case RHS_BAD_HANDLE: return "the handle is null, or of another kind than this call takes";
    case RHS_NULL_POINTER: return "a buffer or the bit generator is null";
    case RHS_BAD_SIZE: return "a size does not agree with the handle's";
    case RHS_SMALL_SCRATCH: return "the scratch has fewer bytes than the handle asks for";
    case RHS_OVERLAP: return "an output or the scratch overlaps another buffer";
    case RHS_BAD_POPULATION:
        return "p must be finite and non-negative: proportions that sum to 1, or whole counts";
    case RHS_BAD_COUNTS: return "the counts must be non-negative and sum to r";
    case RHS_BAD_INDEX: return "the index is not that of a state of the lattice";
    case RHS_TOO_MANY_STATES: return "the lattice has 2^63 states or more, so indices do not fit";
    case RHS_UNDEFINED: return "G is 0/0 at this population: none of its members leaves offspring";
    case RHS_BAD_STRING: return "a digit is outside its alphabet, or a bit after the last locus is set";
    case RHS_BAD_FITNESS: return "fitness must be finite, and at least 0 for proportional selection";
    case RHS_NO_FITNESS: return "the landscape is a Python function: write the fitness yourself";
    case RHS_FITNESS_FAILED: return "the compiled fitness function failed";
    case RHS_BAD_VERSION:
        return "the handle is of another version of the C interface: rebuild against this rhs_fast";
    default: return "unknown status";
    }
}

typedef struct rhs_heuristic rhs_heuristic; /* G, on population vectors */
typedef struct rhs_lattice rhs_lattice;     /* the populations of r members over n types */
typedef struct rhs_chain rhs_chain;         /* Q, for G and r */
typedef struct rhs_breeder rhs_breeder;     /* G, on strings */
typedef struct rhs_algorithm rhs_algorithm; /* G with its replacement rule, on counts */
struct bitgen;                              /* NumPy's bitgen_t */

/* What a handle's buffers must hold. A size that does not apply is 0. */
typedef struct rhs_sizes {
    int64_t n;       /* types */
    int64_t r;       /* members; for a breeder, the most parents */
    int64_t states;  /* of the lattice; 0 if there are 2^63 or more */
    int64_t length;  /* digits in a string */
    int64_t words;   /* in a packed string */
    int64_t scratch; /* bytes, enough for any call on the handle, at any alignment */
} rhs_sizes;

/* Private: call the functions after it. A new minor version only appends to the table. */
typedef struct rhs_api {
    int major, minor;
    rhs_heuristic *(*open_heuristic)(void *, int);
    rhs_lattice *(*open_lattice)(int64_t, int64_t);
    rhs_chain *(*open_chain)(void *, int64_t);
    rhs_breeder *(*open_breeder)(void *, int64_t, int);
    struct bitgen *(*bit_generator)(void *);
    void (*close)(void *);
    rhs_sizes (*sizes_of)(const void *);
    rhs_status (*step)(const rhs_heuristic *, const double *, double *, int64_t, void *, int64_t);
    rhs_status (*sample)(const rhs_lattice *, const double *, int64_t *, int64_t, struct bitgen *,
                         void *, int64_t);
    rhs_status (*rank)(const rhs_lattice *, const int64_t *, int64_t, int64_t *);
    rhs_status (*unrank)(const rhs_lattice *, int64_t, int64_t *, int64_t);
    rhs_status (*transition_row)(const rhs_chain *, int64_t, double *, int64_t, void *, int64_t);
    rhs_status (*pack_strings)(const rhs_breeder *, const uint8_t *, uint64_t *, int64_t, int64_t);
    rhs_status (*unpack_strings)(const rhs_breeder *, const uint64_t *, uint8_t *, int64_t, int64_t);
    rhs_status (*evaluate_strings)(const rhs_breeder *, const uint64_t *, double *, int64_t, void *,
                                   int64_t);
    rhs_status (*breed_strings)(const rhs_breeder *, const uint64_t *, const double *, int64_t,
                                uint64_t *, int64_t, struct bitgen *, void *, int64_t);
    rhs_algorithm *(*open_algorithm)(void *, int64_t);
    rhs_status (*advance_counts)(const rhs_algorithm *, int64_t *, int64_t, struct bitgen *, void *,
                                 int64_t);
    rhs_status (*replace_strings)(const rhs_breeder *, uint64_t *, double *, int64_t,
                                  const uint64_t *, const double *, int64_t, struct bitgen *, void *,
                                  int64_t);
} rhs_api;

#define RHS_API_OF(handle) (*(const rhs_api *const *)(const void *)(handle))
#define RHS_SERVES(api) ((api)->major == RHS_API_MAJOR && (api)->minor >= RHS_API_MINOR)
/* Another module may have opened the handle, so each call checks its version. */
#define RHS_CALL(name, handle, ...)                      \
    (!(handle)                         ? RHS_BAD_HANDLE  \
     : !RHS_SERVES(RHS_API_OF(handle)) ? RHS_BAD_VERSION \
                                       : RHS_API_OF(handle)->name(handle, __VA_ARGS__))

/* ---- With the GIL. On failure these return NULL (rhs_import: -1) with an exception set. ---- */
#ifndef RHS_NO_PYTHON

static inline const rhs_api *rhs_find_api(void) {
    PyObject *module = PyImport_ImportModule("rhs_fast.embedding");
    if (!module) return NULL;
    Py_DECREF(module);
    const rhs_api *api = (const rhs_api *)PyCapsule_Import("rhs_fast.embedding._API", 0);
    if (!api || RHS_SERVES(api)) return api;
    PyErr_Format(PyExc_ImportError,
                 "this module was built for version %d.%d of the C interface of rhs_fast, but the "
                 "installed rhs_fast has version %d.%d: rebuild the module against it",
                 RHS_API_MAJOR, RHS_API_MINOR, api->major, api->minor);
    return NULL;
}

/* Check the version. Opening does so too; call this when your module loads to fail sooner. */
static inline int rhs_import(void) { return rhs_find_api() ? 0 : -1; }

/* With `workers` = 1 a call stays on your thread. With more, a long one starts and joins threads. */
static inline rhs_heuristic *rhs_open_heuristic(PyObject *G, int workers) {
    const rhs_api *api = rhs_find_api();
    return api ? api->open_heuristic(G, workers) : NULL;
}

static inline rhs_lattice *rhs_open_lattice(int64_t n, int64_t r) {
    const rhs_api *api = rhs_find_api();
    return api ? api->open_lattice(n, r) : NULL;
}

static inline rhs_chain *rhs_open_chain(PyObject *G, int64_t r) {
    const rhs_api *api = rhs_find_api();
    return api ? api->open_chain(G, r) : NULL;
}

/* An Algorithm, or a heuristic with the paper's rule, for populations of r members. */
static inline rhs_algorithm *rhs_open_algorithm(PyObject *algorithm, int64_t r) {
    const rhs_api *api = rhs_find_api();
    return api ? api->open_algorithm(algorithm, r) : NULL;
}

/* For populations of at most r parents. G may be an Algorithm, as rhs_replace_strings needs. */
static inline rhs_breeder *rhs_open_breeder(PyObject *G, int64_t r, int workers) {
    const rhs_api *api = rhs_find_api();
    return api ? api->open_breeder(G, r, workers) : NULL;
}

/* The state of a numpy.random Generator or BitGenerator, valid while you keep that alive. Hold its
   bit generator's lock if another thread may use it. A call that draws advances it by four words. */
static inline struct bitgen *rhs_bit_generator(PyObject *rng) {
    const rhs_api *api = rhs_find_api();
    return api ? api->bit_generator(rng) : NULL;
}

#endif

/* ---- With the GIL or without ---- */

/* Release a handle of any kind, once no thread uses it. Takes the GIL itself. NULL is ignored,
   and so is a handle of another major version, whose table cannot be read. */
static inline void rhs_close(void *handle) {
    if (handle && RHS_API_OF(handle)->major == RHS_API_MAJOR) RHS_API_OF(handle)->close(handle);
}

/* The sizes of a handle of any kind; all 0 for NULL, or where calls would give RHS_BAD_VERSION. */
static inline rhs_sizes rhs_sizes_of(const void *handle) {
    rhs_sizes none = {0, 0, 0, 0, 0, 0};
    return handle && RHS_SERVES(RHS_API_OF(handle)) ? RHS_API_OF(handle)->sizes_of(handle) : none;
}

/* out[n] = G(p[n]), where p is proportions or counts. */
static inline rhs_status rhs_step(const rhs_heuristic *G, const double *p, double *out, int64_t n,
                                  void *scratch, int64_t bytes) {
    return RHS_CALL(step, G, p, out, n, scratch, bytes);
}

/* counts[n] = how many of r independent draws from p[n] are of each type. */
static inline rhs_status rhs_sample(const rhs_lattice *lattice, const double *p, int64_t *counts,
                                    int64_t n, struct bitgen *bits, void *scratch, int64_t bytes) {
    return RHS_CALL(sample, lattice, p, counts, n, bits, scratch, bytes);
}

/* *index = the place of counts[n] in ascending lexicographic order. */
static inline rhs_status rhs_rank(const rhs_lattice *lattice, const int64_t *counts, int64_t n,
                                  int64_t *index) {
    return RHS_CALL(rank, lattice, counts, n, index);
}

/* counts[n] = the population with this index. */
static inline rhs_status rhs_unrank(const rhs_lattice *lattice, int64_t index, int64_t *counts,
                                    int64_t n) {
    return RHS_CALL(unrank, lattice, index, counts, n);
}

/* row[states] = the probability that each population follows the one with this index. */
static inline rhs_status rhs_transition_row(const rhs_chain *chain, int64_t index, double *row,
                                            int64_t states, void *scratch, int64_t bytes) {
    return RHS_CALL(transition_row, chain, index, row, states, scratch, bytes);
}

/* digits[count][length] to strings[count][words]. Each digit has a field of 1, 2, 4 or 8 bits, the
   fewest that hold the largest alphabet. Locus 0 is at the top of word 0; spare bits are zero. */
static inline rhs_status rhs_pack_strings(const rhs_breeder *breeder, const uint8_t *digits,
                                          uint64_t *strings, int64_t count, int64_t length) {
    return RHS_CALL(pack_strings, breeder, digits, strings, count, length);
}

/* strings[count][words] to digits[count][length]. */
static inline rhs_status rhs_unpack_strings(const rhs_breeder *breeder, const uint64_t *strings,
                                            uint8_t *digits, int64_t count, int64_t length) {
    return RHS_CALL(unpack_strings, breeder, strings, digits, count, length);
}

/* fitness[count] = G's landscape at strings[count][words]. */
static inline rhs_status rhs_evaluate_strings(const rhs_breeder *breeder, const uint64_t *strings,
                                              double *fitness, int64_t count, void *scratch,
                                              int64_t bytes) {
    return RHS_CALL(evaluate_strings, breeder, strings, fitness, count, scratch, bytes);
}

/* One generation: children[count][words], each an independent draw from G of parents[r][words].
   Selection reads fitness[r], which may come from rhs_evaluate_strings or from your own code. */
static inline rhs_status rhs_breed_strings(const rhs_breeder *breeder, const uint64_t *parents,
                                           const double *fitness, int64_t r, uint64_t *children,
                                           int64_t count, struct bitgen *bits, void *scratch,
                                           int64_t bytes) {
    return RHS_CALL(breed_strings, breeder, parents, fitness, r, children, count, bits, scratch,
                    bytes);
}

/* One generation of the algorithm: counts[n], which sum to r, become the next population's. */
static inline rhs_status rhs_advance_counts(const rhs_algorithm *algorithm, int64_t *counts,
                                            int64_t n, struct bitgen *bits, void *scratch,
                                            int64_t bytes) {
    return RHS_CALL(advance_counts, algorithm, counts, n, bits, scratch, bytes);
}

/* The replacement rule of a breeder opened with an Algorithm: strings[r][words] and fitness[r]
   become the survivors. r is the handle's, and `count` the number of offspring that the rule asks
   for. The children are those of one call of rhs_breed_strings, in their order. */
static inline rhs_status rhs_replace_strings(const rhs_breeder *breeder, uint64_t *strings,
                                             double *fitness, int64_t r, const uint64_t *children,
                                             const double *child_fitness, int64_t count,
                                             struct bitgen *bits, void *scratch, int64_t bytes) {
    return RHS_CALL(replace_strings, breeder, strings, fitness, r, children, child_fitness, count,
                    bits, scratch, bytes);
}

#undef RHS_CALL
#undef RHS_SERVES
#undef RHS_API_OF

#ifdef __cplusplus
}
#endif
#endif
