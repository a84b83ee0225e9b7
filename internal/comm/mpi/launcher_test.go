package mpi

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	bridge "github.com/skein/skein/csrc/mpi"
	"github.com/skein/skein/internal/testenv"
)

func setVariables(t *testing.T, assignments string) {
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestDetectLauncherReturnsInnermost(t *testing.T) {
	const step, shell = "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=1 ", "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 "
	type result struct {
		kind       launcherKind
		rank, size int
	}
	for variables, expected := range map[string]result{
		"": {},
		"OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_RANK=2 PMIX_RANK=2 PRTE_LAUNCHED=1": {openMPIRun, 2, 3},
		"PMIX_RANK=0 PRTE_LAUNCHED=1":                                      {prteRun, 0, 0},
		"PMIX_RANK=2":                                                      {otherPMIx, 2, 0},
		"PMI_RANK=2 PMI_SIZE=3 MPI_LOCALNRANKS=1":                          {hydra, 2, 3},
		"PMI_ID=2 PMI_PORT=localhost:1 MPI_LOCALNRANKS=1":                  {hydra, 2, 0},
		"PMI_ID=2 PMI_PORT=localhost:1":                                    {otherPMI, 2, 0},
		"PMI_RANK=0":                                                       {otherPMI, 0, 0},
		"PALS_RANKID=0":                                                    {pals, 0, 0},
		"PALS_RANKID=2 PMI_RANK=2 PMI_SIZE=3":                              {pals, 2, 3},
		"SLURM_NTASKS=4 SLURM_PROCID=0":                                    {},
		"PMIX_RANK= PMI_ID=7":                                              {},
		step:                                                               {srun, 1, 4},
		step + "PMI_RANK=1 PMI_SIZE=4":                                     {srun, 1, 4},
		step + "PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.7.0":                 {srun, 1, 4},
		step + "PALS_RANKID=1 PMI_RANK=1":                                  {srun, 1, 4},
		step + "PMIX_RANK=1 PMI_RANK=5 PMI_SIZE=8 MPI_LOCALNRANKS=2":       {hydra, 5, 8},
		shell + "PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0":                {},
		shell + "PMI_RANK=0 PMI_SIZE=1":                                    {},
		shell + "PMI_RANK=0 PMI_SIZE=8":                                    {otherPMI, 0, 8},
		shell + "PMIX_RANK=0 PMIX_NAMESPACE=prterun-a-7@1 PRTE_LAUNCHED=1": {prteRun, 0, 0},
	} {
		t.Run(variables, func(t *testing.T) {
			setVariables(t, variables)
			l, launched := DetectLauncher()
			if actual := (result{l.kind, l.Rank, l.Ranks}); actual != expected ||
				launched != (expected.kind != noLauncher) {
				t.Errorf("got %+v and %t, expected %+v", actual, launched, expected)
			}
		})
	}
}

func writeScript(t *testing.T, path, body string) {
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestFindCompilerIdentifiesWrappedMPI(t *testing.T) {
	directory := t.TempDir()
	wrapper := filepath.Join(directory, "mpicc")
	writeScript(t, wrapper, `exec "$WRAPPED_COMPILER" "$@"`)
	t.Setenv("PATH", directory+":"+os.Getenv("PATH"))
	identities := map[string]bool{}
	for _, flavor := range []string{openMPI, mpich} {
		t.Setenv("WRAPPED_COMPILER", testenv.Program(t, "mpicc."+flavor))
		for kind, expectedFlavor := range map[launcherKind]string{openMPIRun: openMPI, hydra: mpich} {
			found, err := Launcher{kind: kind}.findCompiler("")
			if err != nil || found.flavor != expectedFlavor || (found.path == wrapper) != (flavor == expectedFlavor) {
				t.Errorf("%s with a wrapper of %s gave %+v, %v", Launcher{kind: kind}, flavor, found, err)
			} else if found.path == wrapper {
				identities[found.identity] = true
			}
		}
	}
	if len(identities) != 2 {
		t.Errorf("the two MPIs share a cache key: %v", identities)
	}
}

func TestCrayMPICHIsCompiledWithCC(t *testing.T) {
	directory := t.TempDir()
	writeScript(t, filepath.Join(directory, "cc"), "exit 1")
	writeScript(t, filepath.Join(directory, "mpicc"), "exit 1")
	t.Setenv("PATH", directory)
	expectCompiler := func(kind launcherKind, expected string) (identity string) {
		t.Helper()
		found, err := Launcher{kind: kind}.findCompiler("")
		if err != nil || filepath.Base(found.path) != expected {
			t.Errorf("%s gave %+v, %v, expected %s", Launcher{kind: kind}, found, err, expected)
		}
		return found.identity
	}
	setVariables(t, "CRAYPE_VERSION=2.7 CRAY_MPICH_DIR=")
	expectCompiler(srun, "mpicc")
	setVariables(t, "CRAY_MPICH_DIR=/opt/cray/pe/mpich/8")
	expectCompiler(openMPIRun, "mpicc")
	expectCompiler(hydra, "mpicc")
	identity := expectCompiler(srun, "cc")
	setVariables(t, "CRAY_MPICH_DIR=/opt/cray/pe/mpich/9")
	if expectCompiler(pals, "cc") == identity {
		t.Error("two versions of Cray MPICH share a cache key")
	}
}

func TestVerifyCUDASupport(t *testing.T) {
	for _, test := range []struct {
		version                 int
		pml, library, variables string
		hasUCXModule, expected  bool
	}{
		{version: 4, pml: "ob1", hasUCXModule: true},
		{version: 4, pml: "ucx"},
		{version: 4, pml: "ucx", hasUCXModule: true, expected: true},
		{version: 5, pml: "ob1", expected: true},
		{version: 5, pml: "cm"},
		{version: 5},
		{version: 5, pml: "ucx"},
		{version: 5, pml: "ucx", hasUCXModule: true, variables: "UCX_TLS=rc,sm"},
		{version: 5, pml: "ucx", hasUCXModule: true, variables: "UCX_TLS=^cuda"},
		{version: 5, pml: "ucx", hasUCXModule: true, variables: "UCX_TLS=rc,cuda_copy", expected: true},
		{version: 5, pml: "ucx", hasUCXModule: true, variables: "UCX_TLS=^cuda_ipc", expected: true},
		{library: "MPICH Device: ch4:ofi", expected: true},
		{library: "MPICH Device: ch4:ucx"},
		{library: "MPICH Device: ch4:ucx", hasUCXModule: true, expected: true},
		{library: "CRAY MPICH version 8"},
		{library: "CRAY MPICH version 8", variables: "MPICH_GPU_SUPPORT_ENABLED=1", expected: true},
	} {
		setVariables(t, "UCX_TLS= MPICH_GPU_SUPPORT_ENABLED= "+test.variables)
		err := verifyCUDASupport(bridge.Implementation{OpenMPIVersion: test.version, PML: test.pml}, test.library,
			test.hasUCXModule)
		if (err == nil) != test.expected {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}
