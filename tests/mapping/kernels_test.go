// Package mapping tests mappers, mixed devices and memory limits through the public API.
package mapping

import (
	"embed"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

//go:embed kernels_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

func TestMain(m *testing.M) {
	// A test that is relaunched under MPI keeps its inherited cache directory.
	if os.Getenv("SKEIN_CACHE_DIR") == "" && os.Setenv("SKEIN_CACHE_DIR", testenv.CacheDir()) != nil {
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

type (
	vector = skein.Buffer1[int]
	matrix = skein.Buffer2[int]
	volume = skein.Buffer3[float32]
)

const intBytes = 8

type fillIndices struct{ Out vector }

func (k fillIndices) Run(i int) { k.Out.Set(i, i) }

type double struct{ Out, In vector }

func (k double) Run(i int) { k.Out.Set(i, 2*k.In.At(i)) }

type mirror struct{ Out, In vector }

func (k mirror) Run(i int) { k.Out.Set(i, k.In.At(k.In.Size()-1-i)) }

type prefixSum struct{ Out, In vector }

func (k prefixSum) Run(i int) {
	sum := 0
	for j := range k.In.Size() {
		sum += k.In.At(j) * min(max(i-j+1, 0), 1)
	}
	k.Out.Set(i, sum)
}

type fillMatrix struct{ Out matrix }

func (k fillMatrix) Run(y, x int) { k.Out.Set(y, x, 1000*y+x) }

type roll struct{ Out, In matrix }

func (k roll) Run(y, x int) {
	rows, cols := k.In.Size()
	k.Out.Set(y, x, k.In.At((y+1)%rows, (x+1)%cols))
}

type product struct{ C, A, B matrix }

func (k product) Run(y, x int) {
	sum := 0
	inner, _ := k.B.Size()
	for i := range inner {
		sum += k.A.At(y, i) * k.B.At(i, x)
	}
	k.C.Set(y, x, sum)
}

// fillNoise writes values of both signs and many magnitudes, so that their sum depends on the summation order.
type fillNoise struct{ Out volume }

func (k fillNoise) Run(z, y, x int) {
	h := uint32(z*7919+y*104729+x) * 2654435761
	k.Out.Set(z, y, x, float32(int32(h))/float32(1+h%1021))
}

type sum struct {
	In  volume
	Sum skein.Reduction[float32]
}

func (k sum) Run(z, y, x int) { k.Sum.Combine(k.In.At(z, y, x)) }

// runAndGetStats runs program, and returns the final statistics of rank 0.
func runAndGetStats(t *testing.T, program func(*skein.Queue) error, options ...skein.Option) (stats skein.Stats) {
	t.Helper()
	err := skein.Run(func(q *skein.Queue) error {
		err := program(q)
		if err == nil {
			err = q.Wait()
		}
		if q.Rank() == 0 {
			stats = q.Stats()
		}
		return err
	}, options...)
	if err != nil {
		t.Fatal(err)
	}
	return stats
}

// checkElements compares each element i of the result of future with expected(i).
func checkElements(t *testing.T, future skein.Future[[]int], expected func(i int) int) error {
	t.Helper()
	actual, err := future.Wait()
	for i := range actual {
		if actual[i] != expected(i) {
			t.Errorf("element %d is %d, expected %d", i, actual[i], expected(i))
			break
		}
	}
	return err
}

func expectError(t *testing.T, err error, substring string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), substring) {
		t.Errorf("error is %v, expected it to contain %q", err, substring)
	}
}

// getDeviceKinds returns the device kind of b, and a different kind.
func getDeviceKinds(b testenv.Backend) (kind, other string) {
	kind, _, _ = strings.Cut(b.Devices(1), ":")
	if kind == "go" {
		return kind, "cpu"
	}
	return kind, "go"
}
