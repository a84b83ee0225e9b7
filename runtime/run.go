// Package runtime starts and stops a run, connects its layers, and owns its buffers.
package runtime

import (
	"errors"
	"fmt"
	"sync"

	"github.com/skein/skein/executor"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/comm/local"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/job"
)

// Job runs body. If a run within it starts MPI, MPI stays initialized until body returns.
func Job(body func() error) error { return job.Run(body) }

// ReadSettings reads the environment and options, and parses the selection of devices.
func ReadSettings(options ...config.Option) (*config.Settings, devices.Selection, error) {
	settings, err := config.Read(options...)
	selection, selectionErr := devices.ParseSelection(settings.Devices)
	return settings, selection, errors.Join(selectionErr, err)
}

// run is the input that the ranks of one call of Run share.
type run struct {
	program   func(*Queue) error
	settings  *config.Settings
	selection devices.Selection
}

// Run runs program once on each rank of this process.
func Run(program func(*Queue) error, options []config.Option) (err error) {
	defer func() {
		if err != nil {
			job.AbortAtExit()
		}
	}()
	s, selection, err := ReadSettings(options...)
	if err != nil {
		return err
	}
	r := &run{program, s, selection}
	launcher, hasLauncher := job.DetectLauncher()
	switch {
	case s.IsDryRun() && (launcher.GetMinimumSize() > 1 || s.RankCount > 1):
		return errors.New("a dry run (SKEIN_DRY_RUN_NODES) simulates one rank in one process; " +
			"start it without mpirun or SKEIN_RANKS")
	case s.IsDryRun():
		return r.runDryRank()
	case !hasLauncher:
		return r.runInProcess()
	case s.RankCount > 1:
		return errors.New("ranks within the process (SKEIN_RANKS) cannot be combined with a launcher's; " +
			"use one or the other, or set SKEIN_MPI=off")
	}
	return job.Run(func() (err error) {
		c, err := job.Connect(launcher, s, func() { selection.PreloadDrivers(s) })
		if err != nil {
			return err
		}
		defer func() { job.Disconnect(errors.Is(err, executor.ErrHostTaskTimeout)) }()
		return r.runRank(c)
	})
}

func (r *run) runInProcess() error {
	world := local.World(r.settings.RankCount, r.settings.Delay)
	errs := make([]error, len(world))
	func() {
		var otherRanks sync.WaitGroup
		defer otherRanks.Wait()
		for rank := 1; rank < len(world); rank++ {
			otherRanks.Go(func() { errs[rank] = r.runRank(world[rank]) })
		}
		errs[0] = r.runRank(world[0])
	}()
	// Only the error of the rank that failed can be unwrapped: the other ranks receive its text.
	for _, err := range errs {
		if _, isRemote := errors.AsType[*comm.RemoteFailure](err); err != nil && !isRemote {
			return err
		}
	}
	return errs[0]
}

// dryRunCommunicator reports the position of one rank among many, and has no peers.
type dryRunCommunicator struct {
	comm.Communicator
	topology comm.Topology
}

func (c dryRunCommunicator) Topology() comm.Topology { return c.topology }

// Tags returns the number of tags that every MPI implementation supports.
func (dryRunCommunicator) Tags() int { return 32766 }

func (r *run) runDryRank() error {
	rank, rankCount := r.settings.DryRunRank, r.settings.DryRunRankCount
	if rank >= rankCount {
		return fmt.Errorf("SKEIN_DRY_RUN_RANK is %d, but takes a number below SKEIN_DRY_RUN_NODES, which is %d",
			rank, rankCount)
	}
	topology := comm.Topology{Rank: rank, Ranks: rankCount, HostRanks: 1, Cores: 1}
	return r.runRank(dryRunCommunicator{local.World(1, local.Delay{})[0], topology})
}
