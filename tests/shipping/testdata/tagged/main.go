// Tagged prints what a kernel computes with whichever helper the build chose.
package main

import (
	"embed"
	"fmt"
	"log"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type answer struct{ Sum skein.Reduction[int] }

func (k answer) Run(i int) { k.Sum.Combine(max(helper(i), 0)) }

func compute() (result int, err error) {
	err = skein.Run(func(q *skein.Queue) error {
		sum := skein.NewScalar[int](q)
		q.For1(skein.Span(0, 100), answer{skein.Sum(sum)})
		result, err = sum.Fence().Wait()
		return err
	})
	return result, err
}

func main() {
	result, err := compute()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
}
