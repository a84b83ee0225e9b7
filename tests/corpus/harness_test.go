// Package corpus checks that kernel results are bitwise identical to Go's. Each case is a method that runs both inside
// a kernel and as native Go.
package corpus

import (
	"embed"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type input struct {
	A, B       int64
	X, Y, Z, W float64
}

// output records a sequence of values. NaNs are canonicalized.
type output struct {
	count int
	words [96]uint64
}

func (o *output) appendWord(w uint64) {
	o.words[o.count] = w
	o.count++
}

func (o *output) appendPair(a, b uint64) {
	o.appendWord(a)
	o.appendWord(b)
}

func (o *output) appendInt(n int) { o.appendWord(uint64(n)) }

func (o *output) appendBool(b bool) {
	if b {
		o.appendWord(1)
	} else {
		o.appendWord(0)
	}
}

func (o *output) appendFloat(f float64) {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	o.appendWord(math.Float64bits(f))
}

func (o *output) appendComplex(z complex128) {
	o.appendFloat(real(z))
	o.appendFloat(imag(z))
}

type evaluator interface{ eval(in input, o *output) }

type evaluateKernel[S evaluator] struct {
	In        skein.Buffer1[input]
	Out       skein.Buffer1[output]
	evaluator S
}

func (k evaluateKernel[S]) Run(i int) {
	var o output
	k.evaluator.eval(k.In.At(i), &o)
	k.Out.Set(i, o)
}

var (
	edgeInts = []int64{
		0, 1, -1, 2, -2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, -128, 255, 256, 32767, -32768, 65535,
		math.MaxInt32, math.MinInt32, math.MaxUint32, 1 << 32, 1<<53 + 1, math.MaxInt64, math.MinInt64,
	}
	edgeFloats = []float64{
		0, math.Copysign(0, -1), 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 1e-40, 1e-310, 5e-324, 3e38, 1e39, 1e308,
		-1e308, 1 << 52, 0.49999999999999994, math.Inf(1), math.Inf(-1), math.NaN(),
	}
)

// generateInputs returns every pair of edge values, followed by random values.
func generateInputs() []input {
	r := rand.New(rand.NewPCG(1, 2))
	float := func() float64 {
		if r.IntN(2) == 0 {
			return edgeFloats[r.IntN(len(edgeFloats))]
		}
		return r.NormFloat64() * 10
	}
	all := make([]input, 6000)
	for i := range all {
		in := &all[i]
		*in = input{
			int64(r.Uint64()) >> r.IntN(64),
			int64(r.Uint64()) >> r.IntN(64),
			float(),
			float(),
			float(),
			float(),
		}
		if n := len(edgeInts); i < n*n {
			in.A, in.B = edgeInts[i/n], edgeInts[i%n]
		}
		if n := len(edgeFloats); i < n*n {
			in.X, in.Y = edgeFloats[i/n], edgeFloats[i%n]
		}
	}
	return all
}

// testCase submits a kernel, and returns a function that compares its results with Go's.
type testCase func(*testing.T, *skein.Queue) (verify func())

// runCases runs cases on each back end. All are submitted before any is verified, so that SYCL compiles them together.
func runCases(t *testing.T, cases ...testCase) { runCasesByBackend(t, cases, cases) }

// runLargeCases is runCases for kernels that take SYCL about 10 s each to compile.
// SYCL runs every third of them, unless TEST_ALL_ON_SYCL is set.
func runLargeCases(t *testing.T, cases ...testCase) {
	var syclCases []testCase
	for i, c := range cases {
		if i%3 == 1 || os.Getenv("TEST_ALL_ON_SYCL") != "" {
			syclCases = append(syclCases, c)
		}
	}
	runCasesByBackend(t, cases, syclCases)
}

func runCasesByBackend(t *testing.T, allCases, syclCases []testCase) {
	runOnBackends := testenv.EveryBackend
	if testing.Short() {
		runOnBackends = testenv.EachBackend
	}
	runOnBackends(t, func(t *testing.T, b testenv.Backend) {
		cases := allCases
		if b == testenv.SYCL {
			cases = syclCases
		}
		err := skein.Run(func(q *skein.Queue) error {
			var verifiers []func()
			for _, submit := range cases {
				verifiers = append(verifiers, submit(t, q))
			}
			for _, verify := range verifiers {
				verify()
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

// newVerifier returns a function that calls check with the contents of b. skein.Run reports fence errors.
func newVerifier[T any](b skein.Buffer1[T], check func(actual []T)) (verify func()) {
	return func() {
		if actual, err := b.Fence().Wait(); err == nil {
			check(actual)
		}
	}
}

// newExactCase requires bitwise identical results from S in a kernel and in Go.
func newExactCase[S evaluator]() testCase { return newToleranceCase[S](0) }

// newToleranceCase allows an error of tolerance, which is relative for magnitudes above 1 and absolute otherwise.
func newToleranceCase[S evaluator](tolerance float64) testCase {
	isClose := func(actual, expected uint64) bool {
		g := math.Float64frombits(actual)
		w := math.Float64frombits(expected)
		return actual == expected ||
			tolerance > 0 && !math.IsInf(w, 0) && math.Abs(g-w) <= tolerance*max(math.Abs(w), 1)
	}
	return func(t *testing.T, q *skein.Queue) func() {
		var s S
		inputs := generateInputs()
		out := skein.NewBuffer1[output](q, len(inputs))
		q.For1(out.Range(), evaluateKernel[S]{In: skein.Buffer1From(q, inputs), Out: out})
		return newVerifier(out, func(actual []output) {
			reported := map[int]bool{}
			for i, in := range inputs {
				var expected output
				s.eval(in, &expected)
				if actual[i].count != expected.count || expected.count == 0 {
					t.Errorf("%T: input %+v produced %d values, expected %d", s, in, actual[i].count, expected.count)
					return
				}
				for j, w := range expected.words[:expected.count] {
					if g := actual[i].words[j]; !isClose(g, w) && !reported[j] {
						reported[j] = true
						t.Errorf("%T: %+v: value %d is %#x (%g), expected %#x (%g)", s, in, j, g,
							math.Float64frombits(g), w, math.Float64frombits(w))
					}
				}
			}
		})
	}
}
