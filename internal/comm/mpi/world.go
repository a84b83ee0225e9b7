// Package mpi connects ranks through the MPI that launched them.
package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	bridge "github.com/skein/skein/csrc/mpi"
	"github.com/skein/skein/internal/comm"
)

// World represents the MPI library from initialization to finalization. A process can create only one.
type World struct {
	bridge         *bridge.Bridge
	rankInfo       comm.Topology
	maxTag         int
	cuda           bool
	implementation bridge.Implementation
	// hostComm contains the ranks of this host.
	hostComm bridge.Comm
	// finished is set once all ranks have reached Finish.
	finished bool
	// phaseComm is reserved for synchronizeRanks, which ranks may call in different phases.
	phaseComm bridge.Comm
	session   bridge.Session
	// mainThread receives the functions to run on the thread that initialized MPI.
	mainThread chan func()
}

// Start loads the bridge for the launcher l and initializes MPI.
func Start(l Launcher, config Site) (*World, error) {
	path, origin, err := l.findBridge(config)
	if err != nil {
		return nil, err
	}
	w := &World{mainThread: make(chan func())}
	threadMultiple := config.ThreadLevel.needsMultiple()
	if w.bridge, err = bridge.Load(path); err != nil {
		return nil, fmt.Errorf("loading the MPI bridge of %s: %w", origin, err)
	}
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for f := range w.mainThread {
			f()
		}
	}()
	if err = w.runOnMainThread(func() error { return w.initialize(threadMultiple) }); err == nil {
		flavor := mpich
		if w.implementation.OpenMPIVersion > 0 {
			flavor = openMPI
		}
		err = l.checkWorld(w.rankInfo.Ranks, flavor, origin)
	}
	if err != nil {
		close(w.mainThread)
		return nil, err
	}
	return w, nil
}

// Topology returns this rank's indices and resource limits.
func (w *World) Topology() comm.Topology { return w.rankInfo }

func (w *World) runOnMainThread(f func() error) error {
	result := make(chan error)
	w.mainThread <- func() { result <- f() }
	return <-result
}

func (w *World) initialize(threadMultiple bool) (err error) {
	if w.session, err = w.bridge.Start(threadMultiple); err != nil {
		return err
	}
	if w.rankInfo.Rank, w.rankInfo.Ranks, err = w.bridge.Place(&w.session.World); err != nil {
		return err
	}
	if w.maxTag, err = w.bridge.TagBound(); err != nil {
		return err
	}
	if w.cuda, err = w.bridge.AcceptsCUDA(); err != nil {
		return err
	}
	if w.implementation, err = w.bridge.GetImplementation(); err != nil {
		return err
	}
	return errors.Join(w.divideHostResources(), w.duplicateWorld(&w.phaseComm))
}

func (w *World) duplicateWorld(result *bridge.Comm) error {
	return w.runCollective(time.Time{}, func(r *bridge.Request) error {
		return w.bridge.Duplicate(&w.session.World, result, r)
	})
}

var (
	errTimeout       = errors.New("other ranks did not finish")
	errPhaseMismatch = errors.New("some ranks left their Job while others called Run; every rank must call Run " +
		"equally often")
)

const phaseRun, phaseShutdown = 1, 2

// phaseFlags is global because MPI may still write to it after synchronizeRanks has timed out.
var phaseFlags [1]int32

// synchronizeRanks is a barrier between runs. It returns errPhaseMismatch unless all ranks pass the same phase.
func (w *World) synchronizeRanks(deadline time.Time, phase int32) error {
	phaseFlags[0] = phase
	err := w.runCollective(deadline, func(r *bridge.Request) error {
		return w.bridge.Unite(&w.phaseComm, phaseFlags[:], r)
	})
	if err == nil && phaseFlags[0] != phase {
		return errPhaseMismatch
	}
	return err
}

// runCollective calls start and polls its request until it completes or deadline expires. A zero deadline means no
// timeout. MPI_Wait is avoided because it busy-waits.
func (w *World) runCollective(deadline time.Time, start func(*bridge.Request) error) error {
	requests := make([]bridge.Request, 1)
	indexBuffer := make([]int32, 2)
	if err := start(&requests[0]); err != nil {
		return err
	}
	for startTime := time.Now(); deadline.IsZero() || time.Now().Before(deadline); sleepWithBackoff(startTime) {
		if done, err := w.bridge.Test(requests, indexBuffer); err != nil || len(done) > 0 {
			return err
		}
	}
	return errTimeout
}

// sleepWithBackoff sleeps for 1/16 of the time since startTime, and at most 10 ms.
func sleepWithBackoff(startTime time.Time) {
	comm.SleepPrecisely(min(time.Since(startTime)/16, 10*time.Millisecond))
}

// Finish finalizes MPI after all ranks have called it. If failed is set, it times out after 3 s, because other ranks
// may be blocked on this one. MPI is then not finalized, and the launcher terminates the job when this process exits.
func (w *World) Finish(failed bool) error {
	defer close(w.mainThread)
	var deadline time.Time
	if failed {
		deadline = time.Now().Add(3 * time.Second)
	}
	var mismatchErr error
	err := w.synchronizeRanks(deadline, phaseShutdown)
	for errors.Is(err, errPhaseMismatch) {
		mismatchErr = err
		err = w.synchronizeRanks(deadline, phaseShutdown)
	}
	if errors.Is(err, errTimeout) {
		return mismatchErr
	} else if err != nil {
		return err
	}
	w.finished = true
	return w.runOnMainThread(func() error {
		return errors.Join(mismatchErr, w.bridge.Free(&w.hostComm), w.bridge.Free(&w.phaseComm),
			w.bridge.Free(&w.session.World), w.finalizeIfOwned())
	})
}

// IsFinished reports whether all ranks have reached Finish, so that none will wait for this one.
func (w *World) IsFinished() bool { return w.finished }

// finalizeIfOwned finalizes MPI unless the application initialized it.
func (w *World) finalizeIfOwned() error {
	if !w.session.Owned {
		return nil
	}
	library, err := w.bridge.Library()
	return errors.Join(err, runPMIBarrier(library), w.bridge.Finish())
}
