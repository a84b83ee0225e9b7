// Package api tests Skein through its public API.
package api

import (
	"embed"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

func TestMain(m *testing.M) { testenv.MainOnCPU(m) }

type (
	vector = skein.Buffer1[int]
	matrix = skein.Buffer2[int]
)

func runProgram(t *testing.T, program func(*skein.Queue) error, options ...skein.Option) {
	t.Helper()
	if err := skein.Run(program, options...); err != nil {
		t.Fatal(err)
	}
}

// findMarkedLine returns "file:line" for the line of this package that ends in the comment for marker.
func findMarkedLine(t *testing.T, marker string) string {
	t.Helper()
	files, _ := source.ReadDir(".")
	for _, file := range files {
		text, _ := source.ReadFile(file.Name())
		if before, _, found := strings.Cut(string(text), "// @"+marker+"\n"); found {
			return fmt.Sprintf("%s:%d", file.Name(), 1+strings.Count(before, "\n"))
		}
	}
	t.Fatalf("no line is marked @%s", marker)
	return ""
}

func expectError(t *testing.T, err error, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if err == nil || !strings.Contains(err.Error(), substring) {
			t.Errorf("got the error %v, want one with %q", err, substring)
		}
	}
}

type count struct{ Out vector }

func (k count) Run(i int) { k.Out.Set(i, i) }

type increment struct{ Out vector }

func (k increment) Run(i int) { k.Out.Set(i, k.Out.At(i)+1) }

type total struct {
	In  vector
	Sum skein.Reduction[int]
}

func (k total) Run(i int) { k.Sum.Combine(k.In.At(i)) }

func computeSum(q *skein.Queue, v vector) (int, error) {
	sum := skein.NewScalar[int](q)
	q.For1(v.Range(), total{v, skein.Sum(sum)})
	return sum.Fence().Wait()
}
