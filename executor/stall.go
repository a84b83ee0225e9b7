package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/executor/internal/divergence"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/grid/depend"
)

// Progress returns a counter that increases whenever the rank completes work.
func (e *Executor) Progress() int64 {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.completedCount + e.verifiedStep + e.counters.launches.Load() + e.counters.messages.Load()
}

// DescribeWaits describes the operations that the rank is blocked on. It returns nil if the rank has no work.
func (e *Executor) DescribeWaits(ctx context.Context) []string {
	response := make(chan []string, 1)
	e.mutex.Lock()
	e.statusRequest = response
	e.notifyLoop()
	e.mutex.Unlock()
	select {
	case waits := <-response:
		return waits
	case <-ctx.Done():
		return nil
	case <-time.After(time.Second):
		return []string{"a long item of a kernel, its compiler or a device's driver, in the work from " +
			formatCallSite(e.activePC.Load())}
	}
}

// recordCallSite publishes the call site of in, for the stall report if the device call blocks.
func (l *loop) recordCallSite(in *instruction.Instruction) {
	if l.shared.activePC.Load() != in.PC {
		l.shared.activePC.Store(in.PC)
	}
}

func (l *loop) describeWaits() []string {
	const maxListed = 4
	var waits []string
	if oldest := l.engine.Oldest(); oldest != nil {
		unfinished := func(e depend.Edge) bool {
			return e.Predecessor >= oldest.ID && l.engine.Instruction(e.Predecessor) != nil
		}
		for id := oldest.ID; id <= l.newestID; id++ {
			in := l.engine.Instruction(id)
			if in != nil && !l.shared.Failed(in.Step) && !slices.ContainsFunc(in.Edges, unfinished) &&
				!slices.Contains(l.check.deferred, in) {
				waits = append(waits, describeInstruction(in))
			}
		}
	}
	var posted []string
	for _, m := range l.messages {
		posted = append(posted, describeMessage(m.Send, m.Peer)+" in a collective task, or at the run's start or end")
	}
	slices.Sort(posted)
	waits = slices.Compact(slices.Concat(l.describeLaggingRanks(), posted, waits))
	if len(waits) > maxListed {
		return append(waits[:maxListed], fmt.Sprint(len(waits)-maxListed, " more"))
	}
	return waits
}

func describeInstruction(in *instruction.Instruction) string {
	description := "the " + in.Kind.String()
	switch in.Kind {
	case instruction.Send, instruction.Receive:
		description = describeMessage(in.Kind == instruction.Send, in.Peer)
	case instruction.Launch:
		description = fmt.Sprintf("kernel %s on %s", in.Name, in.Device.Name())
	case instruction.HostTask:
		description = in.Name + " to return"
	default:
	}
	return fmt.Sprintf("%s (%s)", description, formatCallSite(in.PC))
}

func describeMessage(send bool, peer int) string {
	if send {
		return fmt.Sprint("rank ", peer, " to take a message")
	}
	return fmt.Sprint("a message from rank ", peer)
}

// describeLaggingRanks describes the adjacent ranks in the tree that have not yet made a call that another rank has
// made.
func (l *loop) describeLaggingRanks() (waits []string) {
	s := &l.check
	step, local := s.Unmatched()
	for _, c := range s.Children {
		subject := fmt.Sprint("rank ", c.Rank)
		if c.Rank*divergence.FanOut+1 < l.rankInfo.Ranks {
			subject += " or one that reports to it"
		}
		if len(local) == 0 && len(c.Hashes) > 0 {
			return []string{fmt.Sprintf("its own program to make call number %d, which rank %d has made at %v",
				step, c.Rank, formatHashSite(c.Hashes[0]))}
		} else if len(local) > 0 && len(c.Hashes) == 0 && !l.shared.Failed(step) {
			waits = append(waits, fmt.Sprintf("%s to make call number %d (%v)", subject, step,
				formatHashSite(local[0])))
		}
	}
	if len(waits) == 0 && len(s.deferred) > 0 && l.isVerificationPending() {
		return []string{fmt.Sprintf("all ranks to make call number %d (%s)", s.deferred[0].Step,
			formatCallSite(s.deferred[0].PC))}
	}
	return waits
}
