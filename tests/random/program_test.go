package random

import (
	"math/rand/v2"

	"github.com/skein/skein"
)

// machine executes a program, on Skein or as sequential Go.
type machine[A array, S reducer, C scalarAccessor] interface {
	// newArray returns a zeroed array if data is nil.
	newArray(data []uint32) A
	release(A)
	newScalar() C
	// newReduction is called immediately before the kernel that uses its result is run.
	newReduction(scalar C, op int, withOld bool) S
	run(skein.Range3, launch, taskHints[A])
	// runHostTask runs a body that reads within a distance of 2 from its item, and writes only at its item.
	runHostTask(kind string, items skein.Range3, o operands[A], p taskHints[A])
	// fence delivers a snapshot of region to rank modulo the rank count, or to all ranks if rank is -1.
	fence(a A, region skein.Range3, rank int)
	fenceScalar(C)
	wait()
}

// taskHints contains the options that affect how a task runs, but not its result.
type taskHints[A array] struct {
	axes, grain, oversubscribe int
	// mapper, if non-zero, selects the range mapper for the reads of in.
	mapper int
	in     A
}

// launch wraps one body as a kernel of each dimension.
type launch struct {
	skein.Kernel1
	kernel2D skein.Kernel2
	kernel3D skein.Kernel3
}

func newLaunch[B body](b B) launch { return launch{kernel1[B]{b}, kernel2[B]{b}, kernel3[B]{b}} }

var callKinds = []string{
	"fill", "update", "aliased", "halo", "periodic", "transpose read", "transpose write", "reverse", "rotate",
	"strided", "conditional", "gather", "scatter", "window", "red-black", "halves", "border", "sum", "min", "max",
	"broadcast", "fence", "scalar fence", "wait", "zeros", "from", "group", "mapped", "host", "host on one rank",
	"collective", "native", "set by the program", "set by a kernel", "partial fence", "near gather", "add", "raise",
	"shuffle",
}

// stencilKinds are the call kinds for which a loop may use wider halos.
var stencilKinds = []string{"halo", "halo", "update", "window", "conditional", "red-black"}

// programGenerator generates the calls of one program, and counts the features that it uses.
type programGenerator[A array, S reducer, C scalarAccessor] struct {
	machine[A, S, C]
	size          [3]int
	featureCounts map[string]int
	arrays        []A
	scalars       []C
}

// runProgram generates the program for seed, and runs it on m.
func runProgram[A array, S reducer, C scalarAccessor](
	m machine[A, S, C], seed uint64, size [3]int, featureCounts map[string]int,
) {
	r := rand.New(rand.NewPCG(seed, 1))
	p := programGenerator[A, S, C]{
		m,
		size,
		featureCounts,
		[]A{m.newArray(nil), m.newArray(nil), m.newArray(nil)},
		[]C{m.newScalar(), m.newScalar()},
	}
	callCount := 10 + r.IntN(50)
	for i := range callCount {
		p.generateCall(r, callKinds, 0)
		if seed%4 == 1 && size[0]*size[1]*size[2] < 10_000 && i == callCount/2 {
			p.generateLoops(r)
		}
	}
	for i, a := range p.arrays {
		m.fence(a, p.getFullRange(), -1)
		m.fenceScalar(p.scalars[i%2])
	}
}

func (p *programGenerator[A, S, C]) getFullRange() skein.Range3 {
	return skein.Box(skein.Span(0, p.size[0]), skein.Span(0, p.size[1]), skein.Span(0, p.size[2]))
}

// generateLoops generates an inner loop that swaps arrays and changes values in each iteration, and may stop in
// mid-iteration. It repeats the loop up to 3 times, with other calls in between.
func (p *programGenerator[A, S, C]) generateLoops(r *rand.Rand) {
	seed := r.Uint64()
	length := 1 + r.IntN(4)
	swapped := r.IntN(3)
	allowedKinds := callKinds
	if r.IntN(2) == 0 {
		allowedKinds = stencilKinds
	}
	for range 1 + r.IntN(3) {
		for left, iteration := 60+r.IntN(200), uint32(0); left > 0; iteration++ {
			body := rand.New(rand.NewPCG(seed, 4))
			for range min(length, left) {
				p.generateCall(body, allowedKinds, 2*iteration)
			}
			p.arrays[0], p.arrays[swapped], left = p.arrays[swapped], p.arrays[0], left-length
		}
		p.generateCall(r, callKinds, 0)
	}
}

// generateCall generates one call of a kind in allowedKinds. salt affects only its values.
func (g *programGenerator[A, S, C]) generateCall(r *rand.Rand, allowedKinds []string, salt uint32) {
	m := g.machine
	size := g.size
	featureCounts := g.featureCounts
	arrays := g.arrays
	fullRange := g.getFullRange()
	span := func(n int) skein.Range1 {
		if lo := r.IntN(n); n > 1 && r.IntN(3) == 0 && len(allowedKinds) == len(callKinds) {
			return skein.Span(lo, lo+r.IntN(n-lo+1))
		}
		return skein.Span(min(r.IntN(8)/7, n-1), n)
	}
	offset := func(n int) int { return r.IntN(2*min(n-1, 2)+1) - min(n-1, 2) }
	kind := allowedKinds[r.IntN(len(allowedKinds))]
	target := r.IntN(3)
	scalar := g.scalars[r.IntN(2)]
	o := operands[A]{
		arrays[target],
		arrays[(target+1+r.IntN(2))%3],
		offset(size[0]),
		offset(size[1]),
		offset(size[2]),
		r.Uint32()>>1 + salt*2520,
	}
	items := skein.Box(span(size[0]), span(size[1]), span(size[2]))
	featureCounts[kind]++
	if volume := items.Z.Len() * items.Y.Len() * items.X.Len(); volume == 0 {
		featureCounts["empty range"]++
	} else if volume < size[0]*size[1]*size[2] {
		featureCounts["sub-range"]++
	}
	var p taskHints[A]
	if r.IntN(3) == 0 && (len(allowedKinds) == len(callKinds) || r.IntN(4) == 0) {
		p = taskHints[A]{axes: r.IntN(8), grain: 1 + r.IntN(5), oversubscribe: 1 + r.IntN(3)}
		featureCounts["hints"]++
	}
	if l, ok := findSimpleLaunch(kind, o); ok {
		m.run(items, l, p)
		return
	}
	switch kind {
	case "sum", "min", "max":
		op := map[string]int{"min": -1, "max": 1}[kind]
		m.run(items, newLaunch(reduce[A, S]{o.in, m.newReduction(scalar, op, r.IntN(2) == 0)}), p)
	case "broadcast":
		m.run(items, newLaunch(broadcast[A, C]{o.out, scalar}), p)
	case "fence":
		m.fence(o.in, fullRange, -1)
	case "partial fence":
		m.fence(o.in, items, r.IntN(10)-1)
	case "mapped":
		p.mapper = 1 + r.IntN(3)
		p.in = o.in
		m.run(items, newLaunch(halo[A](o)), p)
	case "host", "host on one rank", "collective", "native":
		m.runHostTask(kind, items, o, p)
	case "set by the program":
		scalar.Set(o.seed)
	case "set by a kernel":
		one := func(n int) skein.Range1 { return skein.Span(n-1, n) }
		m.run(skein.Box(one(size[0]), one(size[1]), one(size[2])), newLaunch(setScalar[A, C]{o.in, scalar}), p)
	case "scalar fence":
		m.fenceScalar(scalar)
	case "wait":
		m.wait()
	case "zeros":
		m.release(o.out)
		arrays[target] = m.newArray(nil)
	case "from":
		data := make([]uint32, size[0]*size[1]*size[2])
		for i := range data {
			data[i] = r.Uint32()
		}
		arrays[target] = m.newArray(data)
		clear(data) // newArray must not retain data
	}
}

func findSimpleLaunch[A array](kind string, o operands[A]) (launch, bool) {
	l, ok := map[string]launch{
		"fill":            newLaunch(fill[A](o)),
		"update":          newLaunch(update[A](o)),
		"aliased":         newLaunch(update[A]{out: o.out, in: o.out}),
		"halo":            newLaunch(halo[A](o)),
		"periodic":        newLaunch(periodic[A](o)),
		"transpose read":  newLaunch(transposeRead[A](o)),
		"transpose write": newLaunch(transposeWrite[A](o)),
		"reverse":         newLaunch(reverse[A](o)),
		"rotate":          newLaunch(rotate[A](o)),
		"strided":         newLaunch(strided[A](o)),
		"conditional":     newLaunch(conditional[A](o)),
		"gather":          newLaunch(gather[A](o)),
		"window":          newLaunch(window[A](o)),
		"red-black":       newLaunch(redBlack[A](o)),
		"halves":          newLaunch(downsample[A](o)),
		"border":          newLaunch(border[A](o)),
		"group":           newLaunch(group[A](o)),
		"near gather":     newLaunch(nearGather[A](o)),
		"add":             newLaunch(nearScatter[A](o)),
		"raise":           newLaunch(atomicMax[A](o)),
		"shuffle":         newLaunch(shuffle[A](o)),
		"scatter":         newLaunch(scatter[A](o)),
	}[kind]
	return l, ok
}
