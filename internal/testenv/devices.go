package testenv

import (
	_ "embed"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/internal/cache"
)

var (
	//go:embed mockcuda/mock.cpp
	mockSource string
	//go:embed mockcuda/device.h
	mockDeviceHeader string
)

// Backend is a kind of device to test on.
type Backend string

// MockCUDA is the cuda back end on a mock driver with two GPUs, which validates driver calls and runs kernels on the
// CPU. NVRTC still compiles each kernel.
const (
	Go       Backend = "go"
	CPU      Backend = "cpu"
	CUDA     Backend = "cuda"
	MockCUDA Backend = "mockcuda"
	SYCL     Backend = "sycl"
)

// EachBackend runs test as a subtest for each back end, with that back end's environment variables set. SYCL takes
// seconds per compilation, so it is included only if TEST_ALL_ON_SYCL is set.
func EachBackend(t *testing.T, test func(*testing.T, Backend)) {
	runOnBackends(t, os.Getenv("TEST_ALL_ON_SYCL") != "", test)
}

// EveryBackend is like EachBackend, but always includes SYCL.
func EveryBackend(t *testing.T, test func(*testing.T, Backend)) { runOnBackends(t, true, test) }

func runOnBackends(t *testing.T, withSYCL bool, test func(*testing.T, Backend)) {
	backends := []Backend{Go, CPU, MockCUDA, CUDA}
	if withSYCL {
		backends = append(backends, SYCL)
	}
	for _, b := range backends {
		t.Run(string(b), func(t *testing.T) {
			b.Use(t)
			test(t, b)
		})
	}
}

// Devices returns a value for SKEIN_DEVICES that lists count devices of back end b.
func (b Backend) Devices(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = string(b)
		switch b {
		case CUDA:
			names[i] = "cuda:0"
		case MockCUDA:
			names[i] = []string{"cuda:0", "cuda:1"}[i%2]
		default:
		}
	}
	return strings.Join(names, ",")
}

// Variables returns the environment for a program with rankCount in-process ranks of deviceCount devices each. Call Use
// first.
func (b Backend) Variables(rankCount, deviceCount int) []string {
	return []string{
		"SKEIN_RANKS=" + strconv.Itoa(rankCount), "SKEIN_DEVICES=" + b.Devices(deviceCount),
		"SKEIN_CACHE_DIR=" + os.Getenv("SKEIN_CACHE_DIR"),
	}
}

// Use makes one device of b the default for the rest of test t, and skips t if b is unavailable. If TEST_BACKEND is
// set, it skips the tests of all other back ends.
func (b Backend) Use(t *testing.T) {
	t.Helper()
	if selected := os.Getenv("TEST_BACKEND"); selected != "" && selected != string(b) {
		t.Skip("TEST_BACKEND is " + selected)
	}
	t.Setenv("SKEIN_CACHE_DIR", CacheDir())
	t.Setenv("SKEIN_DEVICES", b.Devices(1))
	switch b {
	case CUDA:
		driver, err := cuda.OpenDriver("libcuda.so.1")
		if err != nil || driver.Devices == 0 {
			t.Skip("no GPU")
		}
		arch, err := driver.QueryArch(0)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := cuda.OpenNVRTC(os.Getenv("SKEIN_NVRTC"), driver.Version, arch); err != nil {
			t.Setenv("SKEIN_NVRTC", NVRTC(t))
		}
	case MockCUDA:
		mock := buildMock(t)
		t.Setenv("SKEIN_CUDA_DRIVER", mock)
		t.Setenv("SKEIN_NVRTC", mock)
	case SYCL:
		t.Setenv("SKEIN_SYCL_CXX", SYCLCompiler(t))
	default:
	}
}

// MainOnCPU runs a package's tests with cpu as the default back end, and fails if they leak goroutines.
func MainOnCPU(m *testing.M) {
	if os.Setenv("SKEIN_CACHE_DIR", CacheDir()) != nil || os.Setenv("SKEIN_DEVICES", "cpu") != nil {
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// NVRTC returns the path of the NVRTC library that "make tools" installs.
func NVRTC(t testing.TB) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(Root(), ".tools/targets/*/lib/libnvrtc.so"))
	if len(paths) == 0 {
		Missing(t, "NVRTC")
	}
	return paths[0]
}

// SYCLCompiler returns the value of SKEIN_SYCL_CXX or, if it is unset, the path of the compiler that "make tools"
// installs.
func SYCLCompiler(t testing.TB) string {
	t.Helper()
	if configured := os.Getenv("SKEIN_SYCL_CXX"); configured != "" {
		return configured
	}
	path, err := filepath.EvalSymlinks(filepath.Join(Root(), ".tools/sycl/bin/icpx"))
	if err != nil {
		Missing(t, "DPC++")
	}
	return path
}

// buildMock compiles the mock driver and returns its path. Compiling against NVIDIA's headers validates the symbols,
// constants and structs that Skein's bindings use.
func buildMock(t *testing.T) string {
	t.Helper()
	nvrtc, compiler := NVRTC(t), Program(t, "g++")
	t.Setenv("MOCK_CUDA_NVRTC", nvrtc)
	source := "const char* device_header = R\"header(" + mockDeviceHeader + ")header\";\n" + mockSource
	// Preload the newer libstdc++: the mock would load the system's version, which is too old for later SYCL tests.
	libraryPaths, _ := filepath.Glob(filepath.Join(Root(), ".tools/sycl/lib/libstdc++.so.6"))
	if len(libraryPaths) > 0 {
		if _, err := native.Open(libraryPaths[0], false); err != nil {
			t.Fatal(err)
		}
	}
	command := []string{
		compiler, "-x", "c++", "-O1", "-Wl,-Bsymbolic", "-I" + filepath.Join(filepath.Dir(nvrtc), "../include"),
	}
	path, err := cache.Cache{Root: CacheDir()}.BuildLibrary(command, source, "")
	if err != nil {
		t.Fatal(err)
	}
	// Use a separate cache per mock build, so that its fake binaries are never loaded by a real driver or another mock.
	t.Setenv("SKEIN_CACHE_DIR", strings.TrimSuffix(path, ".so"))
	return path
}
