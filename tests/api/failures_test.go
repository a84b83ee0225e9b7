package api

import (
	"errors"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

// faulty raises the fault that Mode selects, at its last item only.
type faulty struct {
	Out, In vector
	Mode    int
}

func (k faulty) Run(i int) {
	remaining := k.In.Size() - 1 - k.In.At(i)
	var table [4]int
	p := &table[0]
	switch k.Mode {
	case 0:
		*p = k.In.At(i + 1) // @affine
	case 1:
		*p = k.In.At(remaining - 1) // @indirect
	case 2:
		_ = 100 / remaining // @divide
	case 3:
		table[4-min(remaining, 4)]++ // @array
	case 4:
		*p = 1 << (remaining - 1) // @shift
	case 5:
		assertPositive(remaining)
	case 6:
		if remaining == 0 {
			p = nil
		}
		*p = 1 // @nil
	case 7:
		bits.Div64(1, 0, uint64(remaining+1)) // @overflow
	}
	k.Out.Set(i, table[0])
}

func assertPositive(n int) {
	if n <= 0 {
		panic("it's \"100%\" wrong */") // @assert
	}
}

func TestKernelFaultPropagatesWithSourceLine(t *testing.T) {
	faults := [][2]string{
		{"affine", "index out of range [100] with length 100"}, {"indirect", "index out of range [-1] with length 100"},
		{"divide", "integer divide by zero"}, {"array", "index out of range [4] with length 4"},
		{"shift", "negative shift amount"},
		{"assert", `panic: it's "100%" wrong */`}, {"nil", "nil pointer dereference"}, {"overflow", "integer overflow"},
	}
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		for mode, fault := range faults {
			line := findMarkedLine(t, fault[0]) + ": "
			expectError(t, skein.Run(func(q *skein.Queue) error {
				in, out := skein.NewBuffer1[int](q, 100), skein.NewBuffer1[int](q, 100)
				q.For1(in.Range(), count{in})
				earlierFence := in.Fence()
				q.For1(in.Range(), faulty{out, in, mode}) // @submission
				_, err := computeSum(q, out)
				expectError(t, err, line, fault[1], findMarkedLine(t, "submission"))
				expectError(t, q.Wait(), line)
				if values, err := earlierFence.Wait(); err != nil || values[99] != 99 {
					t.Errorf("an earlier fence gave %v", err)
				}
				return nil
			}, skein.WithRanks(3), skein.WithMessageDelay(time.Millisecond, 1)), line, fault[1])
		}
	})
}

func TestErrorOnOneRankAbortsAllRanks(t *testing.T) {
	cause := errors.New("no input file")
	err := skein.Run(func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 100)
		q.For1(v.Range(), count{v})
		if _, err := computeSum(q, v); err != nil {
			t.Errorf("a wait from before the error gave %v", err)
		}
		if q.Rank() == 2 {
			return cause
		}
		for range 10_000 {
			q.For1(v.Range(), increment{v})
		}
		_, err := v.Fence().Wait()
		expectError(t, err, "on rank 2: no input file")
		return err
	}, skein.WithRanks(4), skein.WithMessageDelay(time.Millisecond, 2))
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestProgramPanicPropagatesAfterShutdown(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "mine" {
			t.Errorf("recovered %v", cause)
		}
	}()
	_ = skein.Run(func(q *skein.Queue) error {
		if q.Rank() == 0 {
			panic("mine")
		}
		return q.Wait()
	}, skein.WithRanks(2))
}

type sumAndRead struct {
	Sum, Other skein.Reduction[int]
	Old        skein.Scalar[int]
}

func (k sumAndRead) Run(int) { k.Sum.Combine(k.Old.Get()) }

func TestUsageErrors(t *testing.T) {
	var foreign vector
	var closedQueue *skein.Queue
	runProgram(t, func(q *skein.Queue) error {
		foreign, closedQueue = skein.NewBuffer1[int](q, 4), q
		return nil
	})
	_, err := foreign.Fence().Wait()
	expectError(t, err, "only within their Run")
	expectError(t, closedQueue.Wait(), "only within their Run")

	items := skein.Span(0, 4)
	for _, c := range []struct {
		misuse   func(*skein.Queue, vector, skein.Scalar[int])
		expected string
	}{
		{func(_ *skein.Queue, v vector, _ skein.Scalar[int]) { v.At(0) }, "read with Fence"},
		{func(_ *skein.Queue, _ vector, s skein.Scalar[int]) { skein.Sum(s).Combine(1) }, "are for kernels"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { q.For1(items, count{}) },
			"field Out of kernel api.count is a zero value"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { q.For1(items, count{foreign}) },
			"belongs to another Run"},
		{func(q *skein.Queue, v vector, _ skein.Scalar[int]) {
			v.Release()
			q.For1(items, count{v})
		}, "has been released"},
		{func(_ *skein.Queue, v vector, _ skein.Scalar[int]) { v.Release(); v.Fence() }, "has been released"},
		{func(q *skein.Queue, v vector, _ skein.Scalar[int]) { q.For1(items, &count{v}) }, "pass it by value"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { q.For1(items, nil) }, "named struct"},
		{func(q *skein.Queue, v vector, _ skein.Scalar[int]) { q.For1(skein.Span(0, 1<<62), count{v}) }, "too large"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { skein.NewBuffer2[int](q, 3, -1) }, "size [3 -1]"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { skein.NewBuffer2[int](q, 1<<32, 1<<32) }, "2^58 bytes"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { skein.NewBuffer1[*int](q, 1) }, "cannot hold *int"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) {
			skein.Buffer2From(q, []int{1}, 2, 2)
		}, "has 1 elements"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) { skein.NewBuffer1[int](q, 1<<46).Fence() },
			"exceed this host's"},
		{func(q *skein.Queue, _ vector, _ skein.Scalar[int]) {
			huge := skein.NewBuffer1[int](q, 1<<46)
			q.For1(huge.Range(), count{huge})
		}, "cannot allocate 562949953421312 bytes"},
		{func(q *skein.Queue, _ vector, s skein.Scalar[int]) {
			q.For1(items, sumAndRead{skein.Sum(s), skein.Sum(skein.NewScalar[int](q)), s})
		}, "also reads or sets it"},
		{func(q *skein.Queue, _ vector, s skein.Scalar[int]) {
			q.For1(items, sumAndRead{skein.Sum(s), skein.Max(s), skein.NewScalar[int](q)})
		}, "reduces twice"},
	} {
		expectError(t, skein.Run(func(q *skein.Queue) error {
			c.misuse(q, skein.NewBuffer1[int](q, 4), skein.NewScalar[int](q))
			return nil
		}), c.expected, "failures_test.go:")
	}
}

type inPlace struct{ Out, In vector }

func (k inPlace) Run(i int) {
	previous := k.In.At(max(i-1, 0)) // @racing read
	k.Out.Set(i, previous)           // @racing write
}

type scatter struct{ Out, To vector }

func (k scatter) Run(i int) { k.Out.Set(k.To.At(i), i) }

func TestRaceErrorNamesBothStatements(t *testing.T) {
	expectError(t, skein.Run(func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 100)
		q.For1(v.Range(), inPlace{v, v})
		return nil
	}), findMarkedLine(t, "racing read"), findMarkedLine(t, "racing write"), "same buffer")
}

// rounded and resample compute their indices from floats, which the inspector cannot evaluate.
type rounded scatter

func (k rounded) Run(i int) { k.Out.Set(int(float64(k.To.At(i))+0.5), i) }

type resample struct{ Out, In vector }

func (k resample) Run(i int) { k.Out.Set(i, k.In.At(int(float64(i)*0.7))) }

func TestNoCollisionsHintAllowsScatter(t *testing.T) {
	program := func(hints ...skein.Hint) func(*skein.Queue) error {
		return func(q *skein.Queue) error {
			out := skein.Buffer1From(q, []int{9, 9, 9, 9, 9})
			q.For1(skein.Span(0, 3), rounded{out, skein.Buffer1From(q, []int{4, 0, 2})}, hints...)
			actual, err := out.Fence().Wait()
			if err == nil && !slices.Equal(actual, []int{1, 9, 2, 9, 0}) {
				t.Errorf("got %v", actual)
			}
			return err
		}
	}
	expectError(t, skein.Run(program()), "NoCollisions")
	log := runAndCaptureLog(t, program(skein.NoCollisions()), skein.WithRanks(2))
	if strings.Count(log, "runs unsplit") != 1 {
		t.Errorf("the log is %q", log)
	}
}
