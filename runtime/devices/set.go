package devices

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/testhook"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/config"
)

// Set is the open devices of one rank.
type Set struct {
	Pool *host.Pool
	// Host owns host memory, and runs host tasks.
	Host    backend.Device
	Devices []backend.Device
	// Descriptions is a mapper's view of Devices.
	Descriptions []mapping.Device
	// HasLauncher is set if the rank is a process that a launcher started.
	HasLauncher bool

	settings     *config.Settings
	communicator comm.Communicator
	// unselected holds the devices that the user's selector has left out.
	unselected []backend.Device
	// gpuIDs has the ID of each device that is a GPU, and hostUsage the GPUs that each rank of the host runs on.
	gpuIDs    map[backend.Device]string
	hostUsage [][]gpuUsage
	// hostRequests has each host rank's request for each kind of GPU.
	hostRequests []map[string]gpuRequest
}

// Open opens the selected devices. It is collective over the ranks of a host.
// The set must be closed even if there is an error.
func Open(s *config.Settings, selection Selection, c comm.Communicator, log zerolog.Logger) (*Set, error) {
	threadCount := cmp.Or(s.ThreadCount, c.Topology().Cores)
	cores, err := s.Pinning.SelectCores(c.Topology(), threadCount)
	pool := host.NewPool(threadCount, cores...)
	set := &Set{
		Pool: pool, Host: &host.Device{Pool: pool},
		settings: s, communicator: c, gpuIDs: map[backend.Device]string{},
	}
	_, set.HasLauncher = c.(comm.Duplicator)
	if s.IsDryRun() {
		set.addStubs(selection)
		return set, cmp.Or(err, set.applySelector())
	}
	// The other ranks of the host wait in both gathers, so a rank that has failed takes part too.
	var found inventory
	if err == nil {
		found, err = discoverDevices(s, selection, log)
	}
	gatherer := c.(comm.HostGatherer)
	var gatherErr error
	if set.hostRequests, gatherErr = comm.GatherOnHost(gatherer, found.requests); gatherErr != nil {
		return set, errors.Join(err, gatherErr)
	}
	func() {
		var usage []gpuUsage
		// The gather runs even if the user's selector panics.
		defer func() { set.hostUsage, gatherErr = comm.GatherOnHost(gatherer, usage) }()
		if err == nil {
			err = set.openDevices(found, log)
		}
		usage = set.listGPUUsage()
	}()
	if err = errors.Join(err, gatherErr); err != nil {
		return set, err
	}
	set.enableOptimizations(log)
	set.logGPUs(log)
	return set, nil
}

func (set *Set) openDevices(found inventory, log zerolog.Logger) error {
	factories := map[string]func(*host.Pool) backend.Device{}
	for _, e := range found.selection {
		if e.loadDriver != nil {
			if err := set.openGPUs(found.drivers[e.kind], e); err != nil {
				return err
			}
			continue
		}
		if factories[e.kind] == nil {
			factories[e.kind] = e.newHostFactory(set.settings, log)
		}
		set.Devices = append(set.Devices, factories[e.kind](set.Pool))
	}
	for _, p := range providers {
		if gpus := found.drivers[p.kind]; gpus != nil {
			set.Host = gpus.NewPinnedMemory(set.Pool)
			break
		}
	}
	if len(set.Devices) > instruction.MaxDevices {
		return fmt.Errorf("SKEIN_DEVICES selects %d devices, and a rank can have %d",
			len(set.Devices), instruction.MaxDevices)
	}
	return set.applySelector()
}

// openGPUs opens the GPU with e's index, or this rank's share.
func (set *Set) openGPUs(gpus *driver, e entry) error {
	hostRank := set.communicator.Topology().HostRank
	var candidates [][]string
	for _, requests := range set.hostRequests {
		candidates = append(candidates, requests[e.kind].Candidates)
	}
	share := assignGPUs(candidates, hostRank)
	for index, id := range set.hostRequests[hostRank][e.kind].Visible {
		if index == e.index || e.index == rankShare && slices.Contains(share, id) {
			device, err := gpus.OpenDevice(index)
			if err != nil {
				return err
			}
			set.Devices = append(set.Devices, device)
			set.gpuIDs[device] = id
		}
	}
	return nil
}

func (set *Set) listGPUUsage() (usage []gpuUsage) {
	for _, d := range set.Devices {
		if id, isGPU := set.gpuIDs[d]; isGPU {
			usage = append(usage, gpuUsage{id, d.Info().FreeBytes})
		}
	}
	return usage
}

func (set *Set) enableOptimizations(log zerolog.Logger) {
	s := set.settings
	for _, d := range slices.Concat(set.Devices, set.unselected) {
		if optimizer, ok := d.(backend.Optimiser); ok {
			// A device cannot reclaim the scratch memory of another process.
			_, rankCount := divideGPUMemory(set.hostUsage, set.gpuIDs[d])
			optimizer.Optimise(backend.Optimisations{
				Fusion:         s.Fusion,
				Tiling:         s.Tiling,
				Replay:         s.Replay,
				HasMemoryLimit: s.MemoryCap > 0 || set.HasLauncher && rankCount > 1,
				Thresholds:     testhook.GetThresholds(),
			}, log)
		}
	}
}

// ListNames returns the name of each device.
func (set *Set) ListNames() (names []string) {
	for _, d := range set.Devices {
		names = append(names, d.Name())
	}
	return names
}

// HasGPU reports whether any device has a memory that the host cannot address.
func (set *Set) HasGPU() bool {
	return slices.ContainsFunc(set.Devices, func(d backend.Device) bool { return !d.HostAddressable() })
}

// Close stops the worker pool, and closes every device.
func (set *Set) Close() error {
	set.Pool.Close()
	err := set.Host.Close()
	for _, d := range slices.Concat(set.Devices, set.unselected) {
		err = errors.Join(err, d.Close())
	}
	return err
}
