// Package devices selects and opens the devices of a rank. Its table of providers registers every back end.
package devices

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/cpu"
	"github.com/skein/skein/backend/cuda"
	"github.com/skein/skein/backend/host"
	"github.com/skein/skein/backend/reference"
	"github.com/skein/skein/backend/sycl"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/runtime/config"
)

// provider registers a back end. It has either newHostFactory or loadDriver.
type provider struct {
	kind string
	// newHostFactory returns the constructor of devices that run on the host's worker pool.
	newHostFactory func(*config.Settings, zerolog.Logger) func(*host.Pool) backend.Device
	// loadDriver loads the driver of a GPU back end.
	loadDriver func(*config.Settings) (*driver, error)
	// remedy ends the error message of loadDriver.
	remedy string
	// isDefault is set if the GPUs are used when SKEIN_DEVICES is empty.
	isDefault bool
	// loadsBeforeMPI is set if the libraries that MPI loads would conflict with the driver's.
	loadsBeforeMPI bool
}

// providers is in order of priority for pinned host memory: CUDA's kernels need their own, and SYCL's do not.
var providers = []*provider{
	{kind: "cpu", newHostFactory: newCPUFactory},
	{kind: "go", newHostFactory: newReferenceFactory},
	{kind: "cuda", loadDriver: loadCUDA, remedy: "; use cpu, or install NVIDIA's driver", isDefault: true},
	{kind: "sycl", loadDriver: loadSYCL, loadsBeforeMPI: true},
}

// fallbackProvider is used when SKEIN_DEVICES is empty and there is no usable GPU.
var fallbackProvider = providers[0]

// driver is the GPUs of one kind that this process can see.
type driver struct {
	gpuSystem
	// sharedCount is the number of GPUs, from index 0 on, that the ranks of a host divide among themselves.
	sharedCount int
	// checkCompiler returns an error if kernels cannot be compiled. A default provider must set it.
	checkCompiler func() error
}

type gpuSystem interface {
	ListIDs() ([]string, error)
	OpenDevice(index int) (backend.Device, error)
	NewPinnedMemory(*host.Pool) backend.Device
}

func newCPUFactory(s *config.Settings, log zerolog.Logger) func(*host.Pool) backend.Device {
	compiler := cpu.NewCompiler(NewCPUToolchain(s), log)
	return func(pool *host.Pool) backend.Device { return cpu.New(pool, compiler) }
}

func newReferenceFactory(*config.Settings, zerolog.Logger) func(*host.Pool) backend.Device {
	return func(pool *host.Pool) backend.Device { return reference.New(pool) }
}

func loadCUDA(s *config.Settings) (*driver, error) {
	system, err := OpenCUDA(s)
	if err != nil {
		return nil, err
	}
	if system.Count() == 0 {
		return nil, errors.New("the driver reports no GPU")
	}
	checkCompiler := func() error {
		_, err := system.LoadCompiler()
		return err
	}
	return &driver{gpuSystem: system, sharedCount: system.Count(), checkCompiler: checkCompiler}, nil
}

func loadSYCL(s *config.Settings) (*driver, error) {
	system, err := OpenSYCL(s)
	if err != nil {
		return nil, err
	}
	return &driver{gpuSystem: system, sharedCount: system.CountPreferred()}, nil
}

// NewCPUToolchain returns the C toolchain that s selects.
func NewCPUToolchain(s *config.Settings) cpu.Toolchain {
	return cpu.Toolchain{Cache: s.Cache(), Command: s.CCompiler, Target: s.CPUTarget}
}

// OpenCUDA loads the CUDA driver.
func OpenCUDA(s *config.Settings) (*cuda.System, error) {
	return cuda.Open(s.Cache(), s.CUDADriverPath, s.NVRTCPath)
}

// NewSYCLToolchain loads the SYCL bridge, and returns the toolchain that matches it.
func NewSYCLToolchain(s *config.Settings) (sycl.Toolchain, error) {
	return sycl.NewToolchain(s.Cache(), s.SYCLCompiler, s.BridgeDirectory)
}

// OpenSYCL loads the SYCL bridge, and enumerates its devices.
func OpenSYCL(s *config.Settings) (*sycl.System, error) {
	toolchain, err := NewSYCLToolchain(s)
	if err != nil {
		return nil, err
	}
	return sycl.Open(toolchain)
}

// Selection is the parsed value of SKEIN_DEVICES. It is nil for the default.
type Selection []entry

type entry struct {
	*provider
	index int
}

// rankShare is the index that stands for all the GPUs that are assigned to this rank.
const rankShare = -1

// ParseSelection parses the value of SKEIN_DEVICES.
func ParseSelection(list string) (selection Selection, err error) {
	if list == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(strings.ToLower(list), ",") {
		parsed, isValid := parseEntry(strings.TrimSpace(text))
		if !isValid || len(selection) == instruction.MaxDevices {
			return nil, fmt.Errorf("SKEIN_DEVICES is %q, but takes a comma-separated list of up to %d of %s",
				list, instruction.MaxDevices, formatEntrySyntax())
		}
		selection = append(selection, parsed)
	}
	return selection, nil
}

func parseEntry(text string) (parsed entry, isValid bool) {
	kind, number, hasIndex := strings.Cut(text, ":")
	providerIndex := slices.IndexFunc(providers, func(p *provider) bool { return p.kind == kind })
	if providerIndex < 0 {
		return parsed, false
	}
	p := providers[providerIndex]
	if !hasIndex {
		return entry{p, rankShare}, true
	}
	index, err := strconv.Atoi(number)
	return entry{p, index}, p.loadDriver != nil && err == nil && index >= 0
}

func formatEntrySyntax() string {
	var forms []string
	for _, p := range providers {
		forms = append(forms, p.kind)
		if p.loadDriver != nil {
			forms = append(forms, p.kind+":INDEX")
		}
	}
	last := len(forms) - 1
	return strings.Join(forms[:last], ", ") + " and " + forms[last]
}

func (selection Selection) usesProvider(p *provider) bool {
	return slices.ContainsFunc(selection, func(e entry) bool { return e.provider == p })
}

// PreloadDrivers loads the selected drivers that must precede MPI. Open reports any error of theirs.
func (selection Selection) PreloadDrivers(s *config.Settings) {
	for _, p := range providers {
		if p.loadsBeforeMPI && selection.usesProvider(p) {
			_, _ = p.loadDriver(s)
		}
	}
}
