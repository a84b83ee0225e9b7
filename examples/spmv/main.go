// Spmv reads a matrix A from a Matrix Market file, and prints the sum of A·x,
// where x is 1, 2, 3 and so on.
package main

import (
	"embed"
	"flag"
	"log"

	"github.com/skein/skein"
	"github.com/skein/skein/examples/internal/example"
	"github.com/skein/skein/sparse"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type count struct{ X skein.Buffer1[float64] }

func (k count) Run(j int) { k.X.Set(j, float64(j+1)) }

type total struct {
	Y   skein.Buffer1[float64]
	Sum skein.Reduction[float64]
}

func (k total) Run(i int) { k.Sum.Combine(k.Y.At(i)) }

func multiplyAndPrintSum(q *skein.Queue, hostMatrix *sparse.CSR[float64]) error {
	a, err := sparse.Distribute(q, hostMatrix)
	if err != nil {
		return err
	}
	x, y, sum := skein.NewBuffer1[float64](q, a.Cols), skein.NewBuffer1[float64](q, a.Rows), skein.NewScalar[float64](q)
	q.For1(x.Range(), count{x})
	a.Multiply(q, y, x)
	q.For1(y.Range(), total{y, skein.Sum(sum)}, a.ByEntries())
	value, err := sum.Fence().Wait()
	if err == nil {
		example.Printf(q, "%d × %d with %d entries\nsum %.17g\n", a.Rows, a.Cols, a.Values.Size(), value)
	}
	return err
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: spmv FILE, with a Matrix Market file such as a.mtx or a.mtx.gz")
	}
	hostMatrix, err := sparse.ReadFile(flag.Arg(0))
	if err == nil {
		err = skein.Run(func(q *skein.Queue) error { return multiplyAndPrintSum(q, hostMatrix) })
	}
	if err != nil {
		log.Fatal(err)
	}
}
