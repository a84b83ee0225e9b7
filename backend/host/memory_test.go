package host

import (
	"testing"
	"unsafe"
)

func TestFreedPagesAreReusedUpToALimit(t *testing.T) {
	const bytes, count = 5 << 20, 20
	var m Memory
	allocateArrays := func() (arrays []unsafe.Pointer, reusedCount int) {
		for range count {
			data, err := m.Alloc(bytes)
			if err != nil {
				t.Fatal(err)
			}
			middle := (*byte)(unsafe.Add(data, bytes/2))
			arrays = append(arrays, data)
			reusedCount += int(*middle)
			// The colour offsets of two allocations differ by less than a page.
			for i := -4096; i < 4096; i++ {
				*(*byte)(unsafe.Add(unsafe.Pointer(middle), i)) = 1
			}
		}
		return arrays, reusedCount
	}
	for _, expected := range []int{0, maxFreeListBytes / getMappedLength(bytes)} {
		arrays, reusedCount := allocateArrays()
		if reusedCount != expected {
			t.Errorf("%d of %d arrays were reused, expected %d", reusedCount, count, expected)
		}
		for _, data := range arrays {
			if err := m.Free(data, bytes); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := m.Close(); err != nil || m.freeListBytes != 0 {
		t.Errorf("%d bytes remain in the free list, with error %v", m.freeListBytes, err)
	}
}
