package passes

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/schedule"
	"github.com/skein/skein/internal/grid"
)

const (
	maxStackFrameBytes      = 8 << 10
	minScratchVariableBytes = 256
	scratchAlignment        = 16
)

// assignScratchSpace moves the large variables of a CUDA kernel with a large stack frame to scratch memory.
// The driver would reserve the frame for every thread that the GPU can hold, which is 270,000 on an H100.
// The back end instead launches as many blocks at a time as fit in the scratch memory that it provides.
func assignScratchSpace(u *Unit) {
	if u.Target != schedule.CUDA || u.Variant.Tile != nil {
		return
	}
	var largeVariables []*ir.Var
	totalBytes := 0
	for _, function := range u.Program.Functions {
		for _, v := range ir.Variables(function.Body) {
			if v.Space == ir.PrivateSpace && v.Type.Size >= minScratchVariableBytes && !slices.Contains(largeVariables, v) {
				largeVariables = append(largeVariables, v)
				totalBytes += v.Type.Size
			}
		}
	}
	if totalBytes <= maxStackFrameBytes {
		return
	}
	for _, v := range largeVariables {
		v.Space, v.ScratchOffset = ir.ScratchSpace, u.ScratchBytes
		u.ScratchBytes += grid.CeilDiv(v.Type.Size, scratchAlignment) * scratchAlignment
	}
}
