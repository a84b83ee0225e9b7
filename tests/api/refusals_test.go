package api

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv/unregistered"
)

type (
	usesSlice struct {
		Table []int // @slice field
	}
	usesDuration struct {
		Step time.Duration // @foreign field
	}
	usesPointer struct {
		Shared *int // @pointer field
	}
	usesGoto      struct{}
	usesDefer     struct{}
	usesSelect    struct{}
	usesGo        struct{}
	usesClosure   struct{}
	usesMap       struct{}
	usesString    struct{}
	usesMake      struct{}
	usesGlobal    struct{}
	usesFmt       struct{}
	usesRand      struct{}
	usesRecursion struct{}
	usesInterface struct{}
	usesVariadic  struct{}
	usesOpenOrder struct{}
	usesOldLocal  struct{}
	usesPanic     struct{}
	usesHugeLocal struct{}
	usesFunction  struct{}
	usesFence     struct{ V vector }
	explodes      struct{}
)

var global = 3

func (usesSlice) Run(int)    {}
func (usesDuration) Run(int) {}
func (usesPointer) Run(int)  {}

func (usesGoto) Run(i int) {
again:
	i--
	if i > 0 {
		goto again // @goto
	}
}

func (usesDefer) Run(i int) {
	defer incrementAndGet(&i) // @defer
}

func (usesSelect) Run(int) {
	select {} // @select
}

func (usesGo) Run(i int) {
	go incrementAndGet(&i) // @go
}

func (usesClosure) Run(i int) {
	func() { i++ }() // @closure
}

func (usesMap) Run(i int) {
	_ = map[int]int{}[i] // @map
}

func (usesString) Run(i int) {
	_ = "text"[i] // @string
}

func (usesMake) Run(i int) {
	_ = make([]int, i) // @make
}

func (usesGlobal) Run(i int) {
	_ = i + global // @global
}

func (usesFmt) Run(i int) {
	fmt.Println(i) // @fmt
}

func (usesRand) Run(int) {
	_ = math.Sqrt(rand.Float64()) // @rand
}

func (k usesRecursion) Run(i int) {
	if i > 0 {
		k.Run(i - 1) // @recursion
	}
}

func (usesInterface) Run(i int) {
	_ = any(i) // @interface
}

func countArguments(values ...int) int { return len(values) }

func (usesVariadic) Run(i int) {
	countArguments(i, 2) // @variadic
}

func incrementAndGet(n *int) int {
	*n++
	return *n
}

func (usesOpenOrder) Run(n int) {
	_ = n + incrementAndGet(&n) // @open order
}

func (usesOldLocal) Run(n int) {
	var first *int
	for i := range n {
		if square := i * i; first == nil {
			first = &square // @old local
		}
	}
}

func (usesPanic) Run(i int) {
	panic(i) // @panic
}

func (usesHugeLocal) Run(i int) {
	var table [1 << 20]int // @huge local
	table[i]++
}

func (usesFunction) Run(float int) {
	f := math.Sqrt // @function
	_ = f(float64(float))
}

func (k usesFence) Run(int) {
	k.V.Release() // @host method
}

type fourTimes[T interface{ step(*int) }] struct{ inner T }

func (t fourTimes[T]) step(n *int) {
	t.inner.step(n)
	t.inner.step(n)
	t.inner.step(n)
	t.inner.step(n)
}

func (explodes) step(n *int) { *n++ }

type times256[T interface{ step(*int) }] = fourTimes[fourTimes[fourTimes[fourTimes[T]]]]

func (explodes) Run(i int) { times256[times256[times256[explodes]]]{}.step(&i) }

func TestRejectedKernelsReportLineAndHint(t *testing.T) {
	for _, c := range []struct {
		kernel       skein.Kernel1
		marker, hint string
	}{
		{usesSlice{}, "slice field", "use an array of fixed length, or a buffer"},
		{usesDuration{}, "foreign field", "not registered"},
		{usesPointer{}, "pointer field", "store the value itself"},
		{usesGoto{}, "goto", "labelled break"},
		{usesDefer{}, "defer", "before each return"},
		{usesSelect{}, "select", "use a reduction"},
		{usesGo{}, "go", "already run in parallel"},
		{usesClosure{}, "closure", "by name"},
		{usesMap{}, "map", "as a table"},
		{usesString{}, "string", "array of bytes"},
		{usesMake{}, "make", "arrays of fixed length"},
		{usesGlobal{}, "global", "pass it as a field"},
		{usesFmt{}, "fmt", "fmt.Println is not available"},
		{usesRand{}, "rand", "kernels can use math"},
		{usesRecursion{}, "recursion", "use a loop"},
		{usesInterface{}, "interface", "use a type parameter"},
		{usesVariadic{}, "variadic", "pass an array"},
		{usesOpenOrder{}, "open order", "in a separate statement"},
		{usesOldLocal{}, "old local", "before the loop"},
		{usesPanic{}, "panic", "constant string"},
		{usesHugeLocal{}, "huge local", "keep it in a buffer"},
		{usesFunction{}, "function", "by name"},
		{usesFence{}, "host method", "for the host program"},
		{explodes{}, "", "over 100000 statements"},
		{unregistered.Kernel{}, "", "skein.RegisterSource(source)"},
	} {
		err := skein.Run(func(q *skein.Queue) error {
			q.For1(skein.Span(0, 1), c.kernel)
			return nil
		})
		expectError(t, err, c.hint)
		if c.marker != "" {
			expectError(t, err, findMarkedLine(t, c.marker)+": ")
		}
	}
}
