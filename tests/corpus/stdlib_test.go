package corpus

import (
	"bytes"
	"go/importer"
	"go/token"
	"go/types"
	"math"
	"math/bits"
	"testing"

	"github.com/skein/skein/math32"
)

func TestExactFunctionsOfMathAndBits(t *testing.T) {
	runLargeCases(t, newExactCase[exactMath](), newExactCase[specialCases](), newExactCase[bitCounts](),
		newExactCase[wordArithmetic]())
}

// A function that a new Go release adds must be added to this file, and therefore to the kernel library.
func TestEveryFunctionOfMathAndBitsIsCompared(t *testing.T) {
	text, err := source.ReadFile("stdlib_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"math", "math/bits"} {
		pkg, err := importer.ForCompiler(token.NewFileSet(), "source", nil).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			_, isFunction := pkg.Scope().Lookup(name).(*types.Func)
			if isFunction && token.IsExported(name) && !bytes.Contains(text, []byte(pkg.Name()+"."+name+"(")) {
				t.Errorf("%s.%s is not compared with Go's", path, name)
			}
		}
	}
}

type exactMath struct{}

func (exactMath) eval(in input, o *output) {
	x, y, f, g := in.X, in.Y, float32(in.X), float32(in.Y)
	whole, part := math.Modf(x)
	fraction, exp := math.Frexp(x)
	for _, v := range [...]float64{
		math.Abs(x), math.Sqrt(x), math.Floor(x), math.Ceil(x), math.Trunc(x), math.Round(x), math.RoundToEven(x),
		math.Copysign(x, y), math.Max(x, y), math.Min(x, y), math.Dim(x, y), math.Mod(x, y), math.FMA(x, y, in.Z),
		math.Inf(int(in.A)), math.NaN(), math.Ldexp(x, int(in.A%3000)), math.Logb(x), math.Nextafter(x, y), whole, part,
		fraction, float64(math.Nextafter32(f, g)), math.Float64frombits(uint64(in.A)),
		float64(math.Float32frombits(uint32(in.A))),
	} {
		o.appendFloat(v)
	}
	for _, v := range [...]float32{
		math32.Abs(f), math32.Sqrt(f), math32.Floor(f), math32.Ceil(f), math32.Trunc(f), math32.Round(f),
		math32.Copysign(f, g), math32.Mod(f, g), math32.Inf(-1), math32.NaN(),
	} {
		o.appendFloat(float64(v))
	}
	for _, b := range [...]bool{
		math.IsNaN(x),
		math.IsInf(x, int(in.A%2)),
		math.Signbit(x),
		math32.IsNaN(f),
		math32.IsInf(f, 1),
	} {
		o.appendBool(b)
	}
	o.appendFloat(math.Pow10(int(in.A % 400)))
	o.appendFloat(math.Pow10(int(in.B)))
	o.appendFloat(math.Remainder(x, y))
	o.appendFloat(math.Ldexp(x, int(in.A>>2)))
	o.appendFloat(math.Ldexp(math.Float64frombits(uint64(in.B)), int(in.A%1100)))
	if !math.IsNaN(x) {
		o.appendPair(math.Float64bits(x), uint64(math.Float32bits(f)))
	}
	o.appendInt(exp)
	o.appendInt(math.Ilogb(x))
}

// specialCases has the values at 0, 1, infinities and NaN that Go documents for the inexact functions.
type specialCases struct{}

func (specialCases) eval(in input, o *output) {
	arguments := [...]float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.NaN(), 0.5, -0.5, 3, -3,
		-4}
	x, y := arguments[uint(in.A)%12], arguments[uint(in.B)%12]
	order := int(in.B % 4)
	sin, cos := math.Sincos(x)
	logGamma, _ := math.Lgamma(x)
	for _, value := range [...]float64{
		math.Sin(x), math.Cos(x), math.Tan(x), sin, cos, math.Asin(x), math.Acos(x), math.Atan(x), math.Atan2(x, y),
		math.Sinh(x), math.Cosh(x), math.Tanh(x), math.Asinh(x), math.Acosh(x), math.Atanh(x),
		math.Exp(x), math.Exp2(x), math.Expm1(x), math.Log(x), math.Log2(x), math.Log10(x), math.Log1p(x),
		math.Pow(x, y), math.Cbrt(x), math.Hypot(x, y), math.Erf(x), math.Erfc(x), math.Erfinv(x), math.Erfcinv(x),
		math.Gamma(x), logGamma, math.J0(x), math.J1(x), math.Jn(order, x), math.Y0(x), math.Y1(x), math.Yn(order, x),
	} {
		if value != 0 && math.Abs(value) != 1 && math.Abs(value) <= math.MaxFloat64 {
			value = math.Copysign(2, value) // only the sign of an ordinary result is compared
		}
		o.appendFloat(value)
	}
}

type bitCounts struct{}

func (bitCounts) eval(in input, o *output) {
	a, shift := uint64(in.A), int(in.B)
	a8, a16, a32, word := uint8(a), uint16(a), uint32(a), uint(a)
	for _, count := range [...]int{
		bits.Len(word), bits.Len8(a8), bits.Len16(a16), bits.Len32(a32), bits.Len64(a), bits.LeadingZeros(word),
		bits.LeadingZeros8(a8), bits.LeadingZeros16(a16), bits.LeadingZeros32(a32), bits.LeadingZeros64(a),
		bits.TrailingZeros(word), bits.TrailingZeros8(a8), bits.TrailingZeros16(a16), bits.TrailingZeros32(a32),
		bits.TrailingZeros64(a), bits.OnesCount(word), bits.OnesCount8(a8), bits.OnesCount16(a16),
		bits.OnesCount32(a32), bits.OnesCount64(a),
	} {
		o.appendInt(count)
	}
	for _, value := range [...]uint64{
		uint64(bits.RotateLeft(word, shift)), uint64(bits.RotateLeft8(a8, shift)),
		uint64(bits.RotateLeft16(a16, shift)), uint64(bits.RotateLeft32(a32, shift)), bits.RotateLeft64(a, shift),
		uint64(bits.Reverse(word)), uint64(bits.Reverse8(a8)), uint64(bits.Reverse16(a16)), uint64(bits.Reverse32(a32)),
		bits.Reverse64(a), uint64(bits.ReverseBytes(word)), uint64(bits.ReverseBytes16(a16)),
		uint64(bits.ReverseBytes32(a32)), bits.ReverseBytes64(a),
	} {
		o.appendWord(value)
	}
}

func (o *output) appendUnsignedPair[T uint | uint32](a, b T) { o.appendPair(uint64(a), uint64(b)) }

type wordArithmetic struct{}

func (wordArithmetic) eval(in input, o *output) {
	a, b, carry := uint64(in.A), uint64(in.B), uint64(in.B>>3&1)
	a32, b32 := uint32(a), uint32(b)
	o.appendPair(bits.Add64(a, b, carry))
	o.appendPair(bits.Sub64(a, b, carry))
	o.appendPair(bits.Mul64(a, b))
	o.appendUnsignedPair(bits.Add(uint(a), uint(b), uint(carry)))
	o.appendUnsignedPair(bits.Sub(uint(a), uint(b), uint(carry)))
	o.appendUnsignedPair(bits.Mul(uint(a), uint(b)))
	o.appendUnsignedPair(bits.Add32(a32, b32, uint32(carry)))
	o.appendUnsignedPair(bits.Sub32(a32, b32, uint32(carry)))
	o.appendUnsignedPair(bits.Mul32(a32, b32))
	if b32 != 0 {
		o.appendPair(bits.Div64(a%b, a*31, b))
		o.appendPair(bits.Rem64(a, a*17, b), uint64(bits.Rem(uint(a), uint(a*17), uint(b))))
		o.appendUnsignedPair(bits.Div(uint(a%b), uint(a*31), uint(b)))
		o.appendUnsignedPair(bits.Div32(a32%b32, a32*31, b32))
		o.appendWord(uint64(bits.Rem32(a32, a32*17, b32)))
	}
}
