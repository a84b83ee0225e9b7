// Package supervisor monitors a run on goroutines of its own, and so works even if the program or the executor hangs.
// It reports stalls, writes reports on a signal, and ends a job whose failed run does not return.
package supervisor

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/csrc/native"
	"github.com/skein/skein/executor"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/runtime/internal/job"
	"github.com/skein/skein/runtime/internal/report"
	"github.com/skein/skein/runtime/metrics"
)

const (
	// gracePeriod is the time that ranks have to return from a failed run.
	// Together with the launcher's own delay, a failed job ends within 10 s.
	gracePeriod = 5500 * time.Millisecond
	// nonRootDelay lets rank 0 end the job first, so that the cause is logged only once.
	nonRootDelay = 1500 * time.Millisecond
)

// Supervisor monitors one rank.
type Supervisor struct {
	Rank     int
	Log      zerolog.Logger
	Executor *executor.Executor
	Reporter *report.Reporter
	Metrics  *metrics.Publisher
	// HasPeerProcesses is set if other processes depend on this one.
	HasPeerProcesses bool
	// StallTimeout is 0 if stalls are not reported.
	StallTimeout time.Duration

	cancel           context.CancelFunc
	monitors         sync.WaitGroup
	removeSignalHook func()
	logFailureOnce   sync.Once
	hasReporter      atomic.Bool
	// fileMutex guards the report files and areFilesFinal.
	fileMutex     sync.Mutex
	areFilesFinal bool
}

// Start starts the monitoring goroutines.
func (s *Supervisor) Start() {
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	if s.HasPeerProcesses {
		s.monitors.Go(func() { s.endFailedJob(ctx) })
	}
	if s.StallTimeout > 0 {
		s.monitors.Go(func() { s.reportStalls(ctx) })
	}
}

// AttachReporter is called once the reporter has started. It hooks signals only if there are files to write.
func (s *Supervisor) AttachReporter() (err error) {
	s.hasReporter.Store(true)
	if s.Reporter.HasTrace() || s.Metrics.Path != "" {
		s.removeSignalHook, err = native.RegisterSignalHook(s.handleSignal)
	}
	return err
}

func (s *Supervisor) handleSignal(signal os.Signal) {
	start := time.Now()
	s.writePartialReports()
	if s.Rank == 0 {
		s.Log.Warn().Msgf("got the signal %q, and wrote the trace and metrics so far", signal)
	}
	if s.HasPeerProcesses {
		time.Sleep(job.FlushDelay - time.Since(start))
	}
}

// Stop waits for the monitoring goroutines to exit, and removes the signal hook.
func (s *Supervisor) Stop() {
	s.cancel()
	s.monitors.Wait()
	if s.removeSignalHook != nil {
		s.removeSignalHook()
	}
}

// WriteFinalReports writes the reports of a stopped run, and prevents a later signal from overwriting them.
func (s *Supervisor) WriteFinalReports(gathered []report.RankData) error {
	s.cancel()
	s.fileMutex.Lock()
	defer s.fileMutex.Unlock()
	s.areFilesFinal = true
	return s.Reporter.WriteFiles(gathered, s.Executor.Failure() != nil)
}

// writePartialReports writes the metrics and the trace of a run that has not stopped.
func (s *Supervisor) writePartialReports() {
	s.fileMutex.Lock()
	defer s.fileMutex.Unlock()
	err := s.Metrics.WriteFile()
	if s.hasReporter.Load() && !s.areFilesFinal {
		err = errors.Join(err, s.Reporter.WriteTrace(nil))
	}
	if err != nil {
		s.Log.Error().Err(err).Msg("writing reports")
	}
}

// LogFailureOnRoot logs the cause of a failed job on rank 0. Run returns the cause on every rank,
// but a launcher may kill a rank before the program has printed it.
func (s *Supervisor) LogFailureOnRoot() {
	if s.Rank == 0 {
		s.logFailure()
	}
}

func (s *Supervisor) logFailure() {
	if cause := s.Executor.Failure(); cause != nil && s.HasPeerProcesses {
		s.logFailureOnce.Do(func() { s.Log.Error().Msgf("the run has failed: %v", cause) })
	}
}

// endFailedJob exits the process if ctx has not ended gracePeriod after a failure.
func (s *Supervisor) endFailedJob(ctx context.Context) {
	select {
	case <-s.Executor.Failing():
	case <-ctx.Done():
	}
	if !job.Sleep(ctx, gracePeriod) {
		return
	}
	start := time.Now()
	s.writePartialReports()
	if s.Rank == 0 {
		s.logFailure()
		s.Log.Error().Msg("ending the job, since not all ranks have returned from the failed run")
		job.Exit()
	}
	if !job.Sleep(ctx, nonRootDelay-time.Since(start)) {
		return
	}
	if _, isRemote := errors.AsType[*comm.RemoteFailure](s.Executor.Failure()); !isRemote {
		s.logFailure()
	}
	job.Exit()
}

// reportStalls logs with exponential backoff. It never aborts, since slow work cannot be told from a deadlock.
func (s *Supervisor) reportStalls(ctx context.Context) {
	lastProgress, lastProgressTime := int64(-1), time.Now()
	threshold := s.StallTimeout
	for job.Sleep(ctx, s.StallTimeout/4) {
		var pending []string
		if s.Executor.Progress() == lastProgress {
			pending = s.Executor.DescribeWaits(ctx)
		}
		if progress := s.Executor.Progress(); progress != lastProgress || len(pending) == 0 {
			lastProgress, lastProgressTime = progress, time.Now()
			threshold = s.StallTimeout
		} else if stallTime := time.Since(lastProgressTime); stallTime >= threshold {
			s.Log.Warn().Msgf("nothing has finished for %v; this rank is waiting for %s",
				stallTime.Round(s.StallTimeout/10), strings.Join(pending, ", and for "))
			threshold = 2 * stallTime
		}
	}
}
