/* Which instruction set the vector kernels use: the widest that the processor has, or a narrower
   one named in RHS_FAST_ISA (baseline, avx2, avx512). */
#ifndef RHS_CPU_H
#define RHS_CPU_H

#include <stdlib.h>
#include <string.h>

enum { RHS_BASELINE, RHS_AVX2, RHS_AVX512 };

/* The compiler may use any feature that a target in each_isa.h names or implies, and a virtual
   machine may hide any one of them, so each is asked for. */
#define RHS_HAS(feature) __builtin_cpu_supports(feature)

static inline int rhs_detect_isa(void) {
    int isa = RHS_BASELINE;
#ifdef __x86_64__
    if (RHS_HAS("sse3") && RHS_HAS("ssse3") && RHS_HAS("sse4.1") && RHS_HAS("sse4.2") &&
        RHS_HAS("popcnt") && RHS_HAS("avx") && RHS_HAS("avx2") && RHS_HAS("fma") &&
        RHS_HAS("bmi") && RHS_HAS("bmi2")) {
        isa = RHS_AVX2;
        if (RHS_HAS("avx512f") && RHS_HAS("avx512dq") && RHS_HAS("avx512bw") && RHS_HAS("avx512vl"))
            isa = RHS_AVX512;
    }
#endif
    const char *asked = getenv("RHS_FAST_ISA");
    if (asked && !strcmp(asked, "baseline")) return RHS_BASELINE;
    if (asked && !strcmp(asked, "avx2") && isa > RHS_AVX2) return RHS_AVX2;
    return isa;
}

#endif
