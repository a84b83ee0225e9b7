package nas

import (
	"embed"
	"math"

	"github.com/skein/skein"
	"github.com/skein/skein/sparse"
)

//go:embed solver.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type (
	vector = skein.Buffer1[float64]
	scalar = skein.Scalar[float64]
	sum    = skein.Reduction[float64]
)

// Steps is the number of conjugate gradient steps in an iteration.
const Steps = 25

// Solver runs the iterations. Its scalars stay on the devices, so the host program does not block between steps.
type Solver struct {
	queue                   *skein.Queue
	shift                   float64
	a                       sparse.Matrix[float64]
	x, z, r, p, ap          vector
	rr, nextRR, pap, xz, zz scalar
}

// New builds the matrix of class c, and initializes x to 1.
func New(q *skein.Queue, c Class) (*Solver, error) {
	a, err := c.Matrix(q)
	if err != nil {
		return nil, err
	}
	s := &Solver{queue: q, shift: c.Shift, a: a}
	for _, v := range []*vector{&s.x, &s.z, &s.r, &s.p, &s.ap} {
		*v = skein.NewBuffer1[float64](q, c.Rows)
	}
	for _, v := range []*scalar{&s.rr, &s.nextRR, &s.pap, &s.xz, &s.zz} {
		*v = skein.NewScalar[float64](q)
	}
	s.Reset()
	return s, nil
}

func (s *Solver) submitKernel(k skein.Kernel1) { s.queue.For1(s.x.Range(), k, s.a.ByEntries()) }

// Reset sets x to 1.
func (s *Solver) Reset() { s.submitKernel(ones{s.x}) }

// Iterate submits one iteration: it solves A·z = x approximately, and sets x to z/‖z‖.
func (s *Solver) Iterate() {
	s.submitKernel(begin{s.x, s.z, s.r, s.p, skein.Sum(s.rr)})
	for range Steps {
		s.submitKernel(multiply{s.a, s.ap, s.p, skein.Sum(s.pap)})
		s.submitKernel(advance{s.z, s.r, s.p, s.ap, s.rr, s.pap, skein.Sum(s.nextRR)})
		s.submitKernel(turn{s.p, s.r, s.rr, s.nextRR})
		s.rr, s.nextRR = s.nextRR, s.rr
	}
	s.submitKernel(measure{s.x, s.z, skein.Sum(s.xz), skein.Sum(s.zz)})
	s.submitKernel(normalise{s.x, s.z, s.zz})
}

// Zeta waits for the estimate of the last iteration.
func (s *Solver) Zeta() (float64, error) {
	xz, err := s.xz.Fence().Wait()
	return s.shift + 1/xz, err
}

type ones struct{ X vector }

func (k ones) Run(i int) { k.X.Set(i, 1) }

type begin struct {
	X, Z, R, P vector
	RR         sum
}

func (k begin) Run(i int) {
	x := k.X.At(i)
	k.Z.Set(i, 0)
	k.R.Set(i, x)
	k.P.Set(i, x)
	k.RR.Combine(x * x)
}

type multiply struct {
	A     sparse.Matrix[float64]
	AP, P vector
	PAP   sum
}

func (k multiply) Run(i int) {
	ap := k.A.RowTimes(i, k.P)
	k.AP.Set(i, ap)
	k.PAP.Combine(k.P.At(i) * ap)
}

type advance struct {
	Z, R, P, AP vector
	RR, PAP     scalar
	NextRR      sum
}

func (k advance) Run(i int) {
	alpha := k.RR.Get() / k.PAP.Get()
	r := k.R.At(i) - alpha*k.AP.At(i)
	k.Z.Set(i, k.Z.At(i)+alpha*k.P.At(i))
	k.R.Set(i, r)
	k.NextRR.Combine(r * r)
}

type turn struct {
	P, R       vector
	RR, NextRR scalar
}

func (k turn) Run(i int) { k.P.Set(i, k.R.At(i)+k.NextRR.Get()/k.RR.Get()*k.P.At(i)) }

type measure struct {
	X, Z   vector
	XZ, ZZ sum
}

func (k measure) Run(i int) {
	z := k.Z.At(i)
	k.XZ.Combine(k.X.At(i) * z)
	k.ZZ.Combine(z * z)
}

type normalise struct {
	X, Z vector
	ZZ   scalar
}

func (k normalise) Run(i int) { k.X.Set(i, k.Z.At(i)/math.Sqrt(k.ZZ.Get())) }
