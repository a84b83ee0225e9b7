// Package math32 provides float32 math functions for kernels. They behave like the functions of the same name in
// package math, and compile to single-precision code.
package math32

import (
	"embed"
	"math"

	"github.com/skein/skein/internal/compiler/source"
)

//go:embed math32.go
var files embed.FS

func init() { source.Register(files, 0) }

// Abs returns the absolute value of x.
func Abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// Acos returns the arccosine of x.
func Acos(x float32) float32 { return float32(math.Acos(float64(x))) }

// Asin returns the arcsine of x.
func Asin(x float32) float32 { return float32(math.Asin(float64(x))) }

// Atan returns the arctangent of x.
func Atan(x float32) float32 { return float32(math.Atan(float64(x))) }

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float32) float32 { return float32(math.Atan2(float64(y), float64(x))) }

// Cbrt returns the cube root of x.
func Cbrt(x float32) float32 { return float32(math.Cbrt(float64(x))) }

// Ceil returns x rounded up.
func Ceil(x float32) float32 { return float32(math.Ceil(float64(x))) }

// Copysign returns x with the sign of y.
func Copysign(x, y float32) float32 { return float32(math.Copysign(float64(x), float64(y))) }

// Cos returns the cosine of x.
func Cos(x float32) float32 { return float32(math.Cos(float64(x))) }

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float32) float32 { return float32(math.Cosh(float64(x))) }

// Erf returns the error function of x.
func Erf(x float32) float32 { return float32(math.Erf(float64(x))) }

// Erfc returns 1 - Erf(x).
func Erfc(x float32) float32 { return float32(math.Erfc(float64(x))) }

// Exp returns e to the power x.
func Exp(x float32) float32 { return float32(math.Exp(float64(x))) }

// Exp2 returns 2 to the power x.
func Exp2(x float32) float32 { return float32(math.Exp2(float64(x))) }

// Expm1 returns Exp(x) - 1.
func Expm1(x float32) float32 { return float32(math.Expm1(float64(x))) }

// Floor returns x rounded down.
func Floor(x float32) float32 { return float32(math.Floor(float64(x))) }

// Hypot returns the length of the vector (x, y).
func Hypot(x, y float32) float32 { return float32(math.Hypot(float64(x), float64(y))) }

// Log returns the natural logarithm of x.
func Log(x float32) float32 { return float32(math.Log(float64(x))) }

// Log10 returns the decimal logarithm of x.
func Log10(x float32) float32 { return float32(math.Log10(float64(x))) }

// Log1p returns Log(1 + x).
func Log1p(x float32) float32 { return float32(math.Log1p(float64(x))) }

// Log2 returns the binary logarithm of x.
func Log2(x float32) float32 { return float32(math.Log2(float64(x))) }

// Mod returns the remainder of x/y, with the sign of x.
func Mod(x, y float32) float32 { return float32(math.Mod(float64(x), float64(y))) }

// Pow returns x to the power y.
func Pow(x, y float32) float32 { return float32(math.Pow(float64(x), float64(y))) }

// Round returns the nearest integer, with halves rounded away from zero.
func Round(x float32) float32 { return float32(math.Round(float64(x))) }

// Sin returns the sine of x.
func Sin(x float32) float32 { return float32(math.Sin(float64(x))) }

// Sinh returns the hyperbolic sine of x.
func Sinh(x float32) float32 { return float32(math.Sinh(float64(x))) }

// Sqrt returns the square root of x.
func Sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// Tan returns the tangent of x.
func Tan(x float32) float32 { return float32(math.Tan(float64(x))) }

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float32) float32 { return float32(math.Tanh(float64(x))) }

// Trunc returns x rounded towards zero.
func Trunc(x float32) float32 { return float32(math.Trunc(float64(x))) }

// Inf returns +Inf, or -Inf for a negative sign.
func Inf(sign int) float32 { return float32(math.Inf(sign)) }

// IsInf reports whether x is an infinity of the given sign, or for sign 0 of either.
func IsInf(x float32, sign int) bool { return math.IsInf(float64(x), sign) }

// IsNaN reports whether x is not a number.
func IsNaN(x float32) bool { return math.IsNaN(float64(x)) }

// NaN returns a value that is not a number.
func NaN() float32 { return float32(math.NaN()) }
