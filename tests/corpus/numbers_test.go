package corpus

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/math32"
)

func TestNumbers(t *testing.T) {
	runLargeCases(t,
		newExactCase[evaluatorPair[integers[int8], integers[uint8]]](),
		newExactCase[evaluatorPair[integers[int16], integers[uint16]]](),
		newExactCase[evaluatorPair[integers[rune], integers[uint32]]](),
		newExactCase[evaluatorPair[integers[ticks], integers[uint]]](),
		newExactCase[evaluatorPair[floats[float32], floats[metres]]](),
		newExactCase[complexes](),
		newExactCase[constants](),
	)
}

type (
	ticks  int64
	metres float64
)

type evaluatorPair[A, B evaluator] struct {
	a A
	b B
}

func (s evaluatorPair[A, B]) eval(in input, o *output) {
	s.a.eval(in, o)
	s.b.eval(in, o)
}

type integers[T skein.Integer] struct{}

func (integers[T]) eval(in input, o *output) {
	a, b, count := T(in.A), T(in.B), uint64(in.B)
	for _, v := range [...]T{
		a + b, a - b, a * b, -a, ^a, +a, a & b, a | b, a ^ b, a &^ b, min(a, b), max(a, b, 5), a << count, a >> count,
		a << (in.B & 127), a >> uint8(in.B), 1 << (count % 70), a / 7, a % 7, (a + 1) / 2, a * a >> 3,
	} {
		o.appendWord(uint64(v))
	}
	if b != 0 {
		o.appendWord(uint64(a / b))
		o.appendWord(uint64(a % b))
	}
	o.appendBool(a < b)
	o.appendBool(a >= b)
	o.appendBool(a+1 > a)
	o.appendBool(a == b || a > b && a != 0)
	o.appendWord(uint64(int8(a)) ^ uint64(uint16(a)) ^ uint64(int32(b)))
	o.appendFloat(float64(a))
	o.appendFloat(float64(float32(a)))
	a += b
	a <<= 1
	a--
	a &^= 4
	a *= 3
	a >>= 1
	a |= 1
	a ^= b
	a %= 100
	o.appendWord(uint64(a))
}

type floats[T ~float32 | ~float64] struct{}

func (floats[T]) eval(in input, o *output) {
	x, y, z := T(in.X), T(in.Y), T(in.Z)
	for _, v := range [...]T{
		x + y, x - y, x * y, x / y, -x, 0 - x, x + 0, x * 0, x*y + z, x*y - z*z, x + y + z, x + (y + z), x / 3, x * 0.1,
		min(x, y), max(x, y), min(x, y, z), max(x, 0), min(0, x), T(1) / 3, x * 1e-10,
	} {
		o.appendFloat(float64(v))
	}
	for _, b := range [...]bool{x < y, x <= y, x > y, x >= y, x == y, x != y, !(x < y)} {
		o.appendBool(b)
	}
	if x > -100 && x < 100 {
		o.appendInt(int(x))
		o.appendInt(int(int8(x)))
		o.appendInt(int(uint32(x * x)))
	}
	if x >= 0 && x < 1e19 {
		o.appendWord(uint64(x))
	}
	x++
	x /= y
	o.appendFloat(float64(float32(x)))
}

type complexes struct{}

func (complexes) eval(in input, o *output) {
	a, b := complex(in.X, in.Y), complex(in.Z, in.W)
	c, d := complex64(a), complex(float32(in.Z), float32(in.W))
	for _, z := range [...]complex128{a + b, a - b, a * b, -a, a * 2i, a*b + a} {
		o.appendComplex(z)
	}
	for _, z := range [...]complex64{c + d, c - d, c * d, -c, c * (1 + 0.1i), complex(imag(c), real(d))} {
		o.appendComplex(complex128(z))
	}
	o.appendBool(a == b)
	o.appendBool(c != d)
	a++
	a *= a
	o.appendComplex(a)
}

func TestComplexDivision(t *testing.T) { runCases(t, newExactCase[complexQuotients]()) }

type complexQuotients struct{}

func (complexQuotients) eval(in input, o *output) {
	a, b := complex(in.X, in.Y), complex(in.Z, in.W)
	o.appendComplex(a / b)
	o.appendComplex(a / 3)
	o.appendComplex(complex128(complex64(a) / complex64(b)))
}

type weekday uint8

const (
	monday weekday = iota + 1
	_
	wednesday
	huge = 1 << 200
)

type constants struct{}

func (constants) eval(in input, o *output) {
	const third, local = 1.0 / 3, wednesday * 2
	var tiny float32 = 1e-45
	o.appendInt(huge>>198 + int(local+monday) + len("text") + 'a' + len([4]int{}) + bits.UintSize)
	o.appendWord(math.MaxUint64)
	o.appendInt(math.MinInt64)
	o.appendFloat(float64(tiny) + float64(float32(0.1)+float32(in.X)*third))
	o.appendFloat(in.X * (0.1 + 0.2) * (7 / 2) * (7 / 2.0))
	o.appendFloat(float64(float32(1 + 1.0/(1<<24) + 1.0/(1<<60))))
	o.appendFloat(-0.0)
	for _, c := range [...]float64{
		math.E, math.Pi, math.Pi / 180, math.Phi, math.Sqrt2, math.SqrtE, math.SqrtPi, math.SqrtPhi, math.Ln2,
		math.Log2E, math.Ln10, math.Log10E, math.MaxFloat32, math.MaxFloat64, math.SmallestNonzeroFloat32,
		math.SmallestNonzeroFloat64, math.MaxInt, math.MinInt, math.MaxUint, math.MaxInt8, math.MinInt8, math.MaxUint8,
		math.MaxInt16, math.MinInt16, math.MaxUint16, math.MaxInt32, math.MinInt32, math.MaxUint32,
	} {
		o.appendFloat(c)
	}
}

// Transcendental functions may differ in their least significant bits.
func TestTranscendentals(t *testing.T) {
	runCases(t, newToleranceCase[transcendentals](1e-12), newToleranceCase[transcendentals32](2e-6),
		newToleranceCase[bessels](1e-12))
}

// bessels covers each algorithm of the Bessel functions that Skein implements for SYCL, which lacks them.
type bessels struct{}

func (bessels) eval(in input, o *output) {
	// Go's math.J1 returns the wrong sign for negative arguments near zero.
	x := [...]float64{
		float64(in.A%10000) / 101,
		math.Abs(float64(in.A%1000)) * 1e-11,
		float64(in.A % 1000000),
		math.Inf(int(in.A)),
		math.NaN(),
	}[uint(in.B)%5]
	n := int(in.B / 5 % 70)
	if x < 1e-6 {
		n = max(n, -n)
	}
	for _, v := range [...]float64{math.J0(x), math.J1(x), math.Jn(n, x), math.Y0(x), math.Y1(x), math.Yn(n%20, x)} {
		o.appendFloat(v)
	}
}

type transcendentals struct{}

func (transcendentals) eval(in input, o *output) {
	x, y, n := float64(in.A%1000)/101, float64(in.B%1000)/97, int(in.B%5)
	sin, cos := math.Sincos(x)
	gamma, sign := math.Lgamma(x)
	for _, v := range [...]float64{
		math.Sin(x), math.Cos(x), math.Tan(x), math.Asin(x), math.Acos(x), math.Atan(x), math.Atan2(x, y), sin, cos,
		math.Sinh(x), math.Cosh(x), math.Tanh(x), math.Asinh(x), math.Acosh(x), math.Atanh(x), math.Exp(x),
		math.Exp2(x), math.Expm1(x), math.Log(x), math.Log2(x), math.Log10(x), math.Log1p(x), math.Pow(x, y),
		math.Cbrt(x), math.Hypot(x, y), math.Erf(x), math.Erfc(x), math.Erfinv(x / 9), math.Erfcinv(y / 5),
		math.Gamma(x), gamma, float64(sign), math.J0(x), math.J1(x), math.Jn(n, x), math.Y0(x), math.Y1(x),
		math.Yn(n, x),
	} {
		o.appendFloat(v)
	}
}

type transcendentals32 struct{}

func (transcendentals32) eval(in input, o *output) {
	x, y := float32(in.A%1000)/101, float32(in.B%1000)/97
	for _, v := range [...]float32{
		math32.Sin(x), math32.Cos(x), math32.Tan(x), math32.Asin(x), math32.Acos(x), math32.Atan(x), math32.Atan2(x, y),
		math32.Sinh(x), math32.Cosh(x), math32.Tanh(x), math32.Exp(x), math32.Exp2(x), math32.Expm1(x), math32.Log(x),
		math32.Log2(x), math32.Log10(x), math32.Log1p(x), math32.Pow(x, y), math32.Cbrt(x), math32.Hypot(x, y),
		math32.Erf(x), math32.Erfc(x),
	} {
		o.appendFloat(float64(v))
	}
}

type formula[T comparable] interface{ compute(a, b, c T) T }

type elementwise[T comparable, F formula[T]] struct {
	Out, In skein.Buffer1[T]
	formula F
}

func (k elementwise[T, F]) Run(i int) {
	k.Out.Set(i, k.formula.compute(k.In.At(i), k.In.At(i+1), k.In.At(i+2)))
}

type multiplyAdd[T skein.Number] struct{}

func (multiplyAdd[T]) compute(a, b, c T) T { return a*b + c }

type multiply[T skein.Number] struct{}

func (multiply[T]) compute(a, b, _ T) T { return a * b }

type butterfly struct{}

func (butterfly) compute(a, b, c [2]float32) [2]float32 {
	return [2]float32{a[0]*b[0] - c[0], a[1]*b[1] + c[1]}
}

// These loops are simple enough to be vectorized, and vectorizers have separate rules for fusing multiply-add.
func TestVectorizedCodeDoesNotFuseMultiplyAdd(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	randomComplex := func() complex128 { return complex(r.NormFloat64(), r.NormFloat64()) }
	runCases(t,
		newVectorizedCase[float32, multiplyAdd[float32]](r.Float32),
		newVectorizedCase[complex128, multiplyAdd[complex128]](randomComplex),
		newVectorizedCase[complex128, multiply[complex128]](randomComplex),
		newVectorizedCase[complex64, multiplyAdd[complex64]](func() complex64 { return complex64(randomComplex()) }),
		newVectorizedCase[[2]float32, butterfly](func() [2]float32 { return [2]float32{r.Float32(), r.Float32()} }),
	)
}

func newVectorizedCase[T comparable, F formula[T]](generate func() T) testCase {
	var f F
	in := make([]T, 2502)
	expected := make([]T, 2500)
	for i := range in {
		in[i] = generate()
	}
	for i := range expected {
		expected[i] = f.compute(in[i], in[i+1], in[i+2])
	}
	return func(t *testing.T, q *skein.Queue) func() {
		out := skein.NewBuffer1[T](q, len(expected))
		q.For1(out.Range(), elementwise[T, F]{Out: out, In: skein.Buffer1From(q, in)})
		return newVerifier(out, func(actual []T) {
			if !slices.Equal(actual, expected) {
				t.Errorf("%T differs from Go", f)
			}
		})
	}
}
