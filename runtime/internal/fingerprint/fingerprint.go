// Package fingerprint hashes the arguments of a collective call, so that the ranks can check that they are equal.
package fingerprint

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Hasher accumulates the hash of the current call.
type Hasher struct {
	// IsEnabled is false with one rank, and the methods then do nothing.
	IsEnabled bool
	Hash      uint64
	// IsUrgent is set if the call passes data to the program, and so must be checked before it runs.
	IsUrgent bool
}

// Reset starts a new call.
func (f *Hasher) Reset() {
	f.Hash = 0
	f.IsUrgent = false
}

// mixWord is a bijection in each argument, so a difference in one word always changes the hash.
func mixWord(hash, word uint64) uint64 {
	hash = (hash ^ word) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32 + 1
}

// AddInts hashes numbers.
func (f *Hasher) AddInts(numbers ...int) {
	for i := 0; i < len(numbers) && f.IsEnabled; i++ {
		f.Hash = mixWord(f.Hash, uint64(numbers[i]))
	}
}

// AddText hashes text.
func (f *Hasher) AddText(text string) { f.AddInts(int(xxhash.Sum64String(text))) }

// AddValues hashes data without its padding bytes, which a mask from NewValueMask identifies.
func (f *Hasher) AddValues(data, mask []byte) {
	switch {
	case !f.IsEnabled:
	case mask == nil:
		f.AddInts(int(xxhash.Sum64(data)))
	default:
		hash := f.Hash
		for ; len(data) >= len(mask); data = data[len(mask):] {
			i := 0
			for ; i+8 <= len(mask); i += 8 {
				hash = mixWord(hash, binary.NativeEndian.Uint64(data[i:])&binary.NativeEndian.Uint64(mask[i:]))
			}
			for ; i < len(mask); i++ {
				hash = mixWord(hash, uint64(data[i]&mask[i]))
			}
		}
		f.Hash = hash
	}
}

// NewValueMask returns 0xff for the bytes of t that hold values, or nil if all do.
func NewValueMask(t reflect.Type) []byte {
	mask := make([]byte, t.Size())
	var markValues func(t reflect.Type, bytes []byte)
	markValues = func(t reflect.Type, bytes []byte) {
		switch t.Kind() {
		case reflect.Array:
			for i := 0; i < t.Len() && t.Size() > 0; i++ {
				markValues(t.Elem(), bytes[i*int(t.Elem().Size()):])
			}
		case reflect.Struct:
			for f := range t.Fields() {
				if f.Name != "_" {
					markValues(f.Type, bytes[f.Offset:])
				}
			}
		default:
			for i := range t.Size() {
				bytes[i] = 0xff
			}
		}
	}
	markValues(t, mask)
	if !slices.Contains(mask, 0) {
		return nil
	}
	return mask
}
