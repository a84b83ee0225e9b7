package skein

// Members1 makes a kernel's item a work-group. A range loop over it runs n members, in parallel on a GPU, and ends in a
// barrier. Variables declared before the loop are the group's local memory. The result equals that of the sequential Go
// loop: if one member may write data that another accesses in the same loop, the members run serially.
func Members1(n int) func(yield func(i int) bool) {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

// Members2 is like [Members1], for a rectangle of members.
func Members2(rows, cols int) func(yield func(y, x int) bool) {
	return func(yield func(int, int) bool) {
		for p := range Members3(1, rows, cols) {
			if !yield(p[1], p[2]) {
				return
			}
		}
	}
}

// Members3 is like [Members1], for a box of members. It yields z, y and x as an array.
func Members3(planes, rows, cols int) func(yield func([3]int) bool) {
	return func(yield func([3]int) bool) {
		for z := range planes {
			for y := range rows {
				for x := range cols {
					if !yield([3]int{z, y, x}) {
						return
					}
				}
			}
		}
	}
}

// PerMember is group-local memory with a value for each of up to 1,024 members.
// The Group functions combine its first n values, in a fixed tree. All but
// GroupBroadcast overwrite them. Call them outside loops over members.
type PerMember[T any] [1024]T

// GroupBroadcast returns values[member].
func GroupBroadcast[T any](values *PerMember[T], member int) T { return values[member] }

// GroupSum returns the sum of values[:n].
func GroupSum[T Number](values *PerMember[T], n int) T { return foldGroup(values, n, sumOp[T]{}) }

// GroupMin returns the minimum of values[:n].
func GroupMin[T Real](values *PerMember[T], n int) T { return foldGroup(values, n, minOp[T]{}) }

// GroupMax returns the maximum of values[:n].
func GroupMax[T Real](values *PerMember[T], n int) T { return foldGroup(values, n, maxOp[T]{}) }

// GroupAll reports whether all of votes[:n] are true.
func GroupAll(votes *PerMember[bool], n int) bool { return foldGroup(votes, n, logicalAndOp{}) }

// GroupAny reports whether any of votes[:n] is true.
func GroupAny(votes *PerMember[bool], n int) bool { return foldGroup(votes, n, logicalOrOp{}) }

// GroupReduce reduces values[:n] with the Combine method of T.
func GroupReduce[T Combiner[T]](values *PerMember[T], n int) T {
	return foldGroup(values, n, combinedOp[T]{})
}

// Kernels cannot pass functions, so each operator is also a type.
type (
	sumOp[T Number]           struct{}
	minOp[T Real]             struct{}
	maxOp[T Real]             struct{}
	logicalAndOp              struct{}
	logicalOrOp               struct{}
	combinedOp[T Combiner[T]] struct{}
)

func (sumOp[T]) apply(a, b T) T           { return sum(a, b) }
func (minOp[T]) apply(a, b T) T           { return minValue(a, b) }
func (maxOp[T]) apply(a, b T) T           { return maxValue(a, b) }
func (logicalAndOp) apply(a, b bool) bool { return logicalAnd(a, b) }
func (logicalOrOp) apply(a, b bool) bool  { return logicalOr(a, b) }
func (combinedOp[T]) apply(a, b T) T      { return combined(a, b) }

func foldGroup[T any, Op interface{ apply(a, b T) T }](values *PerMember[T], n int, op Op) T {
	if n < 1 || n > len(values) {
		panic("a group has from 1 to 1024 members")
	}
	for half := 512; half > 0; half /= 2 {
		if half < n {
			for i := range Members1(min(half, n-half)) {
				values[i] = op.apply(values[i], values[i+half])
			}
		}
	}
	return values[0]
}
