package loops

import (
	"embed"

	"github.com/skein/skein"
)

//go:embed kernels_test.go
var source embed.FS

func init() { skein.RegisterSource(source) }

type field = skein.Buffer3[uint32]

// mix hashes a and b, so that an incorrect or stale operand changes the result.
func mix(a, b uint32) uint32 { return (a^a>>15)*2654435761 + b }

// stencilOperands contains the fields of every kernel in a random loop.
type stencilOperands struct {
	Out, In field
	// Z, Y and X are radii.
	Z, Y, X int
	Salt    uint32
}

type (
	fillHashed stencilOperands
	clamped    stencilOperands
	periodic   stencilOperands
	guarded    stencilOperands
	// inner is a one-sided stencil, whose range keeps its accesses in bounds.
	inner     stencilOperands
	redBlack  stencilOperands
	mirrored  stencilOperands
	pointwise stencilOperands
	overwrite stencilOperands
)

func (k fillHashed) Run(z, y, x int) {
	k.Out.Set(z, y, x, mix(mix(mix(k.Salt, uint32(z)), uint32(y)), uint32(x)))
}

func (k clamped) Run(z, y, x int) {
	nz, ny, nx := k.In.Size()
	before, after := k.In.At(max(z-k.Z, 0), max(y-k.Y, 0), max(x-k.X, 0)),
		k.In.At(min(z+k.Z, nz-1), min(y+k.Y, ny-1), min(x+k.X, nx-1))
	k.Out.Set(z, y, x, mix(mix(k.Out.At(z, y, x), before), after+k.Salt))
}

func (k periodic) Run(z, y, x int) {
	nz, ny, nx := k.In.Size()
	k.Out.Set(z, y, x,
		mix(k.In.At((z+k.Z)%nz, (y+ny-k.Y)%ny, (x+k.X)%nx), k.In.At((z+nz-k.Z)%nz, (y+k.Y)%ny, (x+nx-k.X)%nx)))
}

func (k guarded) Run(z, y, x int) {
	if _, _, nx := k.In.Size(); z >= k.Z && y >= k.Y && x+k.X < nx {
		k.Out.Set(z, y, x, mix(k.In.At(z-k.Z, y-k.Y, x+k.X), k.In.At(z, y, x)))
	}
}

// Run writes at an offset from its item.
func (k inner) Run(z, y, x int) { k.Out.Set(z+k.Z, y, x+k.X, mix(k.In.At(z, y+k.Y, x), k.Salt)) }

func (k redBlack) Run(z, y, x int) {
	if _, _, nx := k.Out.Size(); (z+y+x+k.X)%2 == 0 && x > 0 && x < nx-1 {
		k.Out.Set(z, y, x, mix(k.Out.At(z, y, x-1), k.Out.At(z, y, x+1)))
	}
}

func (k mirrored) Run(z, y, x int) {
	nz, ny, nx := k.In.Size()
	k.Out.Set(z, y, x, mix(k.In.At(nz-1-z, ny-1-y, nx-1-x), k.Salt))
}

func (k pointwise) Run(z, y, x int) {
	k.Out.Set(z, y, x, mix(k.Out.At(z, y, x), k.In.At(z, y, x)+k.Salt))
}
func (k overwrite) Run(z, y, x int) { k.Out.Set(z, y, x, mix(k.In.At(z, y, x), k.Salt)) }

// sumField is a floating-point reduction, whose result depends on the order of its terms.
type sumField struct {
	In  field
	Sum skein.Reduction[float32]
}

func (k sumField) Run(z, y, x int) { k.Sum.Combine(float32(k.In.At(z, y, x) >> 9)) }

type (
	particle  struct{ Position, Speed float32 }
	particles = skein.Buffer1[particle]
	scatter   struct{ All particles }
	drift     struct {
		All  particles
		Step float32
	}
	// energy accesses its buffer through a copy of an array, so the buffer is resolved at run time.
	energy struct {
		All [1]particles
		Sum skein.Reduction[float32]
	}
	kick struct {
		Strength float64
		All      particles
	}
)

func (k scatter) Run(i int) { k.All.Set(i, particle{float32(i%97) / 7, 1}) }

func (k drift) Run(i int) {
	p := k.All.At(i)
	k.All.Set(i, particle{p.Position + k.Step*p.Speed, p.Speed})
}

func (k kick) Run(i int) {
	if p := k.All.At(i); p.Position > 1 {
		k.All.Set(i, particle{p.Position, p.Speed - float32(k.Strength)*p.Position})
	}
}

func (k energy) Run(i int) {
	all := k.All
	all[0] = k.All[0]
	k.Sum.Combine(all[0].At(i).Speed * all[0].At(i).Speed)
}

type (
	plane         = skein.Buffer2[int32]
	planeOperands struct {
		Out, In plane
		// FaultRow is the row in which divide faults, if it is in range. The access analysis cannot predict the fault.
		FaultRow int
	}
	increment planeOperands
	divide    planeOperands
	shiftRows planeOperands
)

func (k increment) Run(y, x int) { k.Out.Set(y, x, k.Out.At(y, x)+1) }

func (k shiftRows) Run(y, x int) { k.Out.Set(y, x, k.In.At(max(y-1, 0), x)+1) }

func (k divide) Run(y, x int) {
	k.Out.Set(y, x, k.In.At(y, x)/int32(y^k.FaultRow)) // fails here
}

type (
	// planeStencil also reads its output in place. lineStencil is one-dimensional, and has a read-only buffer.
	planeStencil planeOperands
	lineStencil  struct{ Out, In, Weights skein.Buffer1[int16] }
	ramp         struct{ Out skein.Buffer1[int16] }
	fillNoise    planeOperands
)

func (k fillNoise) Run(y, x int) {
	k.Out.Set(y, x, int32(mix(mix(uint32(k.FaultRow), uint32(y)), uint32(x))))
}

func (k planeStencil) Run(y, x int) {
	if rows, cols := k.In.Size(); x > 0 {
		k.Out.Set(y, x, 3*k.Out.At(y, x)+5*k.In.At(max(y-1, 0), x)-7*k.In.At(min(y+1, rows-1), x)+k.In.At(y, x-1)^
			k.In.At(y, min(x+1, cols-1)))
	}
}

func (k ramp) Run(i int)        { k.Out.Set(i, int16(i*i)) }
func (k lineStencil) Run(i int) { k.Out.Set(i, 3*k.In.At(i-2)+k.Weights.At(i+1)*k.In.At(i+1)+1) }
