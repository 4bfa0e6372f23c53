/* Compile one family of kernels once per instruction set.

       #define RHS_KERNELS "family_kernels.h"
       #include "platform/each_isa.h"
       void family_run(...) { DISPATCH(run)(...); }

   Inside the kernels' file, W is the number of doubles in a `vec` (see simd.h), and every function
   is named through ISA(name). NEON is the baseline on Arm. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "platform/cpu.h"
#include "platform/sizes.h"

#define INLINE static inline __attribute__((always_inline, unused))
#define RHS_PRAGMA(text) _Pragma(#text)
#define UNROLL RHS_PRAGMA(GCC unroll 64)
#ifdef __clang__
#define RHS_TARGET(set) \
    RHS_PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#define RHS_TARGET_END RHS_PRAGMA(clang attribute pop)
#else
#define RHS_TARGET(set) RHS_PRAGMA(GCC push_options) RHS_PRAGMA(GCC target(set))
#define RHS_TARGET_END RHS_PRAGMA(GCC pop_options)
#endif

#define W 2
#define ISA(name) name##_baseline
#include "platform/simd.h"
#include RHS_KERNELS
#undef W
#undef ISA

#ifdef __x86_64__
RHS_TARGET("avx2,fma,bmi,bmi2,popcnt")
#define W 4
#define ISA(name) name##_avx2
#include "platform/simd.h"
#include RHS_KERNELS
#undef W
#undef ISA
RHS_TARGET_END

RHS_TARGET("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi,bmi2,popcnt")
#define W 8
#define ISA(name) name##_avx512
#include "platform/simd.h"
#include RHS_KERNELS
#undef W
#undef ISA
RHS_TARGET_END

static int rhs_isa;
__attribute__((constructor)) static void rhs_pick_isa(void) {
    __builtin_cpu_init();
    rhs_isa = rhs_detect_isa();
}

#define DISPATCH(name) \
    (rhs_isa == RHS_AVX512 ? name##_avx512 : rhs_isa == RHS_AVX2 ? name##_avx2 : name##_baseline)
#else
#define DISPATCH(name) name##_baseline
#endif
