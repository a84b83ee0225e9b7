package api

import (
	"testing"

	"github.com/skein/skein"
)

type (
	boxed[T any]   struct{ Inner T }
	boxed6[T any]  = boxed[boxed[boxed[boxed[boxed[boxed[T]]]]]]
	boxed36[T any] = boxed6[boxed6[boxed6[boxed6[boxed6[boxed6[T]]]]]]
	nested         struct{}
)

func (nested) Run(int) {
	var deep boxed36[int]
	_ = deep
}

// The time to compute a struct's layout must not be exponential in its nesting depth.
func TestDeeplyNestedStructsAreTranslated(t *testing.T) {
	runProgram(t, func(q *skein.Queue) error {
		q.For1(skein.Span(0, 1), nested{})
		return nil
	})
}
