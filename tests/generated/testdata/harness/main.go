// Generated checks the kernels of a generated file, bodies.go, against plain Go.
package main

import (
	"embed"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

const rows, cols = 23, 41

type array interface {
	At(y, x int) int
	Set(y, x, v int)
}

type operands[A array] struct {
	a, b A
	p, q int
}

func isInside(y, x int) bool { return y >= 0 && y < rows && uint(x) < cols }
func wrap(i, n int) int      { return (i%n + n) % n }
func clamp(i, n int) int     { return min(max(i, 0), n-1) }
func mix(sum, value int) int { return sum*31 + value }

func selectValue(cond bool, ifTrue, ifFalse int) int {
	if cond {
		return ifTrue
	}
	return ifFalse
}

type scaler[T int | int8] struct{ factor T }

func (s scaler[T]) scale[U int | int16](value U) U { return value * U(s.factor) }

type position struct{ row, column int }

func (p *position) move[R, C int | int8](rowStep R, columnStep C) {
	p.row += int(rowStep)
	p.column += int(columnStep)
}

type particle struct {
	position
	mass int
}

// tracedArray is the oracle's array. It detects two items that access the same element, if at least one writes it.
type tracedArray struct {
	data, writer []int
	readers      [][]int
	item         *int
	collided     *bool
}

func (w tracedArray) checkAccess(y, x int) int {
	if !isInside(y, x) {
		panic("out of range")
	}
	i := y*cols + x
	*w.collided = *w.collided || w.writer[i] != 0 && w.writer[i] != *w.item
	return i
}

func (w tracedArray) At(y, x int) int {
	i := w.checkAccess(y, x)
	w.readers[i] = append(w.readers[i], *w.item)
	return w.data[i]
}

func (w tracedArray) Set(y, x, v int) {
	i := w.checkAccess(y, x)
	*w.collided = *w.collided || slices.ContainsFunc(w.readers[i], func(r int) bool { return r != *w.item })
	w.data[i], w.writer[i] = v, *w.item
}

type subject struct {
	inGo    func(operands[tracedArray]) skein.Kernel2
	inSkein func(operands[skein.Buffer2[int]]) skein.Kernel2
}

func newInitialData(factor int) []int {
	data := make([]int, rows*cols)
	for i := range data {
		data[i] = i*factor%53 - 5
	}
	return data
}

// runOracle returns the contents of array a after a sequential launch over items, or nil if the launch panics.
func (s subject) runOracle(items skein.Range2, p, q int) (result []int, collided bool) {
	defer func() { _ = recover() }()
	item := 0
	newTracedArray := func(data []int) tracedArray {
		return tracedArray{data, make([]int, len(data)), make([][]int, len(data)), &item, &collided}
	}
	a := newTracedArray(newInitialData(7))
	k := s.inGo(operands[tracedArray]{a, newTracedArray(newInitialData(11)), p, q})
	for y := items.Y.Lo; y < items.Y.Hi; y++ {
		for x := items.X.Lo; x < items.X.Hi; x++ {
			item++
			k.Run(y, x)
		}
	}
	return a.data, collided
}

type copyKernel struct{ To, From skein.Buffer2[int] }

func (k copyKernel) Run(y, x int) { k.To.Set(y, x, k.From.At(y, x)) }

// check runs a launch on Skein, compares it with the oracle, and returns the class of its outcome.
func (s subject) check(items skein.Range2, p, q int, options ...skein.Option) (outcome string, err error) {
	expected, collided := s.runOracle(items, p, q)
	err = skein.Run(func(queue *skein.Queue) error {
		// The copy distributes the buffer over the ranks, so that a missing transfer changes the result.
		newDistributedBuffer := func(factor int) skein.Buffer2[int] {
			b := skein.NewBuffer2[int](queue, rows, cols)
			queue.For2(b.Range(), copyKernel{b, skein.Buffer2From(queue, newInitialData(factor), rows, cols)})
			return b
		}
		a, b := newDistributedBuffer(7), newDistributedBuffer(11)
		// A previous launch with different field values populates the analysis and inspection caches.
		if result, collided := s.runOracle(items, p+1, 1+q%5); result != nil && !collided {
			queue.For2(items, s.inSkein(operands[skein.Buffer2[int]]{newDistributedBuffer(7), b, p + 1, 1 + q%5}))
		}
		queue.For2(items, s.inSkein(operands[skein.Buffer2[int]]{a, b, p, q}))
		actual, err := a.Fence().Wait()
		if err == nil && (expected != nil && !slices.Equal(actual, expected) || collided) {
			return fmt.Errorf("result differs from the oracle, or a race was not detected (collided=%t)", collided)
		}
		return err
	}, append(options, skein.WithLogLevel("off"))...)
	switch text := fmt.Sprint(err); {
	case strings.Contains(text, "may collide") ||
		(collided || expected == nil) && strings.Contains(text, "collides with"):
		if collided {
			return "collides", nil
		}
		return "unproved", nil
	case expected == nil && (strings.Contains(text, "out of range") || strings.Contains(text, "by zero")):
		return "faults", nil
	case expected == nil && err == nil:
		return "", fmt.Errorf("the oracle panicked, but Skein reported no error")
	}
	return "matches", err
}

// checkBatch runs the first count kernels that succeed on the go device in one run on the default
// device. SYCL compiles the kernels of a run together.
func checkBatch(count int) error {
	const p, q = 2, 3
	items := skein.Rect(skein.Span(0, rows), skein.Span(0, cols))
	var indices []int
	for i := 0; i < len(subjects) && len(indices) < count; i++ {
		if outcome, err := subjects[i].check(items, p, q, skein.WithDevices("go")); outcome == "matches" && err == nil {
			indices = append(indices, i)
		}
	}
	return skein.Run(func(queue *skein.Queue) error {
		var results []skein.Buffer2[int]
		for _, i := range indices {
			a := skein.Buffer2From(queue, newInitialData(7), rows, cols)
			b := skein.Buffer2From(queue, newInitialData(11), rows, cols)
			queue.For2(items, subjects[i].inSkein(operands[skein.Buffer2[int]]{a, b, p, q}))
			results = append(results, a)
		}
		for position, i := range indices {
			actual, err := results[position].Fence().Wait()
			if expected, _ := subjects[i].runOracle(items, p, q); err != nil || !slices.Equal(actual, expected) {
				return fmt.Errorf("kernel %d, in a batch: a wrong result, or the error %w", i, err)
			}
		}
		fmt.Println("matches:", len(indices))
		return nil
	})
}

func main() {
	batchSize := flag.Int("batch", 0, "run this many kernels on the default device")
	flag.Parse()
	if *batchSize > 0 {
		if err := checkBatch(*batchSize); err != nil {
			log.Fatal(err)
		}
		return
	}
	outcomes := map[string]int{}
	for i, s := range subjects {
		fullRange := skein.Rect(skein.Span(0, rows), skein.Span(0, cols))
		subrange := skein.Rect(skein.Span(i%5, rows-i%3), skein.Span(i%7, cols-i%4))
		chunks, err := s.checkRegions([]skein.Range2{fullRange, subrange}[i%2], i%7-3, 1+i%5)
		outcomes["chunks within their regions"] += chunks
		if err != nil {
			log.Fatalf("kernel %d, %v", i, err)
		}
		for j, options := range [][]skein.Option{
			{skein.WithDevices("go", "go"), skein.WithRanks(4)}, {skein.WithDevices("go"), skein.WithRanks(3)},
			{skein.WithDevices("cpu", "cpu"), skein.WithRanks(2)},
		} {
			outcome, err := s.check([]skein.Range2{fullRange, subrange}[(i+j)%2], (i+j)%7-3, 1+(i+j)%5, options...)
			outcomes[outcome]++
			if err != nil {
				log.Fatalf("kernel %d, launch %d: %v", i, j, err)
			}
		}
	}
	fmt.Println(outcomes)
}
