package sycl

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/csrc/sycl"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/testenv"
)

type results struct {
	field, rowReductions, bins []float32
	sum                        float32
	complexSum                 complex128
	counts                     []int16
	groups                     []int
}

const noFault = -1

func runProgram(t *testing.T, steps, faultingItem int, options ...skein.Option) (r results, err error) {
	t.Helper()
	const rows, cols = 90, 333
	err = skein.Run(func(q *skein.Queue) error {
		a := skein.NewBuffer2[float32](q, rows, cols)
		b := skein.NewBuffer2[float32](q, rows, cols)
		narrow := skein.NewBuffer2[float32](q, rows, 3)
		sum := skein.NewScalar[float32](q)
		complexSum := skein.NewScalar[complex128](q)
		bins := skein.NewBuffer1[float32](q, 5)
		counts := skein.NewBuffer1[int16](q, 61)
		shared := skein.NewBuffer1[int](q, 40)
		q.For2(a.Range(), fillPattern{a})
		q.For2(narrow.Range(), rowReductions{narrow, a})
		for step := range steps {
			// Splitting the columns makes the halos strided, and each weight creates a distinct argument block.
			q.For2(a.Range(), smooth{b, a, 1 / float32(100+step*step)}, skein.SplitAxes(1))
			a, b = b, a
		}
		q.For2(a.Range(), reductions{a, skein.Sum(sum), skein.Sum(complexSum), skein.SumBins(bins)})
		q.For2(a.Range(), scatter{a, counts})
		q.For1(shared.Range(), reverseInGroup{shared, faultingItem})
		var local results
		err := errors.Join(waitInto(&local.field, a.Fence()), waitInto(&local.rowReductions, narrow.Fence()),
			waitInto(&local.bins, bins.Fence()), waitInto(&local.sum, sum.Fence()),
			waitInto(&local.complexSum, complexSum.Fence()), waitInto(&local.counts, counts.Fence()),
			waitInto(&local.groups, shared.Fence()))
		if q.Rank() == 0 {
			r = local
		}
		return err
	}, options...)
	return r, err
}

func waitInto[T any](target *T, f skein.Future[T]) (err error) {
	*target, err = f.Wait()
	return err
}

// checkMatchesGoDevice compares the results on devices with those on an equal number of go devices, which split
// reductions identically.
func checkMatchesGoDevice(t *testing.T, devices string, steps int, options ...skein.Option) {
	t.Helper()
	count := strings.Count(devices, ",") + 1
	t.Setenv("SKEIN_DEVICE_WEIGHTS", strings.Repeat("1,", count-1)+"1")
	expected, expectedErr := runProgram(t, steps, noFault,
		append(options, skein.WithDevices(testenv.Go.Devices(count)))...)
	actual, err := runProgram(t, steps, noFault, append(options, skein.WithDevices(devices))...)
	if err := errors.Join(err, expectedErr); err != nil {
		t.Fatalf("%s: %v", devices, err)
	}
	if !reflect.DeepEqual(actual, expected) {
		actual.field = actual.field[:4]
		expected.field = expected.field[:4]
		t.Errorf("%s returned\n%v, expected\n%v", devices, actual, expected)
	}
}

func TestResultsAreBitwiseIdenticalToGo(t *testing.T) {
	testenv.SYCL.Use(t)
	for _, devices := range []string{"sycl", "sycl:0,sycl:0", "cpu,sycl"} {
		checkMatchesGoDevice(t, devices, 3)
	}
	checkMatchesGoDevice(t, "sycl", 3, skein.WithRanks(2))
	t.Setenv("SKEIN_MEMORY", "zero-copy")
	checkMatchesGoDevice(t, "cpu,sycl", 3)
}

func TestArgumentCacheOverflow(t *testing.T) {
	testenv.SYCL.Use(t)
	if testing.Short() {
		t.Skip("this takes thousands of launches")
	}
	expected, expectedErr := runProgram(t, 2500, noFault, skein.WithDevices("cpu"))
	actual, err := runProgram(t, 2500, noFault)
	if err := errors.Join(err, expectedErr); err != nil || !slices.Equal(actual.field, expected.field) {
		t.Errorf("the fields differ, with %v", err)
	}
}

// With a CUDA device present, CUDA allocates the rank's host memory.
func TestMixedWithCUDA(t *testing.T) {
	testenv.SYCL.Use(t)
	testenv.MockCUDA.Use(t)
	checkMatchesGoDevice(t, "cuda:0,sycl", 3)
}

func TestWorkItemFaultAbortsGroupAndReportsLine(t *testing.T) {
	testenv.SYCL.Use(t)
	text, _ := source.ReadFile("kernels_test.go")
	before, _, _ := strings.Cut(string(text), "// fails")
	line := fmt.Sprintf("kernels_test.go:%d", strings.Count(before, "\n")+1)
	_, err := runProgram(t, 3, 7*300+270)
	if err == nil || !strings.Contains(err.Error(), line) || !strings.Contains(err.Error(), "divide by zero") {
		t.Errorf("error is %v, expected a division by zero at %s", err, line)
	}
}

func TestTraceContainsDeviceTimestamps(t *testing.T) {
	testenv.SYCL.Use(t)
	path := filepath.Join(t.TempDir(), "trace.json")
	_, err := runProgram(t, 3, noFault, skein.WithTrace(path))
	file, readErr := os.ReadFile(path)
	var trace struct {
		TraceEvents []struct {
			Ph, Cat string
			Ts, Dur float64
		}
	}
	if err := errors.Join(err, readErr, json.Unmarshal(file, &trace)); err != nil {
		t.Fatal(err)
	}
	var launches int
	var kernelsEnd, copiesEnd float64
	for _, e := range trace.TraceEvents {
		if e.Ph == "X" && e.Cat == "device 0: kernels" && e.Dur > 0 {
			if e.Ts < kernelsEnd-1 {
				t.Errorf("%+v overlaps the previous kernel", e)
			}
			launches, kernelsEnd = launches+1, e.Ts+e.Dur
		} else if e.Ph == "X" && e.Cat == "device 0: copies out" {
			copiesEnd = e.Ts + e.Dur
		}
	}
	if launches < 8 || copiesEnd == 0 {
		t.Errorf("the trace has %d launches, and copies until %g", launches, copiesEnd)
	}
}

func TestNativeTaskReceivesQueue(t *testing.T) {
	testenv.SYCL.Use(t)
	path, err := sycl.NewCompiler(testenv.SYCLCompiler(t)).BuildLibrary(cache.New(testenv.CacheDir()),
		`#include <sycl/sycl.hpp>
		extern "C" int triple(sycl::queue* q, long* p, size_t n) {
  q->parallel_for(n, [=](size_t i) { p[i] *= 3; });
  return 0;
}`, false)
	if err != nil {
		t.Fatal(err)
	}
	err = skein.Run(func(q *skein.Queue) error {
		var triple native.Func
		library, err := native.Open(path, false)
		if err != nil || library.Bind(map[string]*native.Func{"triple": &triple}) != nil {
			t.Fatal(err)
		}
		b := skein.Buffer1From(q, []int{1, 2, 3, 4, 5})
		values := b.Write(skein.OneToOne())
		q.Native1(b.Range(), func(t *skein.Task, chunk skein.Range1) error {
			triple.Call(t.Stream(), uintptr(values.In(t).Pointer()), uintptr(chunk.Len()))
			return nil
		}, values)
		actual, err := b.Fence().Wait()
		if !slices.Equal(actual, []int{3, 6, 9, 12, 15}) {
			t.Errorf("values are %v, expected multiples of 3", actual)
		}
		return err
	}, skein.WithDevices("sycl", "sycl"))
	if err != nil {
		t.Fatal(err)
	}
}

var (
	nilPointer *int
	denormal   = 1e-310
)

func TestDriverPreservesSignalsAndDenormals(t *testing.T) {
	testenv.SYCL.Use(t)
	if _, err := runProgram(t, 3, noFault); err != nil || denormal/2 == 0 {
		t.Fatalf("error is %v, and denormal/2 is %g", err, denormal/2)
	}
	defer func() {
		if recover() == nil {
			t.Error("a nil dereference did not panic")
		}
	}()
	*nilPointer++
}

func TestInvalidSettingsReportHints(t *testing.T) {
	testenv.SYCL.Use(t)
	_, err := runProgram(t, 0, noFault, skein.WithDevices("sycl:99"))
	if err == nil || !strings.Contains(err.Error(), "sycl:99, but this host's last") {
		t.Errorf("absent device: error is %v", err)
	}
	t.Setenv("SKEIN_SYCL_CXX", "no-such-compiler")
	t.Setenv("SKEIN_BRIDGE_DIR", t.TempDir())
	if _, err := runProgram(t, 0, noFault); err == nil || !strings.Contains(err.Error(), "SKEIN_SYCL_CXX") {
		t.Errorf("absent compiler: error is %v", err)
	}
	var summary strings.Builder
	_, err = runProgram(t, 1, noFault, skein.WithDryRun(0, 4), skein.WithLogOutput(&summary))
	if err != nil || !strings.Contains(summary.String(), "on device 0") {
		t.Errorf("dry run without a compiler: error is %v, summary is %s", err, &summary)
	}
}
