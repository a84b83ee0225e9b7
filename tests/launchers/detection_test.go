package launchers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/testenv"
)

// These scripts leave a rank with the variables by which other launchers are detected.
const (
	asPMIx = `unset OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_RANK; exec "$@"`
	asPALS = `unset MPI_LOCALNRANKS; export PALS_RANKID=$rank; exec "$@"`
)

func TestLaunchersThatGiveNoSizeAreDetected(t *testing.T) {
	mpich, openMPI := testenv.Program(t, "mpicc.mpich"), testenv.Program(t, "mpicc.openmpi")
	mismatch := map[string]int{"do not belong together": 2, "rank 0 of": 0}
	// The shell keeps the launcher from killing one rank when the other fails.
	const ignoreStatus = `"$@"; true`
	checkJobs(t, map[string]job{
		"PMI port": {mpi: testenv.MPICH, flags: "-pmi-port", actions: "run", counts: bothRanks},
		"PMI port with one rank": {
			mpi:       testenv.MPICH,
			rankCount: 1,
			flags:     "-pmi-port",
			actions:   "run",
			counts:    map[string]int{"rank 0 of 1": 1},
		},
		"PMIx": {
			mpi:       testenv.OpenMPI,
			variables: []string{"SKEIN_MPICC=" + openMPI},
			script:    asPMIx,
			actions:   "run",
			counts:    bothRanks,
		},
		"PALS with Cray's cc": {
			mpi:     testenv.MPICH,
			flags:   "-pmi-port",
			script:  asPALS,
			actions: "run",
			counts:  bothRanks,
			variables: []string{
				"CRAYPE_VERSION=2.7",
				"CRAY_MPICH_DIR=/mock",
				installScript(t, "cc", `[ "$1" != -show ] && exec `+mpich+` "$@"`),
			},
		},
		"PMI port with Open MPI, as if on two hosts": {
			mpi:       testenv.MPICH,
			flags:     "-pmi-port",
			variables: []string{"SKEIN_MPICC=" + openMPI},
			actions:   "run",
			counts:    mismatch,
			script:    `mkdir "$OMPI_MCA_orte_tmpdir_base/$rank"; OMPI_MCA_orte_tmpdir_base=$OMPI_MCA_orte_tmpdir_base/$rank MPI_LOCALNRANKS=1 ` + ignoreStatus,
		},
		"PMIx with MPICH": {
			mpi: testenv.OpenMPI, variables: []string{"SKEIN_MPICC=" + mpich}, actions: "run", counts: mismatch,
			script: "unset OMPI_COMM_WORLD_SIZE; " + ignoreStatus,
		},
		"mpicc is a script": {
			mpi:     testenv.OpenMPI,
			actions: "run",
			counts:  bothRanks,
			script: installScript(
				t,
				"mpicc",
				fmt.Sprintf(`PATH=%q exec %s "$@"`, os.Getenv("PATH"), openMPI),
			) + `; PATH=${PATH%%:*} exec "$@"`,
		},
	})
}

func TestAProcessWithinAJobStepCanOptOut(t *testing.T) {
	variables := []string{
		"SLURM_STEP_NUM_TASKS=4",
		"SLURM_PROCID=0",
		"PMI_RANK=0",
		"PMI_SIZE=4",
		"SKEIN_DEVICES=go",
		"SKEIN_MPICC=/missing",
	}
	if output, err := testenv.Command(t, variables, program, "run").
		CombinedOutput(); err == nil ||
		!strings.Contains(string(output), "SKEIN_MPI=off") {
		t.Errorf("got %v, expected an error that names SKEIN_MPI:\n%s", err, output)
	}
	if output := testenv.Output(
		t,
		testenv.Command(t, append(variables, "SKEIN_MPI=off", "SKEIN_RANKS=2"), program, "run"),
	); !strings.Contains(
		output,
		"rank 1 of 2",
	) {
		t.Errorf("got %q, expected 2 ranks within the process", output)
	}
}

func buildLibrary(t *testing.T, compiler, source string) string {
	path, err := cache.Cache{Root: testenv.CacheDir()}.BuildLibrary([]string{testenv.Program(t, compiler)}, source, "")
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestThreadMultipleIsRequestedOnlyWhereNeeded(t *testing.T) {
	jobs := map[string]job{}
	for _, mpi := range []testenv.MPI{testenv.OpenMPI, testenv.MPICH} {
		library := buildLibrary(
			t,
			"mpicc."+string(mpi),
			"#include <mpi.h>\nint synchronize(int c) { return MPI_Barrier(MPI_Comm_f2c(c)); }",
		)
		jobs[string(mpi)+" by default"] = job{
			mpi:     mpi,
			script:  `"$@"; true`,
			actions: "run communicator",
			counts:  map[string]int{"rank 0 of": 0, "set SKEIN_MPI_THREAD_LEVEL=multiple": 3},
		}
		jobs[string(mpi)+" on request"] = job{
			mpi:       mpi,
			variables: []string{"SKEIN_MPI_THREAD_LEVEL=multiple"},
			actions:   "run communicator",
			counts:    bothRanks,
		}
		jobs[string(mpi)+" with a linked library"] = job{
			mpi:     mpi,
			script:  "UCX_ERROR_SIGNALS= LD_PRELOAD=" + library + ` exec "$@"`,
			actions: "run communicator",
			counts:  bothRanks,
		}
	}
	checkJobs(t, jobs)
}
