// Package divergence checks that all ranks make the same collective calls. It is a plain state machine.
//
// Call hashes are sent up a tree of ranks. Each rank forwards the prefix that matches all of its children, and the
// root broadcasts the last verified step.
package divergence

import "slices"

const (
	// FanOut is the maximum number of children of a rank.
	FanOut = 8
	// BatchSize is the maximum number of hashes in one message.
	BatchSize = 127
	// MaxUnverified is the number of unverified steps at which submission blocks.
	MaxUnverified = 1 << 16
)

// CallHash identifies the collective call of one step.
type CallHash struct {
	Hash uint64
	// Site is the call's address relative to a fixed function, since load addresses differ between processes.
	Site int32
	// Urgent is set if a wait or a host task is blocked until the step is verified.
	Urgent bool
}

// Mismatch is the first step at which a child's hash differs from the local one.
type Mismatch struct {
	Step          int64
	PeerRank      int
	Local, Remote CallHash
}

// Output receives the effects of a Checker.
type Output interface {
	// SendHashes sends hashes to the parent rank. It must not retain hashes.
	SendHashes(parent int, hashes []CallHash)
	// SendVerifiedStep sends step to a child rank.
	SendVerifiedStep(child int, step int64)
	// ReportVerified reports that all ranks have made the same calls up to step.
	ReportVerified(step int64)
	// ReportMismatch reports that the ranks have diverged.
	ReportMismatch(Mismatch)
}

// Child is a child rank and its hashes that have not been compared yet.
type Child struct {
	Rank   int
	Hashes []CallHash
}

// Checker is the protocol state of one rank.
type Checker struct {
	Children []Child
	// VerifiedStep is the last step known to be equal on all ranks.
	VerifiedStep int64
	// UrgentSteps are the unverified steps that block a wait or a host task.
	UrgentSteps []int64

	rank   int
	output Output
	// local has this rank's hashes after forwardedStep. The first matchedCount equal those of all children.
	local         []CallHash
	forwardedStep int64
	matchedCount  int
	hasDiverged   bool
}

// NewChecker returns the checker of rank in a job of rankCount ranks.
func NewChecker(rank, rankCount int, output Output) Checker {
	checker := Checker{rank: rank, output: output}
	for child := rank*FanOut + 1; child < min((rank+1)*FanOut+1, rankCount); child++ {
		checker.Children = append(checker.Children, Child{Rank: child})
	}
	return checker
}

// Parent returns the parent rank. It is undefined for rank 0.
func (c *Checker) Parent() int { return (c.rank - 1) / FanOut }

// AddLocalHashes appends the hashes of this rank's next steps.
func (c *Checker) AddLocalHashes(hashes []CallHash) {
	for _, hash := range hashes {
		c.local = append(c.local, hash)
		if hash.Urgent {
			c.UrgentSteps = append(c.UrgentSteps, c.forwardedStep+int64(len(c.local)))
		}
	}
	c.compareHashes(false)
}

// AddChildHashes appends hashes received from the child childRank.
func (c *Checker) AddChildHashes(childRank int, hashes []CallHash) {
	child := &c.Children[(childRank-1)%FanOut]
	child.Hashes = append(child.Hashes, hashes...)
	c.compareHashes(false)
}

// Flush forwards all matched hashes without waiting for a full batch.
func (c *Checker) Flush() { c.compareHashes(true) }

// SetVerifiedStep records step as verified and forwards it to the children.
func (c *Checker) SetVerifiedStep(step int64) {
	for _, child := range c.Children {
		c.output.SendVerifiedStep(child.Rank, step)
	}
	c.VerifiedStep = step
	c.UrgentSteps = slices.DeleteFunc(c.UrgentSteps, func(urgent int64) bool { return urgent <= step })
	c.output.ReportVerified(step)
}

// Unmatched returns the first step that has not been matched, and the local hashes from that step on.
func (c *Checker) Unmatched() (step int64, local []CallHash) {
	return c.forwardedStep + int64(c.matchedCount) + 1, c.local[c.matchedCount:]
}

// compareHashes extends the matched prefix, and forwards it in full batches, or entirely if flush is set.
func (c *Checker) compareHashes(flush bool) {
	if !c.hasDiverged && c.extendMatchedPrefix() {
		flush = true
	}
	count := c.matchedCount
	if !flush {
		count -= count % BatchSize
	}
	for first := 0; first < count && c.rank > 0; first += BatchSize {
		c.output.SendHashes(c.Parent(), c.local[first:min(first+BatchSize, count)])
	}
	c.local = dropPrefix(c.local, count)
	c.matchedCount -= count
	c.forwardedStep += int64(count)
	newStepCount := c.forwardedStep - c.VerifiedStep
	if c.rank == 0 && (flush && newStepCount > 0 || newStepCount > MaxUnverified/8) {
		c.SetVerifiedStep(c.forwardedStep)
	}
}

// extendMatchedPrefix compares the hashes that all children have sent, and reports whether a matched one is urgent.
func (c *Checker) extendMatchedPrefix() (hasUrgent bool) {
	step, local := c.Unmatched()
	count := len(local)
	for _, child := range c.Children {
		count = min(count, len(child.Hashes))
	}
	var mismatch Mismatch
	for _, child := range c.Children {
		for i := 0; i < count; i++ {
			if child.Hashes[i].Hash != local[i].Hash {
				count = i
				mismatch = Mismatch{step + int64(i), child.Rank, local[i], child.Hashes[i]}
				c.hasDiverged = true
			}
		}
	}
	if c.hasDiverged {
		c.output.ReportMismatch(mismatch)
	}
	for i, child := range c.Children {
		c.Children[i].Hashes = dropPrefix(child.Hashes, count)
	}
	c.matchedCount += count
	return slices.ContainsFunc(local[:count], func(hash CallHash) bool { return hash.Urgent })
}

// dropPrefix removes the first count hashes. It compacts the slice unless the remainder is much longer than count.
func dropPrefix(hashes []CallHash, count int) []CallHash {
	if len(hashes)-count > 16*count {
		return hashes[count:]
	}
	return append(hashes[:0], hashes[count:]...)
}
