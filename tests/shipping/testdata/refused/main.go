// Refused has a kernel that Skein cannot compile.
package main

import (
	"embed"

	"github.com/skein/skein"
	"github.com/skein/skein/rng"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

var seed uint64

type noise[T ~float32] struct{ Out skein.Buffer1[T] }

func (k noise[T]) Run(i int) {
	stream := rng.New(seed, i)
	k.Out.Set(i, T(stream.Float32()))
}

func main() {
	_ = skein.Run(func(q *skein.Queue) error {
		q.For1(skein.Span(0, 9), noise[float32]{skein.NewBuffer1[float32](q, 9)})
		return nil
	})
}
