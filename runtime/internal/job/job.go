// Package job owns the MPI state of the process, and ends the job when a rank exits early.
package job

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"sync"
	"time"

	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/comm/mpi"
	"github.com/skein/skein/runtime/config"
)

// process is the state of MPI, which a process can start only once.
var process struct {
	sync.Mutex
	nestingDepth int
	world        *mpi.World
	inUse        bool
	// settings are those of the latest run, and topology is set once MPI has started.
	settings *config.Settings
	topology *comm.Topology
	launcher mpi.Launcher

	// markers is constant after init, and nil where there are none.
	markers                      *exitMarkers
	startupWatchdog, runWatchdog watchdog
	// stopMonitor, if set, stops polling for the markers of ranks that exit while MPI is up.
	stopMonitor func()
}

// DetectLauncher returns false if no launcher started the process, or SKEIN_MPI is off.
func DetectLauncher() (mpi.Launcher, bool) {
	if config.IsMPIDisabled() {
		return mpi.Launcher{}, false
	}
	return mpi.DetectLauncher()
}

// Run runs body. MPI, once a run within has started it, stays up until the end.
func Run(body func() error) (err error) {
	process.Lock()
	process.nestingDepth++
	process.Unlock()
	returned := false
	defer func() {
		process.Lock()
		defer process.Unlock()
		process.nestingDepth--
		if process.nestingDepth == 0 && process.world != nil {
			defer startStallTimer("leave their Job")()
			if finishErr := process.world.Finish(err != nil || !returned); finishErr != nil {
				err = errors.Join(err, finishErr)
			}
			if process.world.IsFinished() {
				process.runWatchdog.stop()
			} else {
				releaseRunWatchdog()
			}
			process.world = nil
			if process.stopMonitor != nil {
				process.stopMonitor()
			}
		}
	}()
	err = body()
	returned = true
	return err
}

// Connect returns the communicator for a run within a job. The run must call
// Disconnect when it ends. beforeMPI is called if MPI is about to be loaded.
func Connect(launcher mpi.Launcher, s *config.Settings, beforeMPI func()) (c comm.Communicator, err error) {
	process.Lock()
	defer process.Unlock()
	if process.inUse {
		return nil, errors.New("under a launcher, a process can have only one Run at a time; let each return before the next")
	}
	process.settings, process.launcher = s, launcher
	defer startStallTimer("call Run")()
	if process.world == nil {
		process.runWatchdog.stop()
		stopMonitor := monitorPeers(launcher, s, startupPhase)
		beforeMPI()
		process.world, err = mpi.Start(launcher, mpi.Site{
			Cache: s.Cache(), Compiler: s.MPICompiler, BridgeDir: s.BridgeDirectory, ThreadLevel: s.MPIThreadLevel,
		})
		stopMonitor()
		if err != nil {
			return nil, err
		}
		process.topology = new(process.world.Topology())
		if process.topology.Ranks > 1 {
			startRunWatchdog(formatExitMessage(s, process.topology.Rank))
		}
		process.startupWatchdog.stop()
		if launcher.IsSlurm() {
			process.stopMonitor = monitorPeers(launcher, s, runPhase)
		}
	}
	if c, err = process.world.Open(); err != nil {
		return nil, err
	}
	process.inUse = true
	return c, nil
}

// AbortAtExit is for a run that has failed. If MPI has not started, the other
// ranks would wait for this one for ever.
func AbortAtExit() {
	process.Lock()
	defer process.Unlock()
	if launcher, _ := DetectLauncher(); launcher.Ranks > 1 && process.topology == nil && mpi.HasPMI() {
		startRunWatchdog("")
	}
}

// startStallTimer logs a stall while the process waits for other ranks outside a run.
func startStallTimer(action string) (stop func() bool) {
	s, rank := process.settings, -1
	if process.topology != nil {
		rank = process.topology.Rank
	}
	return time.AfterFunc(cmp.Or(s.StallTimeout, math.MaxInt64), func() {
		log := s.NewLogger(rank)
		log.Warn().Msgf("nothing has finished for %v; this rank is waiting for all ranks to %s",
			s.StallTimeout, action)
	}).Stop
}

// Disconnect ends the use of MPI. If a closure may still be within MPI, it can never be finished.
func Disconnect(isStuck bool) {
	process.Lock()
	defer process.Unlock()
	process.inUse = isStuck
	if isStuck {
		process.world = nil
		startRunWatchdog("")
	}
}

// Exit ends a process that has already logged its failure. The launcher then ends the job.
func Exit() {
	process.Lock()
	releaseRunWatchdog()
	os.Exit(1)
}

// FlushDelay is the time that a rank leaves its peers to write their files before it exits,
// since launchers kill all ranks once one has exited.
const FlushDelay = 500 * time.Millisecond

// Sleep waits for duration, and returns false if ctx has ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
