package emit

import (
	"slices"
	"unsafe"

	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
)

// Header is the start of Args in the runtime's args.h.
type Header struct {
	Interior grid.Box
	Blocks   grid.Blocks
	// ID identifies the launch in a fault report.
	ID int
	// On a GPU, Fault is the address of the report, and Failed that of a flag that only the first fault sets.
	Fault, Failed uintptr
	// Atomic has, on a CPU, a bit for each slot whose updates may conflict with those of another worker.
	Atomic uint64
	// FirstBlock is the first of a reduction's Blocks that a grid of threads runs.
	FirstBlock int
	// Scratch is the address of ScratchBytesPerThread bytes for each thread of a CUDA grid.
	Scratch uintptr
}

// Fault is Fault in args.h: the report of a failed check.
type Fault struct{ Check, Index, Len, ID int }

// piece is Piece in args.h: one allocation of a buffer, or one box of a declared region.
type piece struct {
	origin, plane, row int
	box                grid.Box
	// denied has the accesses that are not allowed, and next the index of the buffer's next piece, or 0.
	denied, next int
}

const (
	loadsDenied = 1 << iota
	storesDenied
)

const (
	wordBytes   = 8
	headerWords = int(unsafe.Sizeof(Header{}) / wordBytes)
	pieceWords  = int(unsafe.Sizeof(piece{}) / wordBytes)
)

// layout has the lengths of the arrays in Args. C has no empty arrays.
type layout struct{ partials, slots, views, valueWords, identityWords, pieces int }

func computeLayout(v *kernel.Variant) layout {
	lengths := layout{
		partials:   max(1, len(v.Reductions)),
		slots:      max(1, len(v.Slots)),
		views:      max(1, len(v.Plan.Views)),
		valueWords: countWords(v.Type.Size),
		pieces:     len(v.Slots) + v.CountExtraAllocations() + v.Plan.RegionCheckBoxCount,
	}
	for _, operator := range v.Operators {
		lengths.identityWords += countWords(operator.Result.Type.Size)
	}
	return lengths
}

func countWords(byteCount int) int { return max(1, (byteCount+wordBytes-1)/wordBytes) }

// countWords returns the length of the argument block of v.
func (n layout) countWords(v *kernel.Variant) int {
	uniformWords := 3*n.slots + 2*n.views + n.valueWords + n.identityWords + countGhostWords(v) + countSpanWords(v)
	return headerWords + n.partials + n.views + uniformWords + n.pieces*pieceWords
}

// Args is the argument block of generated code.
type Args []int

// Header returns the part of the block that the back end fills in.
func (a Args) Header() *Header { return (*Header)(unsafe.Pointer(&a[0])) }

// Pack makes a the block for l, except for its header. Fields that l does not use keep their old contents.
func (a *Args) Pack(l *kernel.Launch) {
	lengths := computeLayout(l.Variant)
	wordCount := lengths.countWords(l.Variant)
	*a = slices.Grow((*a)[:0], wordCount)[:wordCount]
	remaining := (*a)[headerWords:]
	takeWords := func(count int) []int {
		words := remaining[:count]
		remaining = remaining[count:]
		return words
	}
	putBytes := func(data []byte) { copy(kernel.Bytes(takeWords(countWords(len(data)))), data) }
	partials := takeWords(lengths.partials)
	views := takeWords(lengths.views)
	sizes := takeWords(3 * lengths.slots)
	strides := takeWords(2 * lengths.views)
	putBytes(l.Value)
	for i, partial := range l.Partials {
		partials[i] = int(uintptr(partial.At(0)))
		putBytes(partial.Reducer.Identity)
	}
	packGhosts(takeWords(countGhostWords(l.Variant)), l)
	packSpans(takeWords(countSpanWords(l.Variant)), l)
	for i, array := range l.Views {
		if array != nil {
			views[i] = computeOrigin(array)
			strides[2*i], strides[2*i+1] = array.Strides()
		}
	}
	for slot, binding := range l.Slots {
		*(*grid.Point)(sizes[3*slot:]) = binding.Size
	}
	packPieces(unsafe.Slice((*piece)(unsafe.Pointer(&remaining[0])), lengths.pieces), l)
}

// packPieces writes a linked list for each slot. Its first piece has the slot's index.
func packPieces(pieces []piece, l *kernel.Launch) {
	freeIndex := len(l.Slots)
	for slot, binding := range l.Slots {
		if binding.End-binding.First > 1 {
			if firstAlias := slices.Index(l.Slots, binding); firstAlias < slot {
				pieces[slot] = pieces[firstAlias]
				continue
			}
		}
		packed := &pieces[slot]
		packed.denied, packed.next = loadsDenied|storesDenied, 0
		for i, allocation := range l.Allocations[binding.First:binding.End] {
			if i > 0 {
				packed.next = freeIndex
				packed = &pieces[freeIndex]
				freeIndex++
			}
			*packed = piece{origin: computeOrigin(allocation.Array), box: allocation.Box}
			packed.plane, packed.row = allocation.Strides()
			if limit := allocation.Limit; limit != nil {
				packed.box, packed.denied = limit.Box, storesDenied
				if limit.Store {
					packed.denied = loadsDenied
				}
			}
		}
	}
}

// computeOrigin returns the address that the element at index zero would have.
func computeOrigin(a *grid.Array) int { return int(uintptr(a.Data)) + a.Offset(grid.Point{}) }
