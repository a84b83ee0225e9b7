package skein

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/taskspec"
)

// WithMapper sets the mapper that chooses each task's devices, slices and memories. A nil m selects [mapping.Default].
func WithMapper(m mapping.Mapper) Option {
	return Option{func(s *config.Settings) error {
		s.Mapper = m
		return nil
	}}
}

// WithDeviceSelector restricts each rank to the devices that choose returns, in that order. choose receives the devices
// of [WithDevices], or else the default devices and the CPU.
func WithDeviceSelector(choose mapping.Selector) Option {
	return Option{func(s *config.Settings) error {
		s.Selector = choose
		return nil
	}}
}

// WithDeviceWeights gives each of a rank's devices a share of every task in
// proportion to its weight (SKEIN_DEVICE_WEIGHTS).
func WithDeviceWeights(weights ...float64) Option {
	formatted := strings.Fields(strings.Trim(fmt.Sprint(weights), "[]"))
	return Option{config.Set("SKEIN_DEVICE_WEIGHTS", strings.Join(formatted, ","))}
}

// WithMemory sets where the default mapper places buffers (SKEIN_MEMORY): "device" or "zero-copy".
func WithMemory(kind string) Option { return Option{config.Set("SKEIN_MEMORY", kind)} }

// WithMemoryCap limits the memory of each device to bytes (SKEIN_MEMORY_CAP). Above the limit, data is evicted to host
// memory, and tasks are streamed in subchunks.
func WithMemoryCap(bytes int) Option { return newIntOption("SKEIN_MEMORY_CAP", bytes) }

// OnDevices runs a kernel or a native task only on devices of the given kinds,
// such as "cpu" or "cuda". A rank that has none of them fails.
func OnDevices(kinds ...string) Hint {
	kinds = slices.Clone(kinds)
	return hintFunc(func(h *taskspec.Hints, _ int) {
		h.Kinds = kinds
		if len(kinds) == 0 {
			addHintError(h, "OnDevices takes at least one kind of device")
		}
	})
}
