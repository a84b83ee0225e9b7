package job

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/runtime/config"
)

// Launchers overlook some exits of a rank, and its peers then wait for ever:
//
//   - Before MPI has started, the exit is an error only if another rank calls Run, which may be
//     much later. So the startup watchdog only creates an exit marker, and ranks that are waiting
//     for MPI to start poll for one. No timeout is involved, and a job with no Run is unaffected.
//   - While MPI is up, Hydra and srun overlook status 0, and srun by default any status. The run
//     watchdog aborts the job. Slurm kills that watchdog with the last task of its node, so under
//     srun it first creates an exit marker too.

// init is the only hook that precedes all of the program's own ways to exit.
func init() {
	launcher, launched := DetectLauncher()
	if !launched || launcher.Ranks == 1 {
		return
	}
	task := launcher.FindTask()
	if process.markers = openExitMarkers(task.JobID, launcher.Rank); process.markers != nil {
		process.startupWatchdog.start(startupScript, nil, nil,
			process.markers.getPath(startupPhase), strconv.Itoa(task.PID), launcher.GetSlurmStep())
	}
}

// startupScript takes the marker's path, the task's PID and any Slurm step. A wrapper may go on to start
// the real rank, so the marker is valid only once the task has ended, which the script awaits for 10 s.
// Slurm may kill the script at that moment, so there it creates the marker at once, and retracts it if need be.
const startupScript = `[ -z "$3" ] || : >"$1"
polls=0
while [ -e "/proc/$2/exe" ]; do
	[ "$polls" = 1 ] && [ -n "$3" ] && rm -f "$1"
	[ $((polls += 1)) -le 50 ] || exit
	sleep 0.2
done
: >"$1"`

// runScript takes a message, a marker's path and a Slurm step, any of which may be empty. Descriptor 3 is the
// PMI connection, if there is one. Launchers drop the output that they have not forwarded when an abort comes, hence
// the delay.
const runScript = `[ -z "$1" ] || echo "$1" >&2
[ -z "$2" ] || true >"$2"
[ -S /dev/fd/3 ] || [ -n "$3" ] || exit
sleep 1
[ -n "$3" ] && scancel --quiet --signal=KILL "$3" 2>/dev/null && exit
echo "cmd=abort exitcode=1" >&3`

// startRunWatchdog makes any exit of this process print message and abort the job. The caller holds process's mutex.
func startRunWatchdog(message string) {
	connection, err := mpi.OpenPMI()
	if err != nil {
		return
	}
	defer connection.Close()
	var markerPath, step string
	if process.topology != nil {
		step = process.launcher.GetSlurmStep()
		if step != "" && process.markers != nil {
			markerPath = process.markers.getPath(runPhase)
		}
	}
	process.runWatchdog.start(runScript, os.Stderr, []*os.File{connection}, message, markerPath, step)
}

// releaseRunWatchdog is for a rank that has reported its own failure, and leaves MPI unfinalised.
// Launchers other than srun end the job when it exits. The caller holds process's mutex.
func releaseRunWatchdog() {
	process.runWatchdog.stop()
	if process.launcher.IsSlurm() {
		startRunWatchdog("")
	}
}

func formatExitMessage(s *config.Settings, rank int) string {
	if s.LogLevel > zerolog.ErrorLevel {
		return ""
	}
	return fmt.Sprintf(
		"ERR the run has failed: rank %d has died, through os.Exit, a crash or a signal (as when memory runs out)",
		rank,
	)
}

// monitorPeers ends the job if another rank exits in phase before stop is called.
// It exits the process, since a call that is blocked within MPI cannot be interrupted.
func monitorPeers(launcher mpi.Launcher, s *config.Settings, phase exitPhase) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	markers := process.markers
	if markers == nil {
		return stop
	}
	go func() {
		peer, found := markers.waitForExit(ctx, phase, launcher.GetMinimumSize())
		if !found {
			return
		}
		log := s.NewLogger(launcher.Rank)
		switch {
		case !markers.claimReport():
		case phase == startupPhase:
			log.Error().
				Msgf("the run has failed: rank %d exited before it had joined its first Run; every rank must call Run", peer)
		default:
			log.Error().Msgf("ending the job, since rank %d has exited", peer)
		}
		time.Sleep(FlushDelay)
		if step := launcher.GetSlurmStep(); step != "" {
			// If scancel fails, each of the other ranks finds the marker itself.
			timeout, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			_ = exec.CommandContext(timeout, "scancel", "--quiet", "--signal=KILL", step).Run()
			cancel()
		}
		os.Exit(1)
	}()
	return stop
}
