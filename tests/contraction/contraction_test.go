// Package contraction tests binaries in which the Go compiler fuses multiply-add.
package contraction

import (
	"embed"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/cpuid/v2"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// This test builds the other tests with GOAMD64=v3, and runs them on the devices that execute Go code.
func TestWithFusedMultiplyAdd(t *testing.T) {
	if testing.Short() || runtime.GOARCH != "amd64" || cpuid.CPU.X64Level() < 3 {
		t.Skip("this needs a second build, and an x86-64-v3 CPU")
	}
	goCommand := testenv.Program(t, "go")
	variables := []string{"GOAMD64=v3", "TEST_BACKEND=go"}
	output := testenv.Output(t,
		testenv.Command(t, variables, goCommand, "test", "-vet=off", "-short", "-v", "-count=1", "."))
	if !strings.Contains(output, "the compiler fuses multiply-add: true") {
		t.Errorf("the compiler did not fuse multiply-add:\n%s", output)
	}
	// Only the oracle's package is compiled without fusion, so the corpus runs in the interpreter.
	// The oracle's complex division is in package runtime, and stays fused.
	testenv.Output(t, testenv.Command(t, variables, goCommand, "test", "-vet=off", "-short", "-count=1",
		"-gcflags=-d=fmahash=qn", "-skip=TestComplexDivision", "../corpus"))
}

type multiplyAdd struct {
	Output        skein.Buffer1[float64]
	Scale, Offset float64
}

//go:noinline
func (k multiplyAdd) compute(i int) float64 { return k.Scale*float64(i) + k.Offset }

func (k multiplyAdd) Run(i int) { k.Output.Set(i, k.compute(i)) }

// probability combines as the union of independent events.
type probability struct{ Value float64 }

func (p probability) Combine(other probability) probability {
	return probability{p.Value + other.Value - p.Value*other.Value}
}

// roundedProbability has an explicit conversion, which forbids fusion.
type roundedProbability probability

func (p roundedProbability) Combine(other roundedProbability) roundedProbability {
	return roundedProbability{p.Value + other.Value - float64(p.Value*other.Value)}
}

func TestKernelsRoundEachProduct(t *testing.T) {
	const itemCount = 1000
	for name, options := range map[string][]skein.Option{
		"go device":     {skein.WithDevices("go")},
		"no C compiler": {skein.WithDevices("cpu"), skein.WithLogLevel("error"), skein.WithCacheDir(t.TempDir())},
	} {
		t.Setenv("SKEIN_CC", "absent-compiler")
		err := skein.Run(func(q *skein.Queue) error {
			k := multiplyAdd{skein.NewBuffer1[float64](q, itemCount), 0.1, -0.3}
			q.For1(k.Output.Range(), k)
			actual, err := k.Output.Fence().Wait()
			fuses := false
			for i, value := range actual {
				expected := float64(k.Scale*float64(i)) + k.Offset
				fuses = fuses || k.compute(i) != expected
				if value != expected {
					t.Fatalf("%s: output[%d] is %v, expected %v", name, i, value, expected)
				}
			}
			t.Log("the compiler fuses multiply-add:", fuses)
			return err
		}, options...)
		if err != nil {
			t.Fatal(err)
		}
	}
}

type union struct {
	Result skein.Reduction[probability]
	Offset int
}

func computeProbability(i, offset int) float64 { return 1 / float64(3+i+offset) }

func (k union) Run(i int) { k.Result.Combine(probability{computeProbability(i, k.Offset)}) }

// With two items on two ranks, the host applies Combine to both values.
func TestHostCombineRoundsEachProduct(t *testing.T) {
	err := skein.Run(func(q *skein.Queue) error {
		for offset := range 100 {
			result := skein.NewScalar[probability](q)
			q.For1(skein.Span(0, 2), union{skein.Reduce(result, probability{}), offset})
			actual, err := result.Fence().Wait()
			if err != nil {
				return err
			}
			expected := roundedProbability{computeProbability(0, offset)}.Combine(
				roundedProbability{computeProbability(1, offset)})
			if actual.Value != expected.Value {
				t.Errorf("offset %d: probability is %v, expected %v", offset, actual.Value, expected.Value)
			}
		}
		return nil
	}, skein.WithRanks(2), skein.WithDevices("cpu"), skein.WithCacheDir(testenv.CacheDir()))
	if err != nil {
		t.Fatal(err)
	}
}
