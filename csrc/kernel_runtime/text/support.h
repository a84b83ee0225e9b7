typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define UNLIKELY(condition) __builtin_expect((condition) != 0, 0)
#define PRAGMA(text) _Pragma(#text)
// The threads of a failed work-group that passed their own checks have no fault to report.
#define NO_CHECK (1ll << 62)

// Go's integers wrap, so arithmetic is done in W, which is unsigned and too
// wide for C to promote.
#define INTEGER(T, W, BITS, SIGNED) \
  INLINE T neg_##T(T a) { return (T)(0 - (W)a); } \
  INLINE T not_##T(T a) { return (T)~a; } \
  INLINE T add_##T(T a, T b) { return (T)((W)a + (W)b); } \
  INLINE T sub_##T(T a, T b) { return (T)((W)a - (W)b); } \
  INLINE T mul_##T(T a, T b) { return (T)((W)a * (W)b); } \
  INLINE T div_##T(T a, T b) { return SIGNED && b == (T)-1 ? neg_##T(a) : (T)(a / b); } \
  INLINE T rem_##T(T a, T b) { return SIGNED && b == (T)-1 ? (T)0 : (T)(a % b); } \
  INLINE T and_##T(T a, T b) { return a & b; } \
  INLINE T or_##T(T a, T b) { return a | b; } \
  INLINE T xor_##T(T a, T b) { return a ^ b; } \
  INLINE T shl_##T(T a, u64 n) { return n < BITS ? (T)((W)a << n) : (T)0; } \
  INLINE T shr_##T(T a, u64 n) { return n < BITS ? (T)(a >> n) : SIGNED ? (T)(a >> (BITS - 1)) : (T)0; }
INLINE i64 min_i64(i64 a, i64 b) { return b < a ? b : a; }
INLINE i64 max_i64(i64 a, i64 b) { return a < b ? b : a; }
INTEGER(i8, u32, 8, 1)
INTEGER(i16, u32, 16, 1)
INTEGER(i32, u32, 32, 1)
INTEGER(i64, u64, 64, 1)
INTEGER(u8, u32, 8, 0)
INTEGER(u16, u32, 16, 0)
INTEGER(u32, u32, 32, 0)
INTEGER(u64, u64, 64, 0)

// The two comparisons disagree only on NaN and on zeros of opposite sign.
// Joining their answers' bits then gives NaN, or the negative zero.
#define FLOAT(BITS) \
  INLINE f##BITS min_f##BITS(f##BITS a, f##BITS b) { \
    return float##BITS##frombits(float##BITS##bits(a < b ? a : b) | float##BITS##bits(b < a ? b : a)); \
  } \
  INLINE f##BITS max_f##BITS(f##BITS a, f##BITS b) { return -min_f##BITS(-a, -b); }
FLOAT(32)
FLOAT(64)

