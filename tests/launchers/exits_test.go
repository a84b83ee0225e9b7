package launchers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

var exitedEarly = map[string]int{"the run has failed: rank 1 exited before": 1, "the run has failed": 1}

func TestARankThatExitsEndsTheJob(t *testing.T) {
	checkJobs(t, map[string]job{
		"MPICH": {
			mpi:       testenv.MPICH,
			rankCount: 3,
			actions:   "1:exit=1 run",
			status:    anyFailure,
			counts:    exitedEarly,
		},
		"MPICH, status 0": {mpi: testenv.MPICH, actions: "1:exit=0 run", status: anyFailure, counts: exitedEarly},
		"PMI port": {
			mpi:     testenv.MPICH,
			flags:   "-pmi-port",
			actions: "1:exit=0 run",
			status:  anyFailure,
			counts:  exitedEarly,
		},
		"two proxies": {
			mpi:     testenv.MPICH,
			flags:   "-launcher fork -hosts localhost,127.0.0.1",
			actions: "1:exit=0 run",
			status:  anyFailure,
			counts:  exitedEarly,
		},
		"within a wrapper": {
			mpi:     testenv.MPICH,
			script:  `"$@"; status=$?; sleep 1; exit $status`,
			actions: "1:exit=0 run",
			status:  anyFailure,
			counts:  exitedEarly,
		},
		// Open MPI itself notices an exit that comes after another rank has started MPI.
		"Open MPI, status 0": {
			mpi:     testenv.OpenMPI,
			actions: "1:exit=0 sleep=2 run",
			status:  anyFailure,
			counts:  exitedEarly,
		},
		"PMI port, in a Run": {
			mpi:     testenv.MPICH,
			flags:   "-pmi-port",
			actions: "run 1:exit=0",
			status:  anyFailure,
			counts:  map[string]int{"rank 1 has died": 1},
		},
	})
}

func TestJobsWithNoMissingRankKeepTheirStatus(t *testing.T) {
	jobs := map[string]job{}
	// The sleeps outlast the 4 s within which a waiting rank acts on an exit.
	for _, mpi := range []testenv.MPI{testenv.OpenMPI, testenv.MPICH} {
		jobs[string(mpi)+" slow rank"] = job{mpi: mpi, actions: "1:sleep=6 run", counts: bothRanks}
		jobs[string(mpi)+" no Run"] = job{mpi: mpi, actions: "0:sleep=6", counts: map[string]int{"ERR": 0}}
		jobs[string(mpi)+" usage error"] = job{mpi: mpi, actions: "exit=2", status: 2, counts: map[string]int{"ERR": 0}}
	}
	jobs["wrapper with two programs"] = job{
		mpi:     testenv.MPICH,
		script:  `"$1" exit=0; [ $rank = 0 ] || sleep 6; "$@"`,
		actions: "run",
		counts:  bothRanks,
	}
	checkJobs(t, jobs)
}

// asSlurm makes Hydra act as srun does without --kill-on-bad-exit: only scancel ends the job. It takes a job ID
// and the file that the mock of scancel creates. The shell outlives the rank, since Hydra would notice its exit.
const asSlurm = `unset MPI_LOCALNRANKS
export SLURM_STEP_NUM_TASKS=$PMI_SIZE SLURM_PROCID=$rank SLURM_JOB_ID=%d SLURM_STEP_ID=0
"$@" &
until [ -e %q ]; do sleep 0.2; done
exit 137`

func TestADeadRankEndsASlurmStep(t *testing.T) {
	jobs := map[string]job{}
	for index, test := range []struct {
		name, prologue  string
		peerReportCount int
	}{
		{"by its watchdog", `[ $SLURM_PROCID = 1 ] || exit`, 0},
		// Slurm kills all processes of a node, and so the watchdog, once the node's last task has exited.
		{"by its peer", `[ $SLURM_PROCID = 1 ] && kill -KILL $PPID && exit`, 1},
	} {
		jobID, cancelled := os.Getpid()*10+index, filepath.Join(t.TempDir(), "cancelled")
		scancel := installScript(
			t,
			"scancel",
			test.prologue+fmt.Sprintf("\n"+`[ "$*" = "--quiet --signal=KILL %d.0" ] && touch %q`, jobID, cancelled),
		)
		expected := map[string]int{"rank 1 has died": 1}
		if test.peerReportCount > 0 {
			expected["ending the job, since rank 1 has exited"] = test.peerReportCount
		}
		jobs[test.name] = job{
			mpi: testenv.MPICH, variables: []string{scancel, "SKEIN_MPICC=" + testenv.Program(t, "mpicc.mpich")},
			script: fmt.Sprintf(asSlurm, jobID, cancelled), actions: "run 1:exit=0", status: anyFailure, counts: expected,
		}
	}
	checkJobs(t, jobs)
}
