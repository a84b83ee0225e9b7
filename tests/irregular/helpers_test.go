// Package irregular tests indirect accesses, weighted splits and compact buffers.
package irregular

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/mapping"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

func TestMain(m *testing.M) { testenv.MainOnCPU(m) }

type vector = skein.Buffer1[int]

func runProgram(t *testing.T, program func(*skein.Queue) error, options ...skein.Option) {
	t.Helper()
	if err := skein.Run(program, options...); err != nil {
		t.Fatal(err)
	}
}

// runOnAllConfigurations runs test on each back end, with several rank counts, device counts and memory options.
func runOnAllConfigurations(t *testing.T, test func(t *testing.T, options ...skein.Option)) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		for _, size := range [][2]int{{1, 1}, {1, 3}, {3, 1}, {2, 2}} {
			t.Run(fmt.Sprintf("%d ranks of %d", size[0], size[1]), func(t *testing.T) {
				test(t, skein.WithRanks(size[0]), skein.WithDevices(b.Devices(size[1])), skein.WithLogLevel("error"))
			})
		}
		for name, option := range map[string]skein.Option{
			"a cap": skein.WithMemoryCap(12 << 10), "zero-copy": skein.WithMemory("zero-copy"),
			"rounds": skein.WithMapper(roundRobinMapper{}),
		} {
			t.Run(name, func(t *testing.T) {
				test(t, skein.WithRanks(2), skein.WithDevices(b.Devices(2)), skein.WithLogLevel("error"), option)
				test(t, skein.WithDevices(b.Devices(1)), skein.WithLogLevel("error"), option)
			})
		}
	})
}

// roundRobinMapper assigns slices to ranks and devices round-robin.
type roundRobinMapper struct{ mapping.Default }

func (roundRobinMapper) SliceOverRanks(mapping.Task) mapping.Slicing {
	return mapping.Slicing{Rounds: 3}
}

func (roundRobinMapper) SliceOverDevices(mapping.Task, []mapping.Device) mapping.Slicing {
	return mapping.Slicing{Rounds: 2}
}

// newDistributedBuffer returns a buffer with the contents of data, of which each rank stores only its own chunk.
func newDistributedBuffer[T any](q *skein.Queue, data []T, hints ...skein.Hint) skein.Buffer1[T] {
	b := skein.NewBuffer1[T](q, len(data))
	data = slices.Clone(data)
	out := b.Overwrite(skein.OneToOne())
	q.Host1(b.Range(), func(t *skein.Task, chunk skein.Range1) error {
		copy(out.In(t).Row(), data[chunk.Lo:chunk.Hi])
		return nil
	}, append(hints, out)...)
	return b
}

func checkElements[T comparable](t *testing.T, future skein.Future[[]T], expected []T) error {
	t.Helper()
	actual, err := future.Wait()
	if err == nil && !slices.Equal(actual, expected) {
		i := 0
		for i < min(len(actual), len(expected))-1 && actual[i] == expected[i] {
			i++
		}
		t.Errorf("element %d of %d is %v, expected %v of %d", i, len(actual), actual[i], expected[i], len(expected))
	}
	return err
}

// expectError checks that err contains all substrings. A substring "@name" is replaced by the file and line of the
// comment with that text.
func expectError(t *testing.T, err error, substrings ...string) {
	t.Helper()
	files, _ := source.ReadDir(".")
	for _, part := range substrings {
		for i := 0; i < len(files) && part[0] == '@'; i++ {
			text, _ := source.ReadFile(files[i].Name())
			if before, _, found := strings.Cut(string(text), "// "+part+"\n"); found {
				part = fmt.Sprintf("%s:%d", files[i].Name(), 1+strings.Count(before, "\n"))
			}
		}
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error is %v, expected it to contain %q", err, part)
		}
	}
}
