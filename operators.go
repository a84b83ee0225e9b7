package skein

// The operators of reductions. They run as Go on the host, and are compiled, by
// name, into kernels.

func sum[T Number](a, b T) T           { return a + b }
func product[T Number](a, b T) T       { return a * b }
func minValue[T Real](a, b T) T        { return min(a, b) }
func maxValue[T Real](a, b T) T        { return max(a, b) }
func bitAnd[T Integer](a, b T) T       { return a & b }
func bitOr[T Integer](a, b T) T        { return a | b }
func bitXor[T Integer](a, b T) T       { return a ^ b }
func logicalAnd[T ~bool](a, b T) T     { return a && b }
func logicalOr[T ~bool](a, b T) T      { return a || b }
func combined[T Combiner[T]](a, b T) T { return a.Combine(b) }
