package skein

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any integer or float type.
type Real interface{ Integer | ~float32 | ~float64 }

// Combiner is a type with its own reduction. Combine must be commutative and
// associative, and is compiled like a kernel's helper.
type Combiner[T any] interface{ Combine(other T) T }

// Number is any integer, float or complex type.
type Number interface {
	Real | ~complex64 | ~complex128
}
