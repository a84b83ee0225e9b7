package emit

import (
	"unsafe"

	"github.com/skein/skein/internal/kernel"
)

// ghostArguments is Ghosts in the runtime's ghosts.h.
type ghostArguments struct{ denseStart, denseCount, firstRow, table, origin, plane, row int }

const wordsPerGhostBuffer = int(unsafe.Sizeof(ghostArguments{}) / wordBytes)

func countGhostWords(v *kernel.Variant) int { return wordsPerGhostBuffer * len(v.Plan.Ghosts) }

func packGhosts(words []int, l *kernel.Launch) {
	for i, ghosts := range l.Ghosts {
		packed := (*ghostArguments)(unsafe.Pointer(&words[i*wordsPerGhostBuffer]))
		packed.denseStart, packed.denseCount = ghosts.DenseRange.Min[ghosts.RowAxis], ghosts.DenseRange.Len(ghosts.RowAxis)
		packed.firstRow = ghosts.First
		if ghosts.Table != nil {
			packed.table, packed.origin = computeOrigin(ghosts.Table), computeOrigin(ghosts.Values)
			packed.plane, packed.row = ghosts.Values.Strides()
		}
	}
}

// countSpanWords returns the size of the span table's address, and of an address and a length for each slot's runs.
func countSpanWords(v *kernel.Variant) int {
	if !v.Plan.IsSparse {
		return 0
	}
	return 1 + 2*max(1, len(v.Slots))
}

func packSpans(words []int, l *kernel.Launch) {
	if len(words) == 0 {
		return
	}
	clear(words)
	words[0] = computeOrigin(l.Spans)
	for slot, layoutSlot := range l.Variant.Plan.LayoutGroups {
		if layoutSlot > 0 && l.Runs[layoutSlot-1] != nil {
			runs := l.Runs[layoutSlot-1]
			words[1+2*slot], words[2+2*slot] = computeOrigin(runs), runs.Box.Len(2)/2
		}
	}
}
