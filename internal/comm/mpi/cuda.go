package mpi

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	bridge "github.com/skein/skein/csrc/mpi"
)

// AcceptsMemoryOf implements comm.DeviceAware.
func (w *World) AcceptsMemoryOf(kind string) bool { return kind == "cuda" && w.cuda }

// VerifyDeviceSupport implements comm.DeviceAware.
func (w *World) VerifyDeviceSupport() error {
	library, err := w.bridge.Library()
	if err != nil {
		return err
	}
	return verifyCUDASupport(w.implementation, library, isLibraryLoaded("libuct_cuda"))
}

// verifyCUDASupport returns an error unless a positive result of the MPI's CUDA query is valid at run time. library is
// the result of MPI_Get_library_version.
func verifyCUDASupport(implementation bridge.Implementation, library string, hasUCXModule bool) error {
	usesUCX := implementation.PML == "ucx"
	switch version := implementation.OpenMPIVersion; {
	case version == 0 && strings.Contains(library, "CRAY MPICH") && os.Getenv("MPICH_GPU_SUPPORT_ENABLED") != "1":
		return errors.New("MPICH_GPU_SUPPORT_ENABLED is not 1, which Cray MPICH requires")
	case version == 0:
		usesUCX = strings.Contains(library, "ch4:ucx")
	case usesUCX:
		// UCX handles the pointers, whatever the version of Open MPI.
	case version < 5:
		return fmt.Errorf("the answer of Open MPI %d is a build option, and its PML is %q, not UCX", version,
			implementation.PML)
	case implementation.PML != "ob1":
		return fmt.Errorf("CUDA support of the PML %q is unknown", implementation.PML)
	}
	if usesUCX && !hasUCXModule {
		return errors.New("UCX has not loaded its CUDA module, libuct_cuda")
	}
	if transports := os.Getenv("UCX_TLS"); usesUCX && !allowsCUDACopy(transports) {
		return fmt.Errorf("UCX_TLS=%s excludes the transport cuda_copy", transports)
	}
	return nil
}

// allowsCUDACopy reports whether transports, a value of UCX_TLS, enables cuda_copy. A leading caret negates the list.
func allowsCUDACopy(transports string) bool {
	list, excludes := strings.CutPrefix(transports, "^")
	isListed := slices.ContainsFunc(strings.Split(list, ","), func(name string) bool {
		return slices.Contains([]string{"all", "cuda", "cuda_copy"}, strings.TrimPrefix(name, `\`))
	})
	return transports == "" || isListed != excludes
}
