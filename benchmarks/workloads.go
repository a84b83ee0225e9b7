package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/matmul/product"
	"github.com/skein/skein/examples/nbody/gravity"
	"github.com/skein/skein/examples/wave/membrane"
	"github.com/skein/skein/npy"
)

//go:embed workloads.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type vector = skein.Buffer1[float32]

// workload initializes a problem of the given size. repeat runs one iteration, and result computes a checksum for
// comparison between implementations.
type workload func(q *skein.Queue, size int) (repeat func(), result func() (float64, error))

var workloads = map[string]workload{
	"wave":   newWaveWorkload,
	"grown":  newWeakScalingWorkload,
	"triad":  newTriadWorkload,
	"dot":    newDotWorkload,
	"tiny":   newTinyWorkload,
	"matmul": newMatmulWorkload,
	"nbody":  newNBodyWorkload,
	"fence":  newFenceWorkload,
	"save":   newSaveWorkload,
	"load":   newLoadWorkload,
}

// timeWorkload prints the seconds per repeat and the result of w, in the same format as the baselines.
func timeWorkload(w workload, size, repeats int) error {
	return skein.Run(func(q *skein.Queue) error {
		repeat, result := w(q, size)
		var startTime time.Time
		for _, count := range []int{warmUpCount, repeats} {
			startTime = time.Now()
			for range count {
				repeat()
			}
			if err := q.Wait(); err != nil {
				return err
			}
		}
		seconds := time.Since(startTime).Seconds() / float64(repeats)
		value, err := result()
		resultText := fmt.Sprint(value)
		if errors.Is(err, errNoResult) {
			resultText, err = noResult, nil
		}
		if err == nil && q.Rank() == 0 {
			fmt.Println(seconds, resultText)
		}
		return err
	})
}

const warmUpCount = 2

type ramp struct{ Out vector }

func (k ramp) Run(i int) { k.Out.Set(i, float32(i%4)) }

func newRamp(q *skein.Queue, n int) vector {
	v := skein.NewBuffer1[float32](q, n)
	q.For1(v.Range(), ramp{v})
	return v
}

type sumElements struct {
	In  vector
	Sum skein.Reduction[float64]
}

func (k sumElements) Run(i int) { k.Sum.Combine(float64(k.In.At(i))) }

func newSumResult(q *skein.Queue, v vector) func() (float64, error) {
	return func() (float64, error) {
		sum := skein.NewScalar[float64](q)
		q.For1(v.Range(), sumElements{v, skein.Sum(sum)})
		return sum.Fence().Wait()
	}
}

type energy struct {
	Field skein.Buffer2[float32]
	Sum   skein.Reduction[float64]
}

func (k energy) Run(y, x int) {
	height := float64(k.Field.At(y, x)) - 1
	k.Sum.Combine(height * height)
}

func newWaveWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	m := membrane.New(q, n)
	return m.Step, func() (float64, error) { return computeEnergy(q, m.Now) }
}

// newWeakScalingWorkload is a wave with n² cells per rank.
func newWeakScalingWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	return membrane.New(q, int(float64(n)*math.Sqrt(float64(q.Ranks())))).Step, skipResult
}

func computeEnergy(q *skein.Queue, field skein.Buffer2[float32]) (float64, error) {
	sum := skein.NewScalar[float64](q)
	q.For2(field.Range(), energy{field, skein.Sum(sum)})
	return sum.Fence().Wait()
}

func newMatmulWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	k := product.Tiled{C: skein.NewBuffer2[float32](q, n, n)}
	k.A, k.B = product.Operands(q, n)
	return func() { q.For2(k.Groups(), k) }, func() (float64, error) { return computeEnergy(q, k.C) }
}

// skipResult is the result function of a workload whose implementations use different data.
func skipResult() (float64, error) { return 0, errNoResult }

var errNoResult = errors.New("the workload has no result to compare")

type kineticEnergy struct {
	Velocities skein.Buffer1[gravity.Vector]
	Sum        skein.Reduction[float64]
}

func (k kineticEnergy) Run(i int) {
	v := k.Velocities.At(i)
	k.Sum.Combine(float64(v.X*v.X + v.Y*v.Y + v.Z*v.Z))
}

func newNBodyWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	s := gravity.New(q, n)
	return func() { s.Step(q) }, func() (float64, error) {
		sum := skein.NewScalar[float64](q)
		q.For1(s.Velocities.Range(), kineticEnergy{s.Velocities, skein.Sum(sum)})
		return sum.Fence().Wait()
	}
}

// newFenceWorkload waits for the result of a small reduction in each repeat. Queue errors are sticky, so the caller
// still receives them.
func newFenceWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	v := newRamp(q, n)
	sum := skein.NewScalar[float64](q)
	return func() {
		q.For1(v.Range(), sumElements{v, skein.Sum(sum)})
		_, _ = sum.Fence().Wait()
	}, newSumResult(q, v)
}

func newSaveWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	v := newRamp(q, n)
	return func() { npy.Save(q, scratchFile, v) }, skipResult
}

func newLoadWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	v := newRamp(q, n)
	npy.Save(q, scratchFile, v)
	return func() { npy.Load(q, scratchFile, v) }, skipResult
}

// scratchFile is relative to the working directory of the implementations.
const scratchFile = "scratch.npy"

// timePlainIO times a write and sync (name "save") or a read of size float32 values.
func timePlainIO(name string, size, repeats int) error {
	data := bytes.Repeat([]byte{1}, 4*size)
	transfer := func(writing bool) error {
		if !writing {
			file, err := os.Open(scratchFile)
			_, readErr := io.ReadFull(file, data)
			return errors.Join(err, readErr, file.Close())
		}
		file, err := os.Create(scratchFile)
		_, writeErr := file.Write(data)
		return errors.Join(err, writeErr, file.Sync(), file.Close())
	}
	err := transfer(true)
	startTime := time.Now()
	for i := -warmUpCount; i < repeats && err == nil; i++ {
		if i == 0 {
			startTime = time.Now()
		}
		err = transfer(name == "save")
	}
	fmt.Println(time.Since(startTime).Seconds()/float64(repeats), noResult)
	return err
}

type scaleAdd struct {
	A, B, C vector
	Factor  float32
}

func (k scaleAdd) Run(i int) { k.A.Set(i, k.B.At(i)+k.Factor*k.C.At(i)) }

func newTriadWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	a, b, c := newRamp(q, n), newRamp(q, n), newRamp(q, n)
	return func() { q.For1(a.Range(), scaleAdd{a, b, c, 3}) }, newSumResult(q, a)
}

type dotProduct struct {
	A, B vector
	Sum  skein.Reduction[float32]
}

func (k dotProduct) Run(i int) { k.Sum.Combine(k.A.At(i) * k.B.At(i)) }

func newDotWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	a := newRamp(q, n)
	b := newRamp(q, n)
	sum := skein.NewScalar[float32](q)
	return func() { q.For1(a.Range(), dotProduct{a, b, skein.Sum(sum)}) }, func() (float64, error) {
		value, err := sum.Fence().Wait()
		return float64(value), err
	}
}

type increment struct{ Counts vector }

func (k increment) Run(i int) { k.Counts.Set(i, k.Counts.At(i)+1) }

func newTinyWorkload(q *skein.Queue, n int) (func(), func() (float64, error)) {
	counts := skein.NewBuffer1[float32](q, n)
	tasks := 0
	repeat := func() {
		q.For1(counts.Range(), increment{counts})
		tasks++
	}
	return repeat, func() (float64, error) {
		sum, err := newSumResult(q, counts)()
		if err == nil && sum != float64(tasks*n) {
			err = fmt.Errorf("%d tasks on %d elements have the sum %g", tasks, n, sum)
		}
		return sum, err
	}
}
