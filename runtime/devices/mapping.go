package devices

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/config"
)

// applySelector lets the user's selector choose among the open devices, and sets Descriptions.
func (set *Set) applySelector() (err error) {
	set.Descriptions, err = describeDevices(set.settings, set.Devices)
	if err != nil || set.settings.Selector == nil {
		return err
	}
	opened, offered := set.Devices, set.Descriptions
	indices, err := ValidateChoice(set.settings.Selector(set.communicator.Topology().Rank, slices.Clone(offered)), offered)
	if err != nil {
		return fmt.Errorf("the device selector %w", err)
	}
	set.Devices, set.Descriptions = nil, nil
	for i, index := range indices {
		set.Devices = append(set.Devices, opened[index])
		set.Descriptions = append(set.Descriptions, offered[index])
		set.Descriptions[i].Index = i
	}
	set.unselected = slices.DeleteFunc(opened, func(d backend.Device) bool { return slices.Contains(set.Devices, d) })
	return nil
}

// ValidateChoice checks that chosen is a non-empty subset of offered, and returns the indices of its devices.
func ValidateChoice(chosen, offered []mapping.Device) (indices []int, err error) {
	var names []string
	for _, d := range offered {
		names = append(names, d.Name)
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("chose no device; it must return at least one of %q", names)
	}
	for _, d := range chosen {
		if !slices.ContainsFunc(offered, func(o mapping.Device) bool { return o.Index == d.Index && o.Kind == d.Kind }) {
			return nil, fmt.Errorf("chose device %d of kind %q, which it was not offered; it must return some of %q",
				d.Index, d.Kind, names)
		}
		if slices.Contains(indices, d.Index) {
			return nil, fmt.Errorf("chose device %d twice; return each once", d.Index)
		}
		indices = append(indices, d.Index)
	}
	return indices, nil
}

func describeDevices(s *config.Settings, devices []backend.Device) (descriptions []mapping.Device, err error) {
	weights := s.DeviceWeights
	isPositional := weights != nil && weights[0].Kind == ""
	if isPositional && len(weights) != len(devices) {
		return nil, fmt.Errorf("SKEIN_DEVICE_WEIGHTS has %d numbers, and this rank has %d devices; "+
			"give one for each, or one for each kind, as in cpu=1,cuda=20", len(weights), len(devices))
	}
	for i, d := range devices {
		info := d.Info()
		weight := float64(max(info.Lanes, 1))
		switch j := slices.IndexFunc(weights, func(w config.DeviceWeight) bool { return w.Kind == info.Kind }); {
		case j >= 0:
			weight = weights[j].Weight
		case isPositional:
			weight = weights[i].Weight
		case weights != nil:
			return nil, fmt.Errorf("SKEIN_DEVICE_WEIGHTS has no weight for %s; add %s=NUMBER", d.Name(), info.Kind)
		}
		descriptions = append(descriptions, mapping.Device{
			Index: i, Kind: info.Kind, Name: d.Name(),
			Lanes: info.Lanes, FreeBytes: info.FreeBytes, Weight: weight, Memory: s.Memory,
		})
	}
	return descriptions, nil
}

// ListMemoryCaps returns the bytes that each device may hold, or 0 for no limit. By default a tenth of a GPU's
// free memory is left to the driver and to libraries, and all devices on that GPU, of any rank, share the rest.
func (set *Set) ListMemoryCaps() (caps []int64) {
	for _, d := range set.Devices {
		limit := set.settings.MemoryCap
		if limit == 0 {
			bytes, _ := divideGPUMemory(set.hostUsage, set.gpuIDs[d])
			limit = int64(bytes / 10 * 9)
		}
		caps = append(caps, limit)
	}
	return caps
}

// ListDirectTransfers reports for each device whether pointers into its memory may be passed to MPI.
func (set *Set) ListDirectTransfers() (isDirect []bool) {
	for _, d := range set.Devices {
		isDirect = append(isDirect, set.checkDirectTransfers(d) == nil)
	}
	return isDirect
}

// checkDirectTransfers returns the reason, if there is one, not to pass pointers into d's memory to MPI.
func (set *Set) checkDirectTransfers(d backend.Device) error {
	kind := d.Info().Kind
	aware, isAware := set.communicator.(comm.DeviceAware)
	isOtherGPU := func(other mapping.Device) bool { return other.Kind == kind && other.Name != d.Name() }
	switch {
	case set.settings.GPUAwareMPI == config.GPUAwareNever:
		return errors.New("SKEIN_GPU_AWARE_MPI is off")
	case !isAware || !aware.AcceptsMemoryOf(kind):
		return fmt.Errorf("MPI does not report support for %s memory", kind)
	case slices.ContainsFunc(set.Descriptions, isOtherGPU):
		return errors.New("the rank has several GPUs, and MPI libraries expect one in a process")
	case set.settings.GPUAwareMPI == config.GPUAwareIfReported:
		return nil
	}
	// Within a host, MPI uses CUDA IPC, which aborts if the peer cannot open the GPU.
	for _, requests := range set.hostRequests {
		if !slices.Equal(requests[kind].Visible, set.hostRequests[0][kind].Visible) {
			return errors.New("the ranks of this host see different GPUs, as under srun --gpus-per-task, " +
				"so CUDA IPC may fail")
		}
	}
	return aware.VerifyDeviceSupport()
}

// logGPUs logs the ID, the memory cap and the message path of each GPU.
func (set *Set) logGPUs(log zerolog.Logger) {
	for i, limit := range set.ListMemoryCaps() {
		d := set.Devices[i]
		if id, isGPU := set.gpuIDs[d]; isGPU {
			path := "passed to MPI directly"
			if reason := set.checkDirectTransfers(d); reason != nil {
				path = "staged in host memory: " + reason.Error()
			}
			log.Debug().Msgf("%s is %s, with a cap of %d bytes; its messages are %s", d.Name(), id, limit, path)
		}
	}
}
