// Package vec is a library of helpers that kernels in another package call.
package vec

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// V is a vector with an unexported field.
type V[T skein.Real] struct {
	X, Y       T
	scaleCount int8
}

// Scale multiplies v in place.
func (v *V[T]) Scale(factor T) { v.X, v.Y, v.scaleCount = v.X*factor, v.Y*factor, v.scaleCount+1 }

// Dot returns the inner product of v and o, plus the number of times that v was scaled.
func (v V[T]) Dot(o V[T]) T { return v.X*o.X + v.Y*o.Y + T(v.scaleCount) }

// Wrapped returns the element of b at i modulo its size.
func Wrapped[T any](b skein.Buffer1[T], i int) T {
	n := b.Size()
	return b.At((i%n + n) % n)
}
