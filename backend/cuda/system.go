// Package cuda runs kernels on NVIDIA GPUs, through the driver API and NVRTC.
package cuda

import (
	"context"

	"github.com/skein/skein/backend"
	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/kernel"
)

// System is the set of GPUs that are visible to one rank.
type System struct {
	driver *api.Driver
	cache  cache.Cache
	// nvrtcPath is empty if NVRTC is to be searched for.
	nvrtcPath string
	compilers map[int]*backend.AsyncCompiler[[]byte] // by compute capability
	// contexts has the context of each open device.
	contexts []*api.Context
}

// Open loads the driver library at driverPath. If nvrtcPath is empty, NVRTC is searched for on first use.
func Open(c cache.Cache, driverPath, nvrtcPath string) (*System, error) {
	library, err := api.OpenDriver(driverPath)
	if err != nil {
		return nil, err
	}
	compilers := map[int]*backend.AsyncCompiler[[]byte]{}
	return &System{driver: library, cache: c, nvrtcPath: nvrtcPath, compilers: compilers}, nil
}

// LoadCompiler loads the NVRTC library that supports the first GPU.
func (s *System) LoadCompiler() (*api.NVRTC, error) {
	arch, err := s.driver.QueryArch(0)
	if err != nil {
		return nil, err
	}
	return s.newToolchain(arch).Compiler()
}

// Count returns the number of GPUs.
func (s *System) Count() int { return s.driver.Devices }

func (s *System) newToolchain(arch int) Toolchain {
	return NewToolchain(s.cache, s.nvrtcPath, s.driver.Version, arch)
}

// getAsyncCompiler returns the compiler that all devices with compute capability arch share.
func (s *System) getAsyncCompiler(arch int) *backend.AsyncCompiler[[]byte] {
	if s.compilers[arch] == nil {
		toolchain := s.newToolchain(arch)
		s.compilers[arch] = backend.NewAsyncCompiler(func(variant *kernel.Variant) ([]byte, error) {
			return toolchain.compileVariant(context.Background(), variant)
		})
	}
	return s.compilers[arch]
}
