package mapping

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/mapping"
)

// customMapper overrides the methods of mapping.Default for which its function field is non-nil.
type customMapper struct {
	mapping.Default
	choose                 func(mapping.Task) []mapping.Device
	overRanks, overDevices func(mapping.Task) mapping.Slicing
	place                  func(mapping.Use) mapping.Memory
}

func (c customMapper) Choose(t mapping.Task) []mapping.Device {
	if c.choose == nil {
		return c.Default.Choose(t)
	}
	return c.choose(t)
}

func (c customMapper) SliceOverRanks(t mapping.Task) mapping.Slicing {
	if c.overRanks == nil {
		return c.Default.SliceOverRanks(t)
	}
	return c.overRanks(t)
}

func (c customMapper) SliceOverDevices(t mapping.Task, chosen []mapping.Device) mapping.Slicing {
	if c.overDevices == nil {
		return c.Default.SliceOverDevices(t, chosen)
	}
	return c.overDevices(t)
}

func (c customMapper) Place(t mapping.Task, u mapping.Use, d mapping.Device) mapping.Memory {
	if c.place == nil {
		return c.Default.Place(t, u, d)
	}
	return c.place(u)
}

func newConstantSlicer(s mapping.Slicing) func(mapping.Task) mapping.Slicing {
	return func(mapping.Task) mapping.Slicing { return s }
}

func withRankSlicing(s mapping.Slicing) skein.Option {
	return skein.WithMapper(customMapper{overRanks: newConstantSlicer(s)})
}

func withDeviceSlicing(s mapping.Slicing) skein.Option {
	return skein.WithMapper(customMapper{overDevices: newConstantSlicer(s)})
}

func withGoDevices(count int) skein.Option { return skein.WithDevices(testenv.Go.Devices(count)) }

// recordItemOwners returns one letter per item for the device that runs it: a to f on rank 0, and g to l on rank 1.
func recordItemOwners(t *testing.T, items int, hints []skein.Hint, options ...skein.Option) string {
	t.Helper()
	var mutex sync.Mutex
	letters := []byte(strings.Repeat(" ", items))
	runAndGetStats(t, func(q *skein.Queue) error {
		q.Native1(skein.Span(0, items), func(task *skein.Task, chunk skein.Range1) error {
			mutex.Lock()
			defer mutex.Unlock()
			for i := chunk.Lo; i < chunk.Hi; i++ {
				letters[i] = byte('a' + 6*q.Rank() + task.Device())
			}
			return nil
		}, hints...)
		return nil
	}, options...)
	return string(letters)
}

func TestSlicings(t *testing.T) {
	type options = []skein.Option
	lastTwo := skein.WithMapper(customMapper{choose: func(t mapping.Task) []mapping.Device {
		return []mapping.Device{t.Devices[2], t.Devices[1]}
	}})
	fewerOnRank1 := skein.WithDeviceSelector(func(rank int, offered []mapping.Device) []mapping.Device {
		return offered[2*rank:]
	})
	for _, c := range []struct {
		expected string
		hint     skein.Hint
		options  options
	}{
		{"aaaabbbbcccc", nil, options{withGoDevices(3)}},
		{"aabbccddeeff", nil, options{withGoDevices(6)}},
		{"aaabbbbbbbbb", nil, options{withGoDevices(2), skein.WithDeviceWeights(1, 3)}},
		{"aaaabbbbbbbb", skein.Granularity(4), options{withGoDevices(2), skein.WithDeviceWeights(1, 3)}},
		{"bbbbbbbbbbbb", skein.Unsplit(), options{withGoDevices(2), skein.WithDeviceWeights(1, 3)}},
		{"bbbbbb", nil, options{withGoDevices(3), skein.WithDeviceWeights(1e-300, 1e300, 1)}},
		{"abcabcabcabc", nil, options{withGoDevices(3), withDeviceSlicing(mapping.RoundRobin(4))}},
		{
			"abbabbabbabb",
			nil,
			options{withGoDevices(2), withDeviceSlicing(mapping.Slicing{Weights: []float64{1, 2}, Rounds: 4})},
		},
		{"ccccccbbbbbb", nil, options{withGoDevices(3), lastTwo}},
		{"aaggaaggaagg", nil, options{withGoDevices(1), skein.WithRanks(2), withRankSlicing(mapping.RoundRobin(3))}},
		{"abggggghhhhh", nil, options{withGoDevices(2), skein.WithRanks(2), withRankSlicing(mapping.Weighted(1, 5))}},
		{"gggggggggggg", nil, options{withGoDevices(1), skein.WithRanks(2), withRankSlicing(mapping.Weighted(0, 1))}},
		{"aabbccgggggg", nil, options{withGoDevices(3), skein.WithRanks(2), fewerOnRank1}},
		{"aaaaaacccccc", skein.OnDevices("go"), options{skein.WithDevices("go", "cpu", "go")}},
	} {
		if actual := recordItemOwners(t, len(c.expected), []skein.Hint{c.hint}, c.options...); actual != c.expected {
			t.Errorf("item owners are %q, expected %q", actual, c.expected)
		}
	}
}

func TestHostTaskHasOneChunkPerRank(t *testing.T) {
	runAndGetStats(t, func(q *skein.Queue) error {
		q.Host1(skein.Span(0, 12), func(_ *skein.Task, chunk skein.Range1) error {
			if expected := []skein.Range1{skein.Span(0, 4), skein.Span(4, 12)}[q.Rank()]; chunk != expected {
				t.Errorf("rank %d has chunk %v, expected %v", q.Rank(), chunk, expected)
			}
			return nil
		})
		return nil
	}, withGoDevices(2), skein.WithRanks(2), withRankSlicing(mapping.Slicing{Weights: []float64{1, 2}, Rounds: 2}))
}

func TestWeightsComeFromPropertiesOrKinds(t *testing.T) {
	var lanes []int
	spy := skein.WithDeviceSelector(func(_ int, offered []mapping.Device) []mapping.Device {
		lanes = []int{offered[0].Lanes, offered[1].Lanes}
		return offered
	})
	mixed := skein.WithDevices("go", "cpu")
	actual := strings.Count(recordItemOwners(t, 765, nil, mixed, spy), "a")
	if actual != 765*lanes[0]/(lanes[0]+lanes[1]) || lanes[0] >= lanes[1] {
		t.Errorf("with the lanes %v, device 0 runs %d of 765 items", lanes, actual)
	}
	t.Setenv("SKEIN_DEVICE_WEIGHTS", "cpu=1, go=4, cuda=99")
	if actual := recordItemOwners(t, 5, nil, mixed); actual != "aaaab" {
		t.Errorf("item owners are %q", actual)
	}
}

func TestCopiesAreMadeOncePerValueAndDestination(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		const n = 1000
		kind, other := getDeviceKinds(b)
		onProducer := skein.OnDevices(kind)
		onConsumer := skein.OnDevices(other)
		runAndGetStats(t, func(q *skein.Queue) error {
			a := skein.NewBuffer1[int](q, n)
			x := skein.NewBuffer1[int](q, n)
			y := skein.NewBuffer1[int](q, n)
			expectCopies := func(stage string, copies, elements int64) {
				err := q.Wait()
				s := q.Stats()
				if err != nil || s.Copies != copies || s.CopiedBytes != elements*intBytes {
					t.Errorf("%s: %d copies of %d bytes, expected %d of %d elements (%v)", stage, s.Copies,
						s.CopiedBytes, copies, elements, err)
				}
			}
			q.For1(a.Range(), fillIndices{a}, onProducer)
			q.For1(a.Range(), double{x, a}, onProducer)
			expectCopies("on one device", 0, 0)
			q.For1(a.Range(), double{x, a}, onConsumer)
			q.For1(a.Range(), mirror{y, a}, onConsumer)
			expectCopies("with two consumers on another", 1, n)
			q.For1(skein.Span(0, 10), fillIndices{a}, onProducer)
			q.For1(a.Range(), double{x, a}, onConsumer)
			expectCopies("after a part was written again", 2, n+10)
			return checkElements(t, y.Fence(), func(i int) int { return n - 1 - i })
		}, skein.WithDevices(b.Devices(1), other))
	})
}

func TestCopiesBetweenGPUKindsAreStagedOnHost(t *testing.T) {
	testenv.SYCL.Use(t)
	testenv.MockCUDA.Use(t)
	// NVRTC loads the system's libstdc++, which may be too old for the SYCL driver, so the test runs in a new process.
	if os.Getenv("TEST_IN_OWN_PROCESS") == "" {
		testenv.Output(t, testenv.Command(t, []string{"TEST_IN_OWN_PROCESS=1"}, os.Args[0], "-test.run=^"+t.Name()+"$"))
		return
	}
	const n = 1000
	runAndGetStats(t, func(q *skein.Queue) error {
		a := skein.NewBuffer1[int](q, n)
		b := skein.NewBuffer1[int](q, n)
		q.For1(a.Range(), fillIndices{a}, skein.OnDevices("cuda"))
		q.For1(a.Range(), mirror{b, a}, skein.OnDevices("sycl"))
		q.For1(a.Range(), double{a, b}, skein.OnDevices("cuda"))
		if err, s := q.Wait(), q.Stats(); err != nil || s.Copies != 4 {
			t.Errorf("%+v (%v)", s, err)
		}
		return checkElements(t, a.Fence(), func(i int) int { return 2 * (n - 1 - i) })
	}, skein.WithDevices("cuda:0", "sycl"))
}

func TestZeroCopyBuffersUseNoDeviceMemory(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		const n = 1000
		program := func(q *skein.Queue) error {
			in := skein.Buffer1From(q, slices.Repeat([]int{21}, n))
			out := skein.NewBuffer1[int](q, n)
			q.For1(out.Range(), double{out, in})
			return checkElements(t, out.Fence(), func(int) int { return 42 })
		}
		twoDevices := skein.WithDevices(b.Devices(2))
		s := runAndGetStats(t, program, twoDevices, skein.WithMemory("zero-copy"))
		if s.Copies != 0 || s.PeakDeviceBytes != 0 {
			t.Errorf("with both buffers in place: %+v", s)
		}
		onlyInput := skein.WithMapper(customMapper{place: func(u mapping.Use) mapping.Memory {
			if u == (mapping.Use{Field: "In", Bytes: n * intBytes}) {
				return mapping.ZeroCopy
			}
			return mapping.DeviceMemory
		}})
		s = runAndGetStats(t, program, twoDevices, onlyInput)
		if s.CopiedBytes != n*intBytes || s.PeakDeviceBytes != n/2*intBytes {
			t.Errorf("with the input in place: %+v", s)
		}
	})
}

func TestMapperIsCalledOncePerLaunchSignature(t *testing.T) {
	var queries []string
	spy := skein.WithMapper(customMapper{overRanks: func(t mapping.Task) mapping.Slicing {
		queries = append(queries, fmt.Sprint(t.Name, t.Size, len(t.Devices)))
		return mapping.Blocks()
	}})
	runAndGetStats(t, func(q *skein.Queue) error {
		a := skein.NewBuffer1[int](q, 30)
		b := skein.NewBuffer1[int](q, 30)
		for range 5 {
			q.For1(a.Range(), double{a, b})
			q.For1(a.Range(), double{b, a})
			q.For1(skein.Span(5, 25), double{a, b})
			q.For1(a.Range(), double{a, b}, skein.Name("named"))
			q.For1(a.Range(), double{a, b}, skein.OnDevices("go"))
		}
		return nil
	}, spy, skein.WithDevices("go", "cpu"))
	expected := []string{"mapping.double[30] 2", "mapping.double[20] 2", "named[30] 2", "mapping.double[30] 1"}
	if !slices.Equal(queries, expected) {
		t.Errorf("the mapper was called for %q, expected %q", queries, expected)
	}
}

func TestMappedSubmissionDoesNotAllocate(t *testing.T) {
	runAndGetStats(t, func(q *skein.Queue) error {
		a := skein.NewBuffer1[int](q, 64)
		b := skein.NewBuffer1[int](q, 64)
		var forward, backward skein.Kernel1 = mirror{a, b}, mirror{b, a}
		submitBoth := func() {
			q.For1(a.Range(), forward)
			q.For1(a.Range(), backward)
		}
		for range 3000 {
			submitBoth()
		}
		if allocations := testing.AllocsPerRun(3000, submitBoth); allocations > 0 {
			t.Errorf("two submissions allocate %v times", allocations)
		}
		return nil
	}, skein.WithDevices("cpu", "cpu"), withDeviceSlicing(mapping.Weighted(1, 3)), skein.WithMemoryCap(1<<20))
}

func TestInvalidMapperResultsAreRejected(t *testing.T) {
	withChooser := func(pick func(offered []mapping.Device) []mapping.Device) skein.Option {
		return skein.WithMapper(customMapper{choose: func(t mapping.Task) []mapping.Device { return pick(t.Devices) }})
	}
	fill := func(hints ...skein.Hint) func(*skein.Queue) error {
		return func(q *skein.Queue) error {
			a := skein.NewBuffer1[int](q, 100)
			q.For1(a.Range(), fillIndices{a}, hints...)
			return nil
		}
	}
	divergentMapper := customMapper{overRanks: func(t mapping.Task) mapping.Slicing {
		return mapping.Weighted(1, float64(2+t.Rank))
	}}
	for expected, option := range map[string]skein.Option{
		"the mapper chose no device": withChooser(func(all []mapping.Device) []mapping.Device {
			return mapping.OfKind(all, "cuda")
		}),
		"chose device 1 twice": withChooser(func(all []mapping.Device) []mapping.Device {
			return append(all, all[1])
		}),
		"which it was not offered": withChooser(func([]mapping.Device) []mapping.Device {
			return []mapping.Device{{Index: 7, Kind: "go"}}
		}),
		"gave 3 weights for 2 devices": withDeviceSlicing(mapping.Weighted(1, 2, 3)),
		"gave 1 weights for 2 ranks":   withRankSlicing(mapping.Weighted(1)),
		"the weights [0 0]":            withRankSlicing(mapping.Weighted(0, 0)),
		"the weights [1 -1]":           withRankSlicing(mapping.Weighted(1, -1)),
		"the weights [1 NaN]":          withDeviceSlicing(mapping.Weighted(1, math.NaN())),
		"the weights [+Inf 1]":         withDeviceSlicing(mapping.Weighted(math.Inf(1), 1)),
		"65 rounds":                    withDeviceSlicing(mapping.RoundRobin(65)),
		"placed buffer 1 in memory 9": skein.WithMapper(customMapper{place: func(mapping.Use) mapping.Memory {
			return 9
		}}),
		"ranks differ": skein.WithMapper(divergentMapper),
		"the device selector chose no device": skein.WithDeviceSelector(func(int, []mapping.Device) []mapping.Device {
			return nil
		}),
		"has 3 numbers, and this rank has 2":   skein.WithDeviceWeights(1, 2, 3),
		`SKEIN_DEVICE_WEIGHTS is "1,0"`:        skein.WithDeviceWeights(1, 0),
		`SKEIN_MEMORY is "fast"`:               skein.WithMemory("fast"),
		`SKEIN_MEMORY_CAP is "-5", but takes `: skein.WithMemoryCap(-5),
	} {
		expectError(t, skein.Run(fill(), withGoDevices(2), skein.WithRanks(2), option), expected)
	}
	expectError(t, skein.Run(fill(skein.OnDevices("cuda")), withGoDevices(1)),
		`of the kinds ["cuda"], but this rank has only`)
	expectError(t, skein.Run(fill(skein.OnDevices()), withGoDevices(1)), "at least one kind")
	expectError(t, skein.Run(func(q *skein.Queue) error {
		q.HostOn(0, func(*skein.Task) error { return nil }, skein.OnDevices("go"))
		return nil
	}, withGoDevices(1)), "runs on the host")
	t.Setenv("SKEIN_DEVICE_WEIGHTS", "cpu=1")
	expectError(t, skein.Run(fill(), withGoDevices(1)), "add go=NUMBER")
}
