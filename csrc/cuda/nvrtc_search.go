package cuda

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

// OldestCUDA is the first major version that compiles Skein's kernels.
const OldestCUDA = 12

// minNVRTCVersion is the first version that accepts kernel parameters of over 4 KiB.
const minNVRTCVersion = 12010

// OpenNVRTC returns a compiler for a GPU with compute capability arch, whose output a driver
// of driverVersion can load. It loads the library at path, or searches for one if path is empty.
func OpenNVRTC(path string, driverVersion, arch int) (*NVRTC, error) {
	if path != "" {
		compiler, err := loadNVRTC(path)
		if err != nil {
			return nil, fmt.Errorf("loading NVRTC: %w; correct SKEIN_NVRTC", err)
		}
		return chooseNVRTC(slices.Values([]*NVRTC{compiler}), driverVersion, arch)
	}
	return chooseNVRTC(func(yield func(*NVRTC) bool) {
		for _, candidate := range listSearchPaths(driverVersion / 1000) {
			if compiler, err := loadNVRTC(candidate); err == nil && !yield(compiler) {
				return
			}
		}
	}, driverVersion, arch)
}

// chooseNVRTC returns the first candidate that emits machine code for arch,
// or else the one whose PTX targets the newest architecture.
func chooseNVRTC(candidates iter.Seq[*NVRTC], driverVersion, arch int) (*NVRTC, error) {
	var best *NVRTC
	var rejections []string
	for candidate := range candidates {
		targetArch := candidate.findTargetArch(arch)
		switch reason := candidate.findRejectReason(driverVersion, arch); {
		case reason != "":
			rejections = append(rejections, fmt.Sprintf(" (NVRTC %s %s)", formatVersion(candidate.version), reason))
		case targetArch == arch:
			return candidate, nil
		case best == nil || targetArch > best.findTargetArch(arch):
			best = candidate
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, fmt.Errorf("found no NVRTC for sm_%d and a driver for CUDA %s%s; install a CUDA toolkit or "+
		"conda-forge's cuda-nvrtc that supports both, or give the path of its libnvrtc.so in SKEIN_NVRTC",
		arch, formatVersion(driverVersion), strings.Join(slices.Compact(rejections), ""))
}

// findRejectReason returns why n cannot compile for arch and driverVersion, or "".
func (n *NVRTC) findRejectReason(driverVersion, arch int) string {
	targetArch := n.findTargetArch(arch)
	switch {
	case n.version < minNVRTCVersion:
		return "is older than " + formatVersion(minNVRTCVersion)
	case targetArch == 0:
		return fmt.Sprintf("supports only sm_%d and later; CUDA 12 supports sm_70", n.archs[0])
	case n.version/1000 > driverVersion/1000:
		return "is too new for the driver"
	case targetArch != arch && n.version > driverVersion:
		// A driver loads the machine code of later minor versions, but not their PTX.
		return "emits PTX that is too new for the driver"
	}
	return ""
}

func formatVersion(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }

// listSearchPaths returns where NVRTC may be installed, from newestMajor down.
func listSearchPaths(newestMajor int) (paths []string) {
	directories := []string{""} // the dynamic loader's search path
	roots := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"}
	versionedRoots, _ := filepath.Glob("/usr/local/cuda-*")
	for _, root := range append(roots, versionedRoots...) {
		if root != "" {
			directories = append(directories, filepath.Join(root, "lib64"), filepath.Join(root, "lib"))
		}
	}
	for major := newestMajor; major >= OldestCUDA; major-- {
		for _, directory := range directories {
			paths = append(paths, filepath.Join(directory, fmt.Sprint("libnvrtc.so.", major)))
		}
	}
	return paths
}

// QueryArch returns the compute capability of the GPU at index, as in 90. It creates no context.
func (d *Driver) QueryArch(index int) (int, error) {
	var device, major, minor int32
	if err := d.call(d.deviceGet, uintptr(unsafe.Pointer(&device)), uintptr(index)); err != nil {
		return 0, err
	}
	if err := d.call(d.deviceAttribute, uintptr(unsafe.Pointer(&major)), attributeMajor, uintptr(device)); err != nil {
		return 0, err
	}
	err := d.call(d.deviceAttribute, uintptr(unsafe.Pointer(&minor)), attributeMinor, uintptr(device))
	return int(10*major + minor), err
}
