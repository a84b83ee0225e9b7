// Package taskspecs submits an invalid generic kernel, which vet can find only at its call sites.
package taskspecs

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

var counter int

// invalid reads a package-level variable, which the kernel compiler rejects.
type invalid[T skein.Integer] struct{ Output skein.Buffer1[T] }

func (k invalid[T]) Run(i int) { k.Output.Set(i, T(counter)) }

func submitKernel(k skein.Kernel1, q *skein.Queue) { q.For1(skein.Span(0, 1), k) }

func getArguments(q *skein.Queue) (skein.Kernel1, *skein.Queue) { return nil, q }

func submitAll(q *skein.Queue, items skein.Range1) {
	q.For1(items, invalid[int8]{})                  // reported
	q.Over1(skein.SpaceOf(items), invalid[int16]{}) // reported
	(*skein.Queue).For1(q, items, invalid[int32]{}) // reported
	submitKernel(invalid[int64]{}, q)               // reported

	// A duplicate, a nil kernel, a multi-valued argument and a conversion are ignored.
	q.For1(items, invalid[int8]{})
	submitKernel(nil, q)
	submitKernel(getArguments(q))
	_ = (func(skein.Kernel1, *skein.Queue))(submitKernel)
}
