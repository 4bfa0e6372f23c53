/* The logarithm of a ratio. A family of kernels includes this once per instruction set. */

/* log(a / b) = e log 2 + 2z (1 + z²/3 + z⁴/5 + ...) for positive normal numbers, where 2^e b is
   nearest to a and z = (a - 2^e b) / (a + 2^e b), so |z| < 0.21. */
typedef struct {
    vec value, e, z;
    vec rest; /* the series after its 1 */
} ISA(logarithm);

/* The error is under |z|^(2 TERMS + 3), so it vanishes quickly as a nears b. */
INLINE ISA(logarithm) ISA(log_of_ratio)(vec a, vec b, const int TERMS) {
    const uint64_t bias = (uint64_t)2048 << 52;
    uvec biased = ((uvec)a - (uvec)b + bias + ((uint64_t)1 << 51)) >> 52;
    vec e = (vec)(biased | (uvec)vsplat(0x1p52)) - (0x1p52 + 2048);
    vec near = (vec)((uvec)b + (biased << 52) - bias), z = (a - near) / (a + near), y = z * z;
    vec series = vsplat(1.0 / (2 * TERMS + 1));
    UNROLL for (int k = TERMS - 1; k; k--) series = series * y + 1.0 / (2 * k + 1);
    return (ISA(logarithm)){e * 0.69314718055994531 + z * (2 + (y + y) * series), e, z, y * series};
}
