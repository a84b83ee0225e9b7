package skein_test

import (
	"embed"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
)

//go:embed example_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type dot struct {
	A, B skein.Buffer1[float64]
	Sum  skein.Reduction[float64]
}

func (k dot) Run(i int) { k.Sum.Combine(k.A.At(i) * k.B.At(i)) }

func Example() {
	err := skein.Run(func(q *skein.Queue) error {
		a, b := skein.Buffer1From(q, []float64{1, 2, 3}), skein.Buffer1From(q, []float64{4, 5, 6})
		sum := skein.NewScalar[float64](q)
		q.For1(a.Range(), dot{a, b, skein.Sum(sum)})
		result, err := sum.Fence().Wait()
		if q.Rank() == 0 {
			fmt.Println(result)
		}
		return err
	}, skein.WithRanks(2))
	fmt.Println(err)
	// Output:
	// 32
	// <nil>
}

// must keeps the examples short.
func must(err error) {
	if err != nil {
		fmt.Println(err)
	}
}

type squares struct{ Out skein.Buffer1[int] }

func (k squares) Run(i int) { k.Out.Set(i, i*i) }

func ExampleQueue_For1() {
	must(skein.Run(func(q *skein.Queue) error {
		b := skein.NewBuffer1[int](q, 6)
		q.For1(b.Range(), squares{b})
		values, err := b.Fence().Wait()
		fmt.Println(values)
		return err
	}))
	// Output: [0 1 4 9 16 25]
}

type transpose struct{ Out, In skein.Buffer2[int] }

func (k transpose) Run(y, x int) { k.Out.Set(y, x, k.In.At(x, y)) }

func ExampleQueue_For2() {
	must(skein.Run(func(q *skein.Queue) error {
		in, out := skein.Buffer2From(q, []int{1, 2, 3, 4, 5, 6}, 2, 3), skein.NewBuffer2[int](q, 3, 2)
		q.For2(out.Range(), transpose{out, in})
		values, err := out.Fence().Wait()
		fmt.Println(values)
		return err
	}))
	// Output: [1 4 2 5 3 6]
}

// A failure is sticky, and the next wait reports it.
func ExampleQueue_Wait() {
	_ = skein.Run(func(q *skein.Queue) error {
		q.For1(skein.Span(0, 4), squares{skein.NewBuffer1[int](q, 3)})
		err := q.Wait()
		fmt.Println(strings.Contains(err.Error(), "index out of range [3] with length 3"))
		return err
	})
	// Output: true
}

func ExampleBuffer1_Fence() {
	must(skein.Run(func(q *skein.Queue) error {
		b := skein.NewBuffer1[int](q, 1000)
		q.For1(b.Range(), squares{b})
		part, err := b.Fence(skein.Within(skein.Span(10, 13)), skein.ToRank(1)).Wait()
		if q.Rank() == 1 {
			fmt.Println(part)
		}
		return err
	}, skein.WithRanks(3)))
	// Output: [100 121 144]
}

type largest struct {
	In  skein.Buffer1[float64]
	Max skein.Reduction[float64]
}

func (k largest) Run(i int) { k.Max.Combine(k.In.At(i)) }

type normalise struct {
	Values skein.Buffer1[float64]
	By     skein.Scalar[float64]
}

func (k normalise) Run(i int) { k.Values.Set(i, k.Values.At(i)/k.By.Get()) }

// One kernel reads what another has reduced, with no wait between them.
func ExampleScalar() {
	must(skein.Run(func(q *skein.Queue) error {
		b, top := skein.Buffer1From(q, []float64{1, 8, 2}), skein.NewScalar[float64](q)
		q.For1(b.Range(), largest{b, skein.Max(top)})
		q.For1(b.Range(), normalise{b, top})
		values, err := b.Fence().Wait()
		fmt.Println(values)
		return err
	}))
	// Output: [0.125 1 0.25]
}

func ExamplePrefixSum() {
	must(skein.Run(func(q *skein.Queue) error {
		sums := skein.NewBuffer1[int](q, 4)
		skein.PrefixSum(q, sums, skein.Buffer1From(q, []int{1, 2, 3, 4}))
		values, err := sums.Fence().Wait()
		fmt.Println(values)
		return err
	}))
	// Output: [1 3 6 10]
}

// A library function reports its errors at its caller's line.
func ExampleQueue_SetCallSite() {
	scaleByLargest := func(q *skein.Queue, b skein.Buffer1[float64]) {
		defer q.SetCallSite(skein.Caller())()
		if b.Size() == 0 {
			q.Fail(errors.New("b has no elements"))
			return
		}
		top := skein.NewScalar[float64](q)
		q.For1(b.Range(), largest{b, skein.Max(top)})
		q.For1(b.Range(), normalise{b, top})
	}
	err := skein.Run(func(q *skein.Queue) error {
		scaleByLargest(q, skein.NewBuffer1[float64](q, 0)) // err names this line
		return nil
	})
	fmt.Println(errors.Unwrap(err))
	// Output: b has no elements
}

// Data that differs by rank enters through a host task.
func ExampleQueue_Host1() {
	must(skein.Run(func(q *skein.Queue) error {
		owners := skein.NewBuffer1[int](q, 6)
		out := owners.Overwrite(skein.OneToOne())
		q.Host1(owners.Range(), func(t *skein.Task, chunk skein.Range1) error {
			for i := chunk.Lo; i < chunk.Hi; i++ {
				out.In(t).Set(i, q.Rank())
			}
			return nil
		}, out)
		values, err := owners.Fence().Wait()
		if q.Rank() == 0 {
			fmt.Println(values)
		}
		return err
	}, skein.WithRanks(3)))
	// Output: [0 0 1 1 2 2]
}

func ExampleQueue_Collective() {
	must(skein.Run(func(q *skein.Queue) error {
		q.Collective(func(_ *skein.Task, c *collective.Comm) error {
			all, err := collective.Gather(c, 0, []int{10 * c.Rank()})
			if c.Rank() == 0 {
				fmt.Println(all)
			}
			return err
		})
		return nil
	}, skein.WithRanks(3)))
	// Output: [0 10 20]
}

func ExampleHostObject() {
	must(skein.Run(func(q *skein.Queue) error {
		words := skein.NewHostObject(q, []string{})
		for _, word := range []string{"in", "this", "order"} {
			q.HostOn(0, func(t *skein.Task) error {
				*words.In(t) = append(*words.In(t), word)
				return nil
			}, words)
		}
		all, err := words.Fence().Wait()
		fmt.Println(all)
		return err
	}))
	// Output: [in this order]
}

// Under a launcher, MPI stays initialized from the first run to the last.
func ExampleJob() {
	must(skein.Job(func() error {
		for _, size := range []int{2, 4} {
			if err := skein.Run(func(q *skein.Queue) error {
				b := skein.NewBuffer1[int](q, size)
				q.For1(b.Range(), squares{b})
				values, err := b.Fence().Wait()
				fmt.Println(values)
				return err
			}); err != nil {
				return err
			}
		}
		return nil
	}))
	// Output:
	// [0 1]
	// [0 1 4 9]
}
