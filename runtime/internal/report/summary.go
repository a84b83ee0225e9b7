package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/skein/skein/instruction"
	"github.com/skein/skein/runtime/metrics"
)

// summary is the result of a dry run.
type summary struct {
	taskCount, commandCount, instructionCount int
	schedulingTime                            time.Duration
	peers                                     map[int]*peerTraffic
	// estimates describes each part of the plan that would depend on buffer contents.
	estimates []string
}

type traffic struct{ messageCount, byteCount int }

type peerTraffic struct{ sent, received traffic }

func (p *peerTraffic) countBytes() int { return p.sent.byteCount + p.received.byteCount }

// addEstimate does nothing if s is nil.
func (s *summary) addEstimate(description string) {
	if s != nil && !slices.Contains(s.estimates, description) {
		s.estimates = append(s.estimates, description)
	}
}

func (s *summary) countInstruction(in *instruction.Instruction) {
	s.instructionCount++
	if in.Kind != instruction.Send && in.Kind != instruction.Receive {
		return
	}
	if s.peers[in.Peer] == nil {
		s.peers[in.Peer] = &peerTraffic{}
	}
	direction := &s.peers[in.Peer].received
	if in.Kind == instruction.Send {
		direction = &s.peers[in.Peer].sent
	}
	direction.messageCount++
	direction.byteCount += in.Bytes()
}

// PrintSummary prints the result of a dry run. usage has an entry for host memory, and then one for each device.
func (r *Reporter) PrintSummary(stats metrics.Stats, usage []instruction.Usage) error {
	s := r.summary
	w := tabwriter.NewWriter(r.settings.LogOutput, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "dry run of rank %d of %d\n", r.topology.Rank, r.topology.Ranks)
	fmt.Fprintf(w, "  tasks\t%d\n  commands\t%d\n", s.taskCount, s.commandCount)
	fmt.Fprintf(w, "  instructions\t%d\n  kernel launches\t%d\n", s.instructionCount, stats.KernelLaunches)
	fmt.Fprintf(w, "  scheduling per task\t%.2f µs\n", s.schedulingTime.Seconds()*1e6/float64(max(s.taskCount, 1)))
	fmt.Fprintf(w, "  sent bytes\t%d\n  sent messages\t%d\n", stats.SentBytes, stats.SentMessages)
	fmt.Fprintf(w, "  peak bytes\t%d\n", stats.PeakAllocatedBytes)
	for i, memory := range usage {
		fmt.Fprintf(w, "    on %s\t%d\n", r.graphs.FormatMemory(r.graphs.Memories[i]), memory.Peak)
	}
	for _, estimate := range s.estimates {
		fmt.Fprintf(w, "  estimates\t%s\n", estimate)
	}
	s.printPeers(w)
	return w.Flush()
}

// printPeers prints the peers with the most traffic.
func (s *summary) printPeers(w io.Writer) {
	const maxPeerCount = 24
	peers := slices.Sorted(maps.Keys(s.peers))
	slices.SortStableFunc(peers, func(a, b int) int {
		return cmp.Compare(s.peers[b].countBytes(), s.peers[a].countBytes())
	})
	if len(peers) > 0 {
		fmt.Fprint(w, "\n  peer\tsent messages\tsent bytes\treceived messages\treceived bytes\n")
	}
	for _, peer := range peers[:min(len(peers), maxPeerCount)] {
		sent, received := s.peers[peer].sent, s.peers[peer].received
		fmt.Fprintf(w, "  %d\t%d\t%d\t%d\t%d\n",
			peer, sent.messageCount, sent.byteCount, received.messageCount, received.byteCount)
	}
	if len(peers) > maxPeerCount {
		fmt.Fprintf(w, "  and %d peers with no more traffic than these\n", len(peers)-maxPeerCount)
	}
}
