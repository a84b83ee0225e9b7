package mapping

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

func TestLeastRecentlyUsedAllocationIsEvicted(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		const n = 1000
		runAndGetStats(t, func(q *skein.Queue) error {
			newVector := func() vector { return skein.NewBuffer1[int](q, n) }
			a := newVector()
			b := newVector()
			c := newVector()
			d := newVector()
			expectStats := func(stage string, evictions, copies int64) {
				err := q.Wait()
				s := q.Stats()
				if err != nil || s.Evictions != evictions || s.Copies != copies || s.PeakDeviceBytes != 3*n*intBytes {
					t.Errorf("%s: expected %d evictions and %d copies, stats are %+v (%v)", stage, evictions, copies,
						s, err)
				}
			}
			q.For1(a.Range(), fillIndices{a})
			q.For1(a.Range(), fillIndices{b})
			q.For1(a.Range(), double{c, a})
			expectStats("below the limit", 0, 0)
			q.For1(a.Range(), fillIndices{d})
			q.For1(a.Range(), double{c, a})
			expectStats("after evicting b", 1, 1)
			q.For1(a.Range(), mirror{c, b})
			expectStats("after evicting d for b", 2, 3)
			q.For1(a.Range(), double{c, a})
			q.For1(a.Range(), fillIndices{d})
			expectStats("after evicting b again, with a valid host copy", 3, 3)
			return checkElements(t, b.Fence(), func(i int) int { return i })
		}, skein.WithMemoryCap(3*n*intBytes))
	})
}

func TestStreamedReductionIsBitwiseIdentical(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		// The sizes make reduction blocks cover part of a row, several rows, and rows of several planes.
		for _, size := range [][3]int{{1, 1, 100_003}, {1, 3, 40_001}, {1, 2003, 50}, {3, 200, 190}, {400, 9, 31}} {
			var sums []uint32
			program := func(q *skein.Queue) error {
				v := skein.NewBuffer3[float32](q, size[0], size[1], size[2])
				total := skein.NewScalar[float32](q)
				q.For3(v.Range(), fillNoise{v})
				q.For3(v.Range(), sum{v, skein.Sum(total)})
				value, err := total.Fence().Wait()
				sums = append(sums, math.Float32bits(value))
				return err
			}
			runAndGetStats(t, program)
			const limit = 200_000
			var log strings.Builder
			s := runAndGetStats(t, program, skein.WithMemoryCap(limit), skein.WithLogOutput(&log))
			if sums[0] != sums[1] || s.KernelLaunches < 6 || s.PeakDeviceBytes > limit || log.Len() > 0 {
				t.Errorf("size %v: the sums have the bits %x, with %+v\n%s", size, sums, s, &log)
			}
		}
	})
}

const matrixSize = 300

// newRollProgram shifts a matrix along its diagonal steps times, which requires periodic halos.
func newRollProgram(t *testing.T, steps int) func(*skein.Queue) error {
	return func(q *skein.Queue) error {
		a := skein.NewBuffer2[int](q, matrixSize, matrixSize)
		b := skein.NewBuffer2[int](q, matrixSize, matrixSize)
		q.For2(a.Range(), fillMatrix{a})
		for range steps {
			q.For2(a.Range(), roll{b, a})
			a, b = b, a
		}
		if q.DryRun() {
			_, err := a.Fence().Wait()
			return err
		}
		return checkElements(t, a.Fence(), func(i int) int {
			return 1000*((i/matrixSize+steps)%matrixSize) + (i+steps)%matrixSize
		})
	}
}

func TestDryRunPredictsStreaming(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		t.Setenv("SKEIN_MEMORY_CAP", "100 KiB")
		// A metrics file makes buffer lifetimes independent of the garbage collector.
		infiniteLookahead := skein.WithLookahead("infinite")
		metricsFile := skein.WithMetricsFile(filepath.Join(t.TempDir(), "metrics"))
		measured := runAndGetStats(t, newRollProgram(t, 3), infiniteLookahead, metricsFile, skein.WithRanks(2))
		planned := runAndGetStats(t, newRollProgram(t, 3), infiniteLookahead, metricsFile, skein.WithDryRun(0, 2),
			skein.WithLogOutput(io.Discard))
		if planned != measured || measured.PeakDeviceBytes > 100<<10 || measured.PeakDeviceBytes == 0 {
			t.Errorf("planned %+v,\nmeasured %+v", planned, measured)
		}
	})
}

func TestProductStreamsOperandsOverMemoryLimit(t *testing.T) {
	const n, matrixBytes = 96, 96 * 96 * intBytes
	program := func(q *skein.Queue) error {
		a := skein.NewBuffer2[int](q, n, n)
		b := skein.NewBuffer2[int](q, n, n)
		c := skein.NewBuffer2[int](q, n, n)
		q.For2(a.Range(), fillMatrix{a})
		q.For2(a.Range(), fillMatrix{b})
		q.For2(a.Range(), product{c, a, b})
		return checkElements(t, c.Fence(), func(i int) (sum int) {
			for j := range n {
				sum += (1000*(i/n) + j) * (1000*j + i%n)
			}
			return sum
		})
	}
	// If B fits, it stays resident, and no matrix is uploaded or downloaded more than once.
	s := runAndGetStats(t, program, withGoDevices(1), skein.WithMemoryCap(3*matrixBytes/2))
	if s.CopiedBytes > 5*matrixBytes {
		t.Errorf("with a limit of one matrix: %+v", s)
	}
	var log strings.Builder
	s = runAndGetStats(t, program, withGoDevices(1), skein.WithMemoryCap(matrixBytes/2), skein.WithLogOutput(&log))
	if s.PeakDeviceBytes > matrixBytes/2 || log.Len() > 0 {
		t.Errorf("with a limit of half a matrix: %+v\n%s", s, &log)
	}
}

func TestRangeMapperDeterminesStreaming(t *testing.T) {
	const n = 10_000
	identityMapper := skein.MapFunc(func(chunk skein.Range1) []skein.Range1 { return []skein.Range1{chunk} })
	newDouble := func(out, in vector) skein.Kernel1 { return double{out, in} }
	newMirror := func(out, in vector) skein.Kernel1 { return mirror{out, in} }
	for _, c := range []struct {
		name     string
		mapper   skein.Mapper
		kernel   func(out, in vector) skein.Kernel1
		expected func(int) int
		streams  bool
	}{
		{"a formula", skein.OneToOne(), newDouble, func(i int) int { return 2 * i }, true},
		{"a function", identityMapper, newDouble, func(i int) int { return 2 * i }, false},
		{"a non-local kernel", skein.OneToOne(), newMirror, func(i int) int { return n - 1 - i }, false},
	} {
		var log strings.Builder
		runAndGetStats(t, func(q *skein.Queue) error {
			in := skein.NewBuffer1[int](q, n)
			out := skein.NewBuffer1[int](q, n)
			q.For1(in.Range(), fillIndices{in})
			q.For1(in.Range(), c.kernel(out, in), in.Read(c.mapper))
			return checkElements(t, out.Fence(), c.expected)
		}, withGoDevices(1), skein.WithMemoryCap(n*intBytes/2), skein.WithLogOutput(&log))
		if (log.Len() == 0) != c.streams {
			t.Errorf("with %s for a mapper, the log is %q", c.name, &log)
		}
	}
}

func TestOversizedItemFootprintUsesZeroCopy(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ testenv.Backend) {
		for _, limit := range []int{1, 4000} {
			var log strings.Builder
			s := runAndGetStats(t, func(q *skein.Queue) error {
				in := skein.NewBuffer1[int](q, 1000).Named("terms")
				out := skein.NewBuffer1[int](q, 1000)
				q.For1(in.Range(), fillIndices{in})
				q.For1(in.Range(), prefixSum{out, in})
				return checkElements(t, out.Fence(), func(i int) int { return i * (i + 1) / 2 })
			}, skein.WithMemoryCap(limit), skein.WithLogOutput(&log))
			if s.PeakDeviceBytes > int64(limit) || !strings.Contains(log.String(), "bytes of ‘terms’ at once") ||
				!strings.Contains(log.String(), "SKEIN_MEMORY_CAP") {
				t.Errorf("under a cap of %d: %+v\n%s", limit, s, &log)
			}
		}
	})
}

func TestSubchunkCopiesOverlapLaunches(t *testing.T) {
	directory := t.TempDir()
	runAndGetStats(t, func(q *skein.Queue) error {
		in := skein.Buffer1From(q, make([]int, 4096))
		out := skein.NewBuffer1[int](q, 4096)
		q.For1(in.Range(), double{out, in})
		return nil
	}, withGoDevices(1), skein.WithMemoryCap(24<<10), skein.WithGraphs(directory))
	dot, err := os.ReadFile(filepath.Join(directory, "instruction.dot"))
	if err != nil {
		t.Fatal(err)
	}
	predecessors := map[string][]string{}
	for _, edge := range regexp.MustCompile(`(\w+) -> (\w+)`).FindAllStringSubmatch(string(dot), -1) {
		predecessors[edge[2]] = append(predecessors[edge[2]], edge[1])
	}
	var dependsOn func(later, earlier string) bool
	dependsOn = func(later, earlier string) (found bool) {
		for _, node := range predecessors[later] {
			found = found || node == earlier || dependsOn(node, earlier)
		}
		return found
	}
	findNodes := func(label string) (ids []string) {
		for _, node := range regexp.MustCompile(`(?m)^\s*(\w+) \[.*`+label).FindAllStringSubmatch(string(dot), -1) {
			ids = append(ids, node[1])
		}
		return ids
	}
	uploads := findNodes("host to device 0")
	launches := findNodes("launch")
	downloads := findNodes("device 0 to host")
	if len(uploads) != 8 || len(launches) != 8 || len(downloads) != 8 || len(findNodes("alloc.*on device 0")) != 1 {
		t.Fatalf("expected 8 subchunks in one allocation:\n%s", dot)
	}
	for i := 3; i < 8; i++ {
		if dependsOn(uploads[i], launches[i-1]) || dependsOn(uploads[i], launches[i-2]) ||
			dependsOn(launches[i], downloads[i-1]) {
			t.Errorf("subchunk %d depends on one of the two previous subchunks", i)
		}
		if !dependsOn(launches[i], uploads[i]) || !dependsOn(downloads[i], launches[i]) ||
			!dependsOn(uploads[i], launches[i-3]) || !dependsOn(launches[i], downloads[i-3]) {
			t.Errorf("subchunk %d lacks a dependency on its data or its ring slot", i)
		}
	}
}
