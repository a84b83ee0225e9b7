#define INLINE static inline __attribute__((always_inline))
#define ZERO(T) ((T){0})
#define NO_INLINE static __attribute__((noinline))
#define PURE_FUNCTION static __attribute__((const, noinline))
#define LOAD_FLAG(address) (*(address))
#define leading_zeros(x) ((x) ? __builtin_clzll(x) : 64)
#define ones_count(x) __builtin_popcountll(x)
#define multiply_high(x, y) ((u64)((unsigned __int128)(x) * (y) >> 64))
#define REINTERPRET(name, From, To) \
  INLINE To name(From x) { To y; __builtin_memcpy(&y, &x, sizeof y); return y; }
REINTERPRET(float32bits, float, unsigned)
REINTERPRET(float32frombits, unsigned, float)
REINTERPRET(float64bits, double, unsigned long long)
REINTERPRET(float64frombits, unsigned long long, double)

// gcc 12 turns a*b-c beside a*b+c into one fused instruction, even with
// contraction off. The barrier hides the product from that pattern.
#if __GNUC__ >= 12 && !defined(__clang__) && !FAST_MATH
#define ROUNDED(product) __builtin_assoc_barrier(product)
#else
#define ROUNDED(product) (product)
#endif

#if FAST_MATH
#include <limits.h>
#endif
#if defined(__GLIBC__) && defined(__x86_64__) && !defined(__clang__)
#define VECTOR_VARIANTS __attribute__((simd("notinbranch")))
#else
#define VECTOR_VARIANTS
#endif

#define UNROLL(factor) PRAGMA(GCC unroll factor)
// clang would unroll a short loop completely before it vectorizes, and the loop would stay scalar.
#ifdef __clang__
#define VECTORIZE(factor) PRAGMA(clang loop vectorize(assume_safety) unroll(disable))
#define UNROLL_LATE(factor)
#else
#define VECTORIZE(factor) PRAGMA(GCC ivdep) UNROLL(factor)
#define UNROLL_LATE(factor) UNROLL(factor)
#endif

#if !defined(HAS_MASKED_VECTORS) && defined(__AVX512F__)
#define HAS_MASKED_VECTORS 1
#elif !defined(HAS_MASKED_VECTORS)
#define HAS_MASKED_VECTORS 0
#endif

// mask is 0 in an active lane, and -1 in a lane that is masked off.
#define clear_masked_f32(value, mask) float32frombits(float32bits(value) & ~(int)(mask))
#define clear_masked_f64(value, mask) float64frombits(float64bits(value) & ~(long long)(mask))

INLINE int hide_value(int value) {
  __asm__("" : "+r"(value));
  return value;
}

#define prevent_vectorization() __asm__("")
#define prefetch(address, byte_offset) __builtin_prefetch((const char*)(address) + (byte_offset))

// Prefetches byte_count bytes, a page after address.
INLINE void prefetch_stream(const void* address, unsigned long long byte_count) {
  for (unsigned long long offset = 0; offset < byte_count; offset += 64) prefetch(address, 4096 + offset);
}
