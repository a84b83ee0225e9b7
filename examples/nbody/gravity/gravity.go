// Package gravity implements an all-pairs gravitational N-body simulation.
package gravity

import (
	"embed"

	"github.com/skein/skein"
	"github.com/skein/skein/math32"
	"github.com/skein/skein/rng"
)

//go:embed *.go
var source embed.FS

func init() { skein.RegisterSource(source) }

// Body is a position and a mass.
type Body struct{ X, Y, Z, Mass float32 }

// Vector is a velocity or an acceleration.
type Vector struct{ X, Y, Z float32 }

// Softening is added to each squared distance, so that the force is finite at distance 0.
const Softening = 0.01

// Initial returns the initial state of body i in a system of n bodies.
func Initial(i, n int) Body {
	r := rng.New(2027, i)
	return Body{r.Float32(), r.Float32(), r.Float32(), (0.5 + r.Float32()) / float32(n)}
}

// System contains the positions, masses and velocities of the bodies.
type System struct {
	Bodies     skein.Buffer1[Body]
	Velocities skein.Buffer1[Vector]
	TimeStep   float32
}

// New returns a system of n bodies with zero velocity.
func New(q *skein.Queue, n int) System {
	s := System{skein.NewBuffer1[Body](q, n).Named("bodies"), skein.NewBuffer1[Vector](q, n).Named("velocities"), 0.001}
	q.For1(s.Bodies.Range(), place(s))
	return s
}

// Step advances the system. Fast math lets the sum over all bodies vectorise.
func (s System) Step(q *skein.Queue) {
	q.For1(s.Bodies.Range(), kick(s), skein.FastMath())
	q.For1(s.Bodies.Range(), drift(s))
}

type (
	place System
	kick  System
	drift System
)

func (k place) Run(i int) { k.Bodies.Set(i, Initial(i, k.Bodies.Size())) }

func (k kick) Run(i int) {
	self := k.Bodies.At(i)
	var acceleration Vector
	for j := range k.Bodies.Size() {
		other := k.Bodies.At(j)
		dx, dy, dz := other.X-self.X, other.Y-self.Y, other.Z-self.Z
		distanceSquared := dx*dx + dy*dy + dz*dz + Softening
		weight := other.Mass / (distanceSquared * math32.Sqrt(distanceSquared))
		acceleration.X += weight * dx
		acceleration.Y += weight * dy
		acceleration.Z += weight * dz
	}
	v := k.Velocities.At(i)
	k.Velocities.Set(i, Vector{v.X + k.TimeStep*acceleration.X, v.Y + k.TimeStep*acceleration.Y,
		v.Z + k.TimeStep*acceleration.Z})
}

func (k drift) Run(i int) {
	b, v := k.Bodies.At(i), k.Velocities.At(i)
	k.Bodies.Set(i, Body{b.X + k.TimeStep*v.X, b.Y + k.TimeStep*v.Y, b.Z + k.TimeStep*v.Z, b.Mass})
}
