/* Which instruction set the vector kernels use: the widest that the processor has, or a narrower
   one named in RHS_FAST_ISA (baseline, avx2, avx512). */
#ifndef RHS_CPU_H
#define RHS_CPU_H

#include <stdlib.h>
#include <string.h>

enum { RHS_BASELINE, RHS_AVX2, RHS_AVX512 };

static inline int rhs_detect_isa(void) {
    int isa = RHS_BASELINE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
        isa = RHS_AVX2;
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
            isa = RHS_AVX512;
    }
#endif
    const char *asked = getenv("RHS_FAST_ISA");
    if (asked && !strcmp(asked, "baseline")) return RHS_BASELINE;
    if (asked && !strcmp(asked, "avx2") && isa > RHS_AVX2) return RHS_AVX2;
    return isa;
}

#endif
