// Package membrane solves the wave equation on a square, by finite differences.
package membrane

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Membrane is the displacement now and one step ago.
type Membrane struct {
	Now, Before skein.Buffer2[float32]
	q           *skein.Queue
}

// New returns a membrane of n by n cells, at rest, with a bump off its centre.
func New(q *skein.Queue, n int) *Membrane {
	m := &Membrane{skein.NewBuffer2[float32](q, n, n).Named("even"), skein.NewBuffer2[float32](q, n, n).Named("odd"), q}
	q.For2(m.Now.Range(), bump{m.Now})
	q.For2(m.Now.Range(), bump{m.Before})
	return m
}

// Step advances the membrane by one step.
func (m *Membrane) Step() {
	m.q.For2(m.Now.Range(), step{Now: m.Now, Other: m.Before, Courant2: 0.25})
	m.Now, m.Before = m.Before, m.Now
}

// bump is a polynomial, so every back end computes the same bits. It stands on
// a pedestal, without which the wave's leading edge would be slow denormals.
type bump struct{ Field skein.Buffer2[float32] }

func (k bump) Run(y, x int) {
	n, _ := k.Field.Size()
	dy, dx := float32(y)/float32(n)-0.35, float32(x)/float32(n)-0.4
	h := max(1-200*(dy*dy+dx*dx), 0)
	k.Field.Set(y, x, 1+h*h*h)
}

// step turns Other from the previous field into the next. Edges are clamped.
type step struct {
	Now, Other skein.Buffer2[float32]
	Courant2   float32
}

func (k step) Run(y, x int) {
	rows, cols := k.Now.Size()
	here := k.Now.At(y, x)
	around := k.Now.At(max(y-1, 0), x) + k.Now.At(min(y+1, rows-1), x) +
		k.Now.At(y, max(x-1, 0)) + k.Now.At(y, min(x+1, cols-1))
	k.Other.Set(y, x, 2*here-k.Other.At(y, x)+k.Courant2*(around-4*here))
}
