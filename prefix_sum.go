package skein

import "fmt"

// PrefixSum sets each element of out to the sum of in up to and including that index. in and out must have equal sizes,
// and may be the same buffer. For floats, the order of the additions depends only on the size.
func PrefixSum[T Number](q *Queue, out, in Buffer1[T]) {
	defer q.SetCallSite(Caller())()
	submitScan(q, out, in, true)
}

// ExclusivePrefixSum is like [PrefixSum], but the sum at index i excludes element i of in.
func ExclusivePrefixSum[T Number](q *Queue, out, in Buffer1[T]) {
	defer q.SetCallSite(Caller())()
	submitScan(q, out, in, false)
}

func submitScan[T Number](q *Queue, out, in Buffer1[T], inclusive bool) {
	if out.Size() != in.Size() {
		q.Fail(fmt.Errorf("a prefix sum of %d elements needs as many in its output, not %d", in.Size(), out.Size()))
		return
	}
	blockOffsets := NewBuffer1[T](q, (in.Size()+scanBlockSize-1)/scanBlockSize)
	defer blockOffsets.Release()
	if blockOffsets.Size() > 1 {
		q.For1(blockOffsets.Range(), blockTotals[T]{blockOffsets, in})
		submitScan(q, blockOffsets, blockOffsets, false)
	}
	q.For1(blockOffsets.Range(), scanBlocks[T]{out, in, blockOffsets, inclusive})
}
