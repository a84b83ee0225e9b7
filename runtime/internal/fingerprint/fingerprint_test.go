package fingerprint

import (
	"reflect"
	"testing"
)

func TestHashIgnoresOnlyPadding(t *testing.T) {
	type element struct {
		Flag  bool
		Value int64
	}
	mask := NewValueMask(reflect.TypeFor[element]())
	hashBytes := func(data []byte) uint64 {
		hasher := Hasher{IsEnabled: true}
		hasher.AddValues(data, mask)
		return hasher.Hash
	}
	for offset := range 32 {
		data := make([]byte, 32)
		data[offset] = 1
		isPadding := 1 <= offset%16 && offset%16 < 8
		if isIgnored := hashBytes(data) == hashBytes(make([]byte, 32)); isIgnored != isPadding {
			t.Errorf("byte %d: isIgnored = %v, expected %v", offset, isIgnored, isPadding)
		}
	}
}
