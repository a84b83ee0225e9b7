package corpus

import "testing"

func TestGenericMethodsAndPromotedKeys(t *testing.T) {
	runCases(t, newExactCase[genericMethods](), newExactCase[promotedKeys](), newExactCase[unevaluatedRanges]())
}

type scaler[T ~int16 | ~int64] struct{ factor T }

func (s scaler[T]) scale[U ~int8 | ~int64](value U) U { return value * U(s.factor) }

// scaleTwice calls scale with other type arguments than its own.
func (s scaler[T]) scaleTwice[U ~int8 | ~int64](value U) int64 {
	return int64(s.scale(value)) + scaler[int64]{int64(s.factor)}.scale[int64](int64(value))
}

type accumulator struct{ total int64 }

func (a *accumulator) add[A, B ~int8 | ~uint16](first A, second B) {
	a.total = 3*a.total + int64(first) - int64(second)
}

type embeddingAccumulator struct {
	accumulator
	scaler[int16]
}

func scaleInFunction[T ~int16 | ~int64](factor T, value int8) int8 {
	return scaler[T]{factor}.scale(value)
}

type genericMethods struct{}

func (genericMethods) eval(in input, o *output) {
	e := embeddingAccumulator{factor: int16(in.B)}
	e.add(int8(in.A), uint16(in.B))
	e.add[uint16, int8](uint16(in.A), int8(in.B))
	e.add[int8](1, uint16(in.A))
	o.appendInt(int(e.total))
	o.appendInt(int(e.scale(int8(in.A))))
	o.appendInt(int(e.scaleTwice(int8(in.A))))
	o.appendInt(int(e.scaleTwice(in.A)))
	o.appendInt(int(scaleInFunction(in.B, int8(in.A))))
}

type point2[T any] struct{ x, y T }

type point3[T any] struct {
	z T
	point2[T]
}

type massPoint[T any] struct {
	mass, x T // x hides the promoted field
	point3[T]
}

func newMassPoint[T any](a, b T) massPoint[T] { return massPoint[T]{y: a, x: b, z: a} }

type promotedKeys struct{}

func (promotedKeys) eval(in input, o *output) {
	for _, p := range [...]massPoint[int64]{
		{y: in.A, mass: 2, z: in.B},
		{point2: point2[int64]{in.A, in.B}, x: 7},
		*new(newMassPoint(in.A, in.B)),
	} {
		for _, value := range [...]int64{p.mass, p.x, p.y, p.z, p.point2.x} {
			o.appendInt(int(value))
		}
	}
}

func incrementAndReturn(counter *int) int {
	*counter++
	return 0
}

type unevaluatedRanges struct{}

func (unevaluatedRanges) eval(in input, o *output) {
	var table [2][3]int
	var missing *[4]int
	callCount := 0
	for j := range table[int(in.A)] {
		o.appendInt(j)
	}
	for range *missing {
		o.appendInt(len(table[in.B]))
	}
	for j := range table[incrementAndReturn(&callCount)] {
		o.appendInt(j + callCount)
	}
}
