package random

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed indirect_kernels_test.go
var indirectSource embed.FS

func init() { skein.RegisterSource(indirectSource) }

// vector is implemented by a buffer and by the oracle's slice.
type vector interface {
	At(i int) int
	Set(i, value int)
	Add(i, value int)
	Max(i, value int)
}

// indirectOperands are the fields of every indirect kernel. The elements of from and to
// are indices into a, b and each other. Only output is accessed at the item's own index.
type indirectOperands[V vector] struct {
	output, a, b, from, to V
	count, first, salt     int
	flag                   bool
}

// guard selects one of the two bodies of a branch kernel.
type guard[V vector] interface {
	evaluate(k indirectOperands[V], i int) bool
}

type (
	belowCount[V vector]     struct{}
	betweenFields[V vector]  struct{}
	flagIsSet[V vector]      struct{}
	evenItem[V vector]       struct{}
	strideOfField[V vector]  struct{}
	dataBelowField[V vector] struct{}
)

func (belowCount[V]) evaluate(k indirectOperands[V], i int) bool { return i < k.count }
func (betweenFields[V]) evaluate(k indirectOperands[V], i int) bool {
	return k.first <= i && i < k.count
}
func (flagIsSet[V]) evaluate(k indirectOperands[V], _ int) bool      { return k.flag }
func (evenItem[V]) evaluate(_ indirectOperands[V], i int) bool       { return i%2 == 0 }
func (strideOfField[V]) evaluate(k indirectOperands[V], i int) bool  { return i%(k.first+2) == 0 }
func (dataBelowField[V]) evaluate(k indirectOperands[V], i int) bool { return k.to.At(i) < 4*k.count }

// branchBody performs indirect accesses, and returns a value for the output.
type branchBody[V vector] interface {
	run(k indirectOperands[V], i int) int
}

type (
	skip[V vector]             struct{}
	readA[V vector]            struct{}
	readB[V vector]            struct{}
	readBoth[V vector]         struct{}
	readAtOffset[V vector]     struct{}
	readTwoLevels[V vector]    struct{}
	readRun[V vector]          struct{}
	addToA[V vector]           struct{}
	addToB[V vector]           struct{}
	maxIntoB[V vector]         struct{}
	setA[V vector]             struct{}
	setB[V vector]             struct{}
	exchangeElements[V vector] struct{}
)

func (skip[V]) run(indirectOperands[V], int) int             { return 0 }
func (readA[V]) run(k indirectOperands[V], i int) int        { return k.a.At(k.from.At(i)) }
func (readB[V]) run(k indirectOperands[V], i int) int        { return k.b.At(k.from.At(i)) }
func (readAtOffset[V]) run(k indirectOperands[V], i int) int { return k.a.At(k.from.At(i + k.first)) }

func (readTwoLevels[V]) run(k indirectOperands[V], i int) int { return k.b.At(k.to.At(k.from.At(i))) }

func (readBoth[V]) run(k indirectOperands[V], i int) int {
	return 3*k.a.At(k.from.At(i)) + 5*k.b.At(k.from.At(i)) + k.a.At(k.to.At(i))
}

func (readRun[V]) run(k indirectOperands[V], i int) (sum int) {
	end := k.from.At(i)
	for j := max(end-k.first%4, 0); j <= end; j++ {
		sum = 3*sum + k.a.At(k.to.At(j))
	}
	return sum
}

func (addToA[V]) run(k indirectOperands[V], i int) int {
	k.a.Add(k.from.At(i), i+k.salt)
	return 1
}

func (addToB[V]) run(k indirectOperands[V], i int) int {
	k.b.Add(k.from.At(i), i-k.salt)
	return 2
}

func (maxIntoB[V]) run(k indirectOperands[V], i int) int {
	k.b.Max(k.to.At(i), i*k.salt)
	return 3
}

func (setA[V]) run(k indirectOperands[V], i int) int {
	k.a.Set(k.from.At(i), i+k.salt)
	return 4
}

func (setB[V]) run(k indirectOperands[V], i int) int {
	k.b.Set(k.from.At(i), i-k.salt)
	return 5
}

// exchangeElements accesses a and b at the same indices, with loads and stores swapped.
func (exchangeElements[V]) run(k indirectOperands[V], i int) int {
	from, to := k.from.At(i), k.to.At(i)
	value := k.a.At(from)
	k.a.Set(to, value+1)
	k.b.Set(from, i)
	return k.b.At(to)
}

type branch[V vector, G guard[V], Then, Else branchBody[V]] indirectOperands[V]

func (k branch[V, G, Then, Else]) Run(i int) {
	var condition G
	var then Then
	var otherwise Else
	if operands := indirectOperands[V](k); condition.evaluate(operands, i) {
		k.output.Set(i, k.output.At(i)*7+then.run(operands, i))
	} else {
		k.output.Set(i, k.output.At(i)*11+otherwise.run(operands, i))
	}
}

// listIndirectKernels returns every indirect kernel with the operands k.
func listIndirectKernels[V vector](k indirectOperands[V]) []skein.Kernel1 {
	return []skein.Kernel1{
		branch[V, belowCount[V], readA[V], skip[V]](k),
		branch[V, belowCount[V], readA[V], readB[V]](k),
		branch[V, belowCount[V], readTwoLevels[V], readA[V]](k),
		branch[V, belowCount[V], addToA[V], skip[V]](k),
		branch[V, belowCount[V], addToA[V], addToB[V]](k),
		branch[V, belowCount[V], setA[V], setB[V]](k),
		branch[V, belowCount[V], exchangeElements[V], skip[V]](k),
		branch[V, betweenFields[V], readBoth[V], skip[V]](k),
		branch[V, betweenFields[V], readRun[V], readB[V]](k),
		branch[V, betweenFields[V], maxIntoB[V], readA[V]](k),
		branch[V, flagIsSet[V], readA[V], addToA[V]](k),
		branch[V, flagIsSet[V], setA[V], readAtOffset[V]](k),
		branch[V, evenItem[V], readAtOffset[V], addToB[V]](k),
		branch[V, evenItem[V], setB[V], readB[V]](k),
		branch[V, strideOfField[V], readTwoLevels[V], readBoth[V]](k),
		branch[V, strideOfField[V], setA[V], maxIntoB[V]](k),
		branch[V, dataBelowField[V], readA[V], readB[V]](k),
		branch[V, dataBelowField[V], addToB[V], setA[V]](k),
	}
}

// fillVector distributes a buffer over the ranks and devices, so that a missing transfer changes the result.
type fillVector[V vector] struct {
	values V
	salt   int
}

func (k fillVector[V]) Run(i int) { k.values.Set(i, k.salt+13*i) }
