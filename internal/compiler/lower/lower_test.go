package lower_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/lower/lowertest"
)

const declarations = `
var global = 1
func double[T int | float64](x T) T { return x + x }
func increment(p *int) int { *p++; return *p }
func factorial(n int) int { if n == 0 { return 1 }; return n * factorial(n-1) }
func sum(values ...int) int { return 0 }
func divide(a, b int) (quotient, remainder int) { quotient, remainder = a/b, a%b; return }
`

func TestAcceptedPrograms(t *testing.T) {
	// Each buffer access has one bounds check.
	type counts struct{ accesses, checks, loops int }
	for _, test := range []struct {
		name, body string
		expected   counts
	}{
		{"empty body", ``, counts{}},
		{"load and store", `k.A.Set(i, k.B.At(i))`, counts{2, 2, 0}},
		{"constant branch", `if false { k.A.Set(i, 1) }`, counts{}},
		{"constant divisor", `_ = i / 2`, counts{}},
		{"variable divisor", `_ = i / k.N`, counts{0, 1, 0}},
		{"signed shift count", `_ = 1 << i`, counts{0, 1, 0}},
		{"constant array index", `var a [4]int; a[3] = i`, counts{}},
		{"variable array index", `var a [4]int; a[i] = i`, counts{0, 1, 0}},
		{"unrolled for", `for j := -1; j <= 1; j++ { _ = k.A.At(i + j) }`, counts{3, 3, 0}},
		{"longest unrolled range", `for j := range 32 { _ = k.A.At(j) }`, counts{32, 32, 0}},
		{"shortest rolled range", `for j := range 33 { _ = k.A.At(j) }`, counts{1, 1, 1}},
		{"mutated counter", `for j := 0; j < 4; j++ { j++ }`, counts{0, 0, 1}},
		{"fallthrough", `switch i { case 0: fallthrough; case 1: k.A.Set(i, 1) }`, counts{2, 2, 0}},
		{"leading default", `switch i { default: _ = k.B.At(i); case 1: }`, counts{1, 1, 0}},
		{"generic call", `k.A.Set(double(i), int(double(1.5)))`, counts{1, 1, 0}},
		{"named results", `q, r := divide(i, k.N); _ = q + r`, counts{0, 2, 0}},
		{"propagated pointer", `x := i; increment(&x)`, counts{}},
		{"intrinsic", `_ = math.Sqrt(float64(i))`, counts{}},
		{"complex division", `z := complex(float64(i), 1); _ = z / z`, counts{}},
		{"panic", `if i < 0 { panic("negative") }`, counts{0, 1, 0}},
		{"work-group loop", `for y, x := range skein.Members2(4, 4) { _ = y + x }`, counts{0, 0, 2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			kernel, err := lowertest.TranslateBody(t, test.body, declarations)
			if err != nil {
				t.Fatal(err)
			}
			actual := counts{accesses: len(kernel.Accesses), checks: len(kernel.Checks)}
			ir.Walk(kernel.Body, func(s ir.Stmt) {
				if _, isLoop := s.(*ir.Loop); isLoop {
					actual.loops++
				}
			})
			if actual != test.expected {
				t.Errorf("counts are %+v, expected %+v", actual, test.expected)
			}
		})
	}
}

func TestRejectedPrograms(t *testing.T) {
	for _, test := range []struct{ body, expectedMessage string }{
		{`defer double(i)`, "cannot use defer"},
		{`go double(i)`, "cannot start goroutines"},
		{`goto end; end:`, "cannot use goto"},
		{`select {}`, "cannot use channels or select"},
		{`_ = []int{i}`, "cannot use the type []int"},
		{`var m map[int]int; _ = m`, "cannot use the type map[int]int"},
		{`func() {}()`, "cannot use the type func()"},
		{`_ = global`, "package-level variable global"},
		{`_ = sum(i)`, "variadic function sum"},
		{`_ = time.Now()`, "time.Now is not available"},
		{`_ = k.A == k.B`, "cannot compare buffers"},
		{`println(i)`, "cannot print"},
		{`panic(i)`, "only with a constant string"},
		{`var a [1 << 20]int; a[i] = 1`, "over the limit"},
		{`var a [2]*int; _ = a`, "only in a plain local variable"},
		{`p := &i; _ = &p`, "cannot point to a pointer"},
		{`x := i; _ = x + increment(&x)`, "Go does not specify the order"},
		{`var p *int; for j := range k.N { x := j; p = &x }; _ = p`, "may outlive the loop iteration"},
	} {
		t.Run(test.expectedMessage, func(t *testing.T) {
			_, err := lowertest.TranslateBody(t, test.body, declarations)
			compileError, ok := errors.AsType[*ir.Error](err)
			if !ok || !strings.Contains(compileError.Message, test.expectedMessage) {
				t.Fatalf("error is %v, expected %q", err, test.expectedMessage)
			}
			if compileError.Pos.Line != lowertest.BodyLine {
				t.Errorf("error is at line %d, expected %d", compileError.Pos.Line, lowertest.BodyLine)
			}
		})
	}
}

func TestRecursionIsRejected(t *testing.T) {
	_, err := lowertest.TranslateBody(t, `_ = factorial(i)`, declarations)
	if err == nil || !strings.Contains(err.Error(), "cannot be recursive") {
		t.Errorf("error is %v, expected a rejected recursion", err)
	}
}

func TestParametersHaveNamesAndOffsets(t *testing.T) {
	kernel := lowertest.MustTranslateBody(t, ``)
	parameters := slices.Concat(kernel.Slots, kernel.IntegerParameters)
	if len(parameters) != 3 {
		t.Fatalf("kernel has %d parameters, expected 3", len(parameters))
	}
	for i, name := range []string{"A", "B", "N"} {
		if p := parameters[i]; p.Name != name || p.Offset != 8*i {
			t.Errorf("parameter %d is %s at offset %d, expected %s at %d", i, p.Name, p.Offset, name, 8*i)
		}
	}
}

func TestWorkGroupSerialization(t *testing.T) {
	for body, expectSerial := range map[string]bool{
		`var a [8]int; for m := range skein.Members1(8) { a[m] = m }`:        false,
		`for m := range skein.Members1(8) { if m == i { continue } }`:        false,
		`for m := range skein.Members1(8) { if m == i { break } }`:           true,
		`var a [7000]int; for m := range skein.Members1(8) { a[m] = m }`:     true,
		`p := &i; p = &k.N; for m := range skein.Members1(8) { _ = m + *p }`: true,
	} {
		if reason := lowertest.MustTranslateBody(t, body).SerializationReason; (reason != nil) != expectSerial {
			t.Errorf("%s: serialization reason is %v, expected one: %t", body, reason, expectSerial)
		}
	}
}
