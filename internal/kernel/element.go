package kernel

import (
	"fmt"
	"reflect"
	"unsafe"
)

// CheckElement returns an error unless values of t can be moved as bytes.
func CheckElement(t reflect.Type) error {
	if t.Size() == 0 || !isPlainData(t) {
		return fmt.Errorf(
			"buffers and messages cannot hold %v; use numbers, bools, and non-empty arrays and structs of them",
			t,
		)
	}
	return nil
}

// Bytes returns the memory of values whose type passes CheckElement.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

func isPlainData(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlainData(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if !isPlainData(f.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}
