package gpu

import (
	"math"
	"unsafe"

	"github.com/skein/skein/backend/internal/launchopt"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/grid"
)

// NoFaultID is the fault ID of launches that cannot fail. Generated SYCL code requires a non-negative ID.
const NoFaultID = math.MaxInt

const (
	// FaultRecordBytes is the size of the host memory of a FaultRecord.
	FaultRecordBytes = int(unsafe.Sizeof(emit.Fault{}))
	// FaultFlagBytes is the size of the device memory of a FaultRecord.
	FaultFlagBytes = 4
)

// FaultRecord is the memory in which a device's kernels report their first failed check.
type FaultRecord struct {
	record *emit.Fault
	flag   unsafe.Pointer
}

// NewFaultRecord clears record, which is host memory that kernels can write.
// flag is device memory, which the caller must zero before the first launch.
func NewFaultRecord(record, flag unsafe.Pointer) FaultRecord {
	f := FaultRecord{record: (*emit.Fault)(record), flag: flag}
	*f.record = emit.Fault{}
	return f
}

// SetAddresses makes the kernel that receives header report a failed check to f.
func (f FaultRecord) SetAddresses(header *emit.Header) {
	header.Fault = uintptr(unsafe.Pointer(f.record))
	header.Failed = uintptr(f.flag)
}

// DecodeError returns the failed check of the completed batch if there is one, and otherwise batch.Err.
func (f FaultRecord) DecodeError(batch *Batch) error {
	if f.record.ID != batch.FaultID {
		return batch.Err
	}
	return batch.Variant.NewCheckError(f.record.Check, f.record.Index, f.record.Len)
}

// TiledLaunch is a launch of a temporally tiled kernel, with its arguments packed.
type TiledLaunch struct {
	Args            emit.Args
	Blocks, Threads grid.Point
}

// packTiledLaunches fills launches from plan. The first launch moves each written
// array to its address in scratchAddresses, and the second moves it back.
func packTiledLaunches(
	launches *[2]TiledLaunch, plan *launchopt.PingPongPlan,
	scratchAddresses map[*grid.Array]unsafe.Pointer, faults FaultRecord,
) {
	var items grid.Box
	for _, box := range plan.WrittenBoxes {
		items = items.BoundingBox(box)
	}
	stepCount := len(plan.Sources) / 2
	for i := range launches {
		locateArray := func(array *grid.Array) (written grid.Box, source, destination unsafe.Pointer) {
			if i == 0 {
				return plan.WrittenBoxes[array], array.Data, scratchAddresses[array]
			}
			return plan.WrittenBoxes[array], scratchAddresses[array], array.Data
		}
		launch := &launches[i]
		// A driver may cache argument blocks by value, so unused words must be zero.
		clear(launch.Args[:cap(launch.Args)])
		steps := plan.Sources[i*stepCount:][:stepCount]
		launch.Blocks = launch.Args.PackTemporalTile(&plan.Launches[i], steps, items, locateArray)
		launch.Threads = grid.Point{1, 1, emit.Threads}
		faults.SetAddresses(launch.Args.Header())
	}
}
