package gpu

import "github.com/skein/skein/backend"

// Direction is how an operation moves data relative to a device.
// A device has one stream for each direction, so that copies overlap kernels.
type Direction uint8

const (
	// OnDevice is the direction of launches, native calls, fills and copies within the device.
	OnDevice Direction = iota
	// ToDevice is the direction of copies from the host or from another device.
	ToDevice
	// FromDevice is the direction of copies to the host or to another device.
	FromDevice

	directionCount
)

// streamNames appear in traces.
var streamNames = [directionCount]string{OnDevice: "kernels", ToDevice: "copies in", FromDevice: "copies out"}

func getDirection(operation *backend.Operation, device backend.Device) Direction {
	switch {
	case operation.Launch != nil || operation.Native != nil:
		return OnDevice
	case operation.Src == nil || operation.Src.Device == operation.Dst.Device:
		return OnDevice
	case operation.Dst.Device == device:
		return ToDevice
	}
	return FromDevice
}
