package shapes

import (
	"github.com/skein/skein"
	"github.com/skein/skein/examples/wave/membrane"
)

// Workload is a named task graph. submit submits its tasks for nodeCount nodes, and returns the task count.
type Workload struct {
	Name   string
	submit func(q *skein.Queue, nodeCount int) int
}

// Workloads lists all task graphs.
var Workloads = []Workload{
	{"soup", submitIndependentTasks}, {"chain", submitChain},
	{"expanding", newTreeWorkload(16, 8, 4, 2, 1)}, {"contracting", newTreeWorkload(1, 2, 4, 8, 16)},
	{"wave", submitWave}, {"jacobi", submitJacobi},
}

type (
	matrix = skein.Buffer2[float32]
	vector = skein.Buffer1[float32]
)

type incrementColumn struct {
	M matrix
	X int
}

func (k incrementColumn) Run(y int) { k.M.Set(y, k.X, k.M.At(y, k.X)+1) }

// submitIndependentTasks submits 100 tasks that each update a different column.
func submitIndependentTasks(q *skein.Queue, nodeCount int) int {
	m := skein.NewBuffer2[float32](q, nodeCount, 100)
	for x := range 100 {
		q.For1(skein.Span(0, nodeCount), incrementColumn{m, x})
	}
	return 100
}

type transpose struct{ M matrix }

func (k transpose) Run(y, x int) { k.M.Set(y, x, k.M.At(x, y)) }

// submitChain submits tasks whose chunks read their transpose and write themselves. Like the trees, it has data races,
// which are harmless in a dry run.
func submitChain(q *skein.Queue, nodeCount int) int {
	m := skein.NewBuffer2[float32](q, nodeCount, nodeCount)
	for range 30 {
		q.For2(m.Range(), transpose{m}, skein.Split1D(), skein.NoCollisions())
	}
	return 30
}

type sumColumns struct {
	M       matrix
	Columns skein.Range1
}

func (k sumColumns) Run(y int) {
	rows, _ := k.M.Size()
	for x := k.Columns.Lo; x < k.Columns.Hi; x++ {
		var sum float32
		for other := range rows {
			sum += k.M.At(other, x)
		}
		k.M.Set(y, x, sum)
	}
}

// newTreeWorkload returns a workload with one level per entry of widths, whose tasks each update that many columns.
func newTreeWorkload(widths ...int) func(*skein.Queue, int) int {
	return func(q *skein.Queue, nodeCount int) (taskCount int) {
		m := skein.NewBuffer2[float32](q, nodeCount, 16)
		for _, width := range widths {
			for x := 0; x < 16; x += width {
				q.For1(skein.Span(0, nodeCount), sumColumns{m, skein.Span(x, x+width)}, skein.NoCollisions())
				taskCount++
			}
		}
		return taskCount
	}
}

func submitWave(q *skein.Queue, _ int) int {
	m := membrane.New(q, 512)
	for range 201 {
		m.Step()
	}
	return 203
}

type fill struct{ X vector }

func (k fill) Run(i int) { k.X.Set(i, 1) }

type jacobiSweep struct {
	A          matrix
	B, X, Next vector
}

func (k jacobiSweep) Run(i int) {
	sum := k.B.At(i)
	for j := range k.X.Size() {
		sum -= k.A.At(i, j) * k.X.At(j)
	}
	k.Next.Set(i, sum)
}

func submitJacobi(q *skein.Queue, _ int) int {
	const n = 1024
	k := jacobiSweep{
		skein.NewBuffer2[float32](q, n, n),
		skein.NewBuffer1[float32](q, n),
		skein.NewBuffer1[float32](q, n),
		skein.NewBuffer1[float32](q, n),
	}
	q.For1(k.X.Range(), fill{k.X})
	for range 50 {
		q.For1(k.X.Range(), k)
		k.X, k.Next = k.Next, k.X
	}
	return 51
}
