package corpus

import "testing"

// Each kernel has one loop, since surrounding code can prevent a SYCL driver from vectorizing it.
func TestSecondOrderRecurrences(t *testing.T) {
	runCases(t,
		newVectorizedCase[uint64, fibonacci](newTripCountGenerator[uint64]()),
		newVectorizedCase[uint64, fibonacciInArray](newTripCountGenerator[uint64]()),
		newVectorizedCase[uint64, fibonacciBySubtraction](newTripCountGenerator[uint64]()),
		newVectorizedCase[float64, chebyshev](newTripCountGenerator[float64]()),
	)
}

func newTripCountGenerator[T uint64 | float64]() func() T {
	state := 0
	return func() T {
		state = (state + 37) % 100
		return T(state)
	}
}

type (
	fibonacci              struct{}
	fibonacciInArray       struct{}
	fibonacciBySubtraction struct{}
	chebyshev              struct{}
)

func (fibonacci) compute(tripCount, _, _ uint64) uint64 {
	a, b := uint64(0), uint64(1)
	for range tripCount {
		a, b = b, a+b
	}
	return a
}

func (fibonacciInArray) compute(tripCount, _, _ uint64) uint64 {
	pair := [2]uint64{0, 1}
	for range tripCount {
		pair = [2]uint64{pair[1], pair[0] + pair[1]}
	}
	return pair[0]
}

func (fibonacciBySubtraction) compute(tripCount, _, _ uint64) uint64 {
	a, b := uint64(0), uint64(1)
	for range tripCount {
		b += a
		a = b - a
	}
	return a
}

func (chebyshev) compute(degree, _, _ float64) float64 {
	previous, current := 1.0, 0.3
	for range int(degree) {
		previous, current = current, 0.6*current-previous
	}
	return previous
}
