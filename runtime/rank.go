package runtime

import (
	"cmp"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/executor"
	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/report"
	"github.com/skein/skein/runtime/internal/supervisor"
	"github.com/skein/skein/runtime/metrics"
	"github.com/skein/skein/scheduler"
	"github.com/skein/skein/scheduler/halo"
)

// rank starts and stops the components around one queue.
type rank struct {
	queue      *Queue
	settings   *config.Settings
	log        zerolog.Logger
	publisher  *metrics.Publisher
	supervisor *supervisor.Supervisor
}

var errGoexit = errors.New("the program ended its goroutine")

func (r *run) runRank(c comm.Communicator) (err error) {
	s := r.settings
	log := s.NewLogger(c.Topology().Rank)
	if c.Topology().Rank == s.DryRunRank {
		config.WarnOfUnknownVariables(log)
	}
	exec := executor.Start(c, s.IsDryRun())
	startTime := time.Now()
	set, openErr := devices.Open(s, r.selection, c, log)
	q := newQueue(s, c, set, exec, log)
	self := newRank(q, s, log)
	self.supervisor.Start()
	defer self.supervisor.Stop()
	if err = cmp.Or(openErr, self.publisher.Start(log)); err == nil {
		err = self.configureQueue()
	}
	if err != nil {
		exec.Fail(0, err)
		self.supervisor.LogFailureOnRoot()
		return errors.Join(err, exec.Stop(), set.Close(), self.publisher.Stop())
	}
	log.Info().Strs("devices", set.ListNames()).Int("ranks", c.Topology().Ranks).Msg("started")
	q.reporter.Warnings.CheckCoreBinding()

	err = errGoexit
	defer func() { err = self.shutDown(err, startTime) }()
	callProgram(r.program, q, &err)
	return err
}

// callProgram stores the result of program in err. A kernel's method that was called outside a kernel
// becomes an error. Any other panic continues, and is also the error that the other ranks receive.
func callProgram(program func(*Queue) error, q *Queue, err *error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case kernel.UsageError:
			*err = kernel.ConvertPanic(cause)
		default:
			*err = kernel.ConvertPanic(cause)
			panic(cause)
		}
	}()
	*err = program(q)
}

func newRank(q *Queue, s *config.Settings, log zerolog.Logger) *rank {
	r := &rank{queue: q, settings: s, log: log}
	r.publisher = &metrics.Publisher{
		Topology: q.topology, GetStats: q.Stats, Collector: s.Collector,
		Address: s.MetricsAddress, Path: report.FormatRankPath(s.MetricsFile, q.topology.Rank),
	}
	r.supervisor = &supervisor.Supervisor{
		Rank: q.topology.Rank, Log: log, Executor: q.executor, Reporter: q.reporter, Metrics: r.publisher,
		HasPeerProcesses: q.devices.HasLauncher && q.topology.Ranks > 1,
	}
	if !s.IsDryRun() {
		r.supervisor.StallTimeout = s.StallTimeout
	}
	q.executor.SetHostLimit(cmp.Or(int(s.HostMemoryLimit), executor.GetHostMemoryLimit(q.topology)))
	if r.supervisor.HasPeerProcesses {
		q.executor.WarnAbove(executor.GetHostMemoryShare(q.topology), r.warnOfHostMemoryUse)
	}
	return r
}

func (r *rank) warnOfHostMemoryUse(byteCount int) {
	r.log.Warn().Msgf("this rank holds %d bytes of its host's %d, which %d ranks share; if the others hold as much, "+
		"the system will kill one; use more hosts, or release buffers earlier",
		byteCount, executor.HostMemory(), r.queue.topology.HostRanks)
}

// runCollective runs body on all ranks, outside any task.
func (r *rank) runCollective(body func(*collective.Comm) error) error {
	q := r.queue
	ctx, stop := q.executor.NewStepContext(q.origin.Step)
	defer stop()
	if err := collective.Run(ctx, q.executor, q.topology, internalGroup, nil, body); err != nil {
		return cmp.Or(q.executor.Failure(), err)
	}
	return nil
}

// configureQueue enables reports and loop optimizations. The ranks first agree on those that change messages.
func (r *rank) configureQueue() error {
	q, s := r.queue, r.settings
	options := []report.JobOptions{report.NewJobOptions(s)}
	haloBudget := []int{r.computeHaloBudget()}
	if q.topology.Ranks > 1 && !s.IsDryRun() {
		err := r.runCollective(func(c *collective.Comm) (err error) {
			if options, err = collective.Bcast(c, 0, options); err != nil {
				return err
			}
			haloBudget, err = collective.AllReduce(c, haloBudget, func(a, b int) int { return min(a, b) })
			return err
		})
		if err != nil {
			return err
		}
	}
	q.reporter.Start(options[0])
	if q.reporter.ObservesScheduler() {
		q.scheduler.Recorder = q.reporter
	}
	if q.reporter.PrintsGraphs() {
		q.scheduler.EnableCommandEdges()
	}
	if q.reporter.ObservesExecutor() {
		q.executor.Observe(q.reporter.RecordCompletion)
	}
	q.isDeterministic = q.reporter.PrintsGraphs() || s.IsDryRun()
	// A peak in the metrics file must equal the one that a dry run predicts.
	q.collector = newBufferCollector(q.topology.Ranks, q.isDeterministic || s.MetricsFile != "")

	q.scheduler.Replays = s.Replay && !q.isDeterministic && s.Lookahead != scheduler.Infinite
	q.scheduler.Halos.MaxBytes = haloBudget[0]
	q.scheduler.Instructions.HaloBytes = haloBudget[0]
	q.scheduler.Instructions.MaxMargin = halo.MaxMargin
	return r.supervisor.AttachReporter()
}

// computeHaloBudget returns the most bytes that the buffers of a loop with deep halos may have on this rank, or 0
// if deep halos are disabled. It is a quarter of the smallest memory, since resizing holds two copies of a buffer.
func (r *rank) computeHaloBudget() int {
	q := r.queue
	if !r.settings.Tiling || q.topology.Ranks == 1 {
		return 0
	}
	smallest := executor.GetHostMemoryShare(q.topology)
	for _, limit := range append(q.devices.ListMemoryCaps(), r.settings.HostMemoryLimit) {
		if limit != 0 {
			smallest = min(smallest, int(limit))
		}
	}
	return smallest / 4
}

// shutDown closes the queue of a program that has returned programErr, and returns the result of the run.
func (r *rank) shutDown(programErr error, startTime time.Time) error {
	q := r.queue
	err := q.close(programErr)
	hasSucceeded := err == nil
	if hasSucceeded {
		q.reporter.Warnings.CheckStarvation(q.executor.Counts().IdleTime, time.Since(startTime))
	}
	r.supervisor.LogFailureOnRoot()

	var gathered []report.RankData
	var stopErr error
	if hasSucceeded && q.reporter.NeedsGather() {
		stopErr = r.runCollective(func(c *collective.Comm) (err error) {
			gathered, err = q.reporter.GatherRankData(c)
			return err
		})
	}
	stopErr = errors.Join(stopErr, q.executor.Stop())
	if !errors.Is(stopErr, executor.ErrHostTaskTimeout) {
		stopErr = errors.Join(stopErr, q.devices.Close())
	}
	q.reporter.LogProfile(r.log)
	if hasSucceeded && r.settings.IsDryRun() {
		stopErr = errors.Join(stopErr, q.reporter.PrintSummary(q.Stats(), q.scheduler.Instructions.Usage))
	}
	stopErr = errors.Join(stopErr, r.supervisor.WriteFinalReports(gathered), r.publisher.Stop())
	if stopErr != nil {
		err = errors.Join(err, stopErr)
	}
	r.log.Info().Err(err).Interface("stats", q.Stats()).Msg("finished")
	return err
}
