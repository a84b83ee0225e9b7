package corpus

import "testing"

// nestedArrayLoops has fixed-length array loops inside another loop. Some are element-wise, and the others have
// loop-carried dependences.
type nestedArrayLoops struct{}

func (nestedArrayLoops) eval(in input, o *output) {
	var sum, other [8]float64
	var square [8][8]float64
	for i := range other {
		other[i] = in.X + float64(i)*in.Y
	}
	for range in.A&3 + 1 {
		for i := range sum {
			sum[i] += in.Z * other[i]
		}
		for i := range sum {
			sum[i] -= sum[3]
		}
		for i := range sum {
			sum[i] += other[7]
		}
		for i := range sum {
			other[i] = other[(i+7)%8] + sum[i]
		}
		for i := range square {
			square[i][i] += sum[i]
		}
		for i := range square {
			square[7][i] += square[i][i]
		}
	}
	for i := range sum {
		o.appendFloat(sum[i])
		o.appendFloat(other[i])
		o.appendFloat(square[7][i])
	}
}

func TestNestedArrayLoops(t *testing.T) { runCases(t, newExactCase[nestedArrayLoops]()) }
