// Package mapping lets a program control the placement of tasks and buffers on ranks, devices and memories.
//
// Embed [Default], override the methods to customize, and pass the result to skein.WithMapper. A mapper affects
// performance but not results, except that the order of a floating-point reduction depends on the slicing.
package mapping

import "slices"

// Mapper is called once for each launch signature: a kernel with its name, range, hints, buffer sizes and the values
// that determine its indices. Ranks in one process call it concurrently. A mapper must not call the queue.
type Mapper interface {
	// Choose returns the subset of t.Devices that runs this rank's chunk.
	Choose(t Task) []Device
	// SliceOverRanks returns the partition of the range over the ranks. All ranks must return the same value.
	SliceOverRanks(t Task) Slicing
	// SliceOverDevices returns the partition of this rank's chunk over the devices in chosen.
	SliceOverDevices(t Task, chosen []Device) Slicing
	// Place returns the memory in which device d accesses the buffer that u describes.
	Place(t Task, u Use, d Device) Memory
}

// Task describes a kernel, a native task or a host task. For a host task, only SliceOverRanks is called, and each rank
// gets one slice.
type Task struct {
	// Name is the argument of skein.Name, or by default the name of the kernel's type.
	Name string
	// Size is the extent of the range along each of its axes.
	Size        []int
	Rank, Ranks int
	// Devices contains the devices of this rank that the task's hints allow.
	Devices []Device
}

// Device describes one device of a rank.
type Device struct {
	// Index is the position of the device in the rank's device list.
	Index int
	// Kind is "cpu", "go", "cuda" or "sycl". Name is a human-readable description.
	Kind, Name string
	// Lanes is the number of items that the device executes in parallel.
	Lanes int
	// FreeBytes is the free device memory at startup, or 0 if the device uses host memory.
	FreeBytes int
	// Weight is set by SKEIN_DEVICE_WEIGHTS, and defaults to Lanes.
	Weight float64
	// Memory is set by SKEIN_MEMORY.
	Memory Memory
}

// Use describes a task's access to one buffer.
type Use struct {
	// Field is the name of the kernel field that contains the buffer. It is empty for a native task.
	Field string
	// Bytes is the size of the whole buffer.
	Bytes   int
	Written bool
}

// Memory is the storage location of a buffer's elements.
type Memory uint8

const (
	// DeviceMemory is memory on the device. Data is copied there, and stays resident until it is stale or evicted.
	DeviceMemory Memory = iota
	// ZeroCopy is the rank's pinned host memory, which the device reads and writes in place.
	ZeroCopy
)

// Slicing describes a partition of items over ranks or devices. The zero value is [Blocks].
type Slicing struct {
	// Weights, if set, has one entry per rank or device, to which its item count is proportional.
	Weights []float64
	// Rounds, if greater than 1, is the number of slices per rank or device. Slices are assigned round-robin.
	Rounds int
}

// Blocks assigns one equal block to each rank or device, and minimizes the surface between blocks.
func Blocks() Slicing { return Slicing{} }

// RoundRobin splits one axis into equal slices and assigns them cyclically. rounds is at most 64.
func RoundRobin(rounds int) Slicing { return Slicing{Rounds: rounds} }

// Weighted splits one axis into one slice per rank or device, with sizes proportional to weights.
func Weighted(weights ...float64) Slicing { return Slicing{Weights: weights} }

// Default is the mapper of a run without skein.WithMapper.
type Default struct{}

// Choose returns all of t.Devices.
func (Default) Choose(t Task) []Device { return t.Devices }

// SliceOverRanks returns [Blocks].
func (Default) SliceOverRanks(Task) Slicing { return Blocks() }

// SliceOverDevices weights each device in chosen by its Weight. Equal weights are equivalent to [Blocks].
func (Default) SliceOverDevices(_ Task, chosen []Device) (s Slicing) {
	for _, d := range chosen {
		s.Weights = append(s.Weights, d.Weight)
	}
	return s
}

// Place returns d.Memory, which SKEIN_MEMORY sets.
func (Default) Place(_ Task, _ Use, d Device) Memory { return d.Memory }

// OfKind returns the elements of devices whose Kind is in kinds.
func OfKind(devices []Device, kinds ...string) []Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return !slices.Contains(kinds, d.Kind) })
}

// Selector returns the subset of offered that rank uses for the whole run.
type Selector func(rank int, offered []Device) []Device
