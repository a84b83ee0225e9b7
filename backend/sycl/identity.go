package sycl

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// visibilityVariables select or renumber the devices that a process sees.
var visibilityVariables = []string{
	"ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR", "ACPP_VISIBILITY_MASK",
	"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
}

// ListIDs returns an ID for each device, by index. Standard SYCL has no UUID, so an index stands
// for the same device in the processes that have the same visibility variables and may open the same device files.
func (s *System) ListIDs() ([]string, error) {
	visibility := sha256.New()
	for _, name := range visibilityVariables {
		fmt.Fprintln(visibility, os.Getenv(name))
	}
	for _, pattern := range []string{"/dev/dri/renderD*", "/dev/nvidia[0-9]*"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			// A cgroup's device filter applies to this check too.
			fmt.Fprintln(visibility, path, unix.Access(path, unix.R_OK|unix.W_OK) == nil)
		}
	}
	ids := make([]string, s.Count())
	for index := range ids {
		ids[index] = fmt.Sprintf("sycl-%.8x-%d", visibility.Sum(nil), index)
	}
	return ids, nil
}
