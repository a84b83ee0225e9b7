package executor

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/skein/skein/executor/internal/divergence"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/comm"
)

// CallHash is the hash and call site of one collective call.
type CallHash = divergence.CallHash

// NewCallHash returns the CallHash of a call at pc. urgent is set if a wait or a host task depends on its verification.
func NewCallHash(hash uint64, pc uintptr, urgent bool) CallHash {
	if pc == 0 {
		return CallHash{Hash: hash, Urgent: urgent}
	}
	return CallHash{Hash: hash, Site: int32(pc - baseAddress), Urgent: urgent}
}

// baseAddress is the address that call sites are relative to.
var baseAddress = reflect.ValueOf(WrapWithCallSite).Pointer()

func formatHashSite(hash CallHash) string {
	if hash.Site == 0 {
		return formatCallSite(0)
	}
	return formatCallSite(baseAddress + uintptr(hash.Site))
}

// hashMessage carries hashes to the parent rank, or verifiedStep to a child rank.
type hashMessage struct {
	count, verifiedStep int64
	hashes              [divergence.BatchSize]CallHash
}

// getBytes returns the wire format of the message with its first hashCount hashes.
func (m *hashMessage) getBytes(hashCount int) []byte {
	size := unsafe.Offsetof(m.hashes) + uintptr(hashCount)*unsafe.Sizeof(CallHash{})
	return unsafe.Slice((*byte)(unsafe.Pointer(m)), size)
}

type pendingHashMessage struct {
	*hashMessage
	// sender is the source rank of a receive, or -1 for a send.
	sender int
}

// divergenceCheck connects a divergence.Checker to the communicator. Waits and host tasks are deferred until their
// step is verified; all other instructions run immediately.
type divergenceCheck struct {
	divergence.Checker
	loop *loop
	// deferred are the instructions whose step is not verified yet.
	deferred     []*instruction.Instruction
	pending      map[comm.Token]pendingHashMessage
	freeMessages []*hashMessage
}

// startProtocol posts the initial receives. A single rank or a dry run needs no verification.
func (d *divergenceCheck) startProtocol(l *loop) {
	d.loop = l
	d.pending = map[comm.Token]pendingHashMessage{}
	if l.rankInfo.Ranks == 1 || l.shared.isDryRun {
		d.Checker = divergence.NewChecker(0, 1, d)
		d.VerifiedStep = noFailure
		return
	}
	d.Checker = divergence.NewChecker(l.rankInfo.Rank, l.rankInfo.Ranks, d)
	for _, child := range d.Children {
		d.postMessage(child.Rank, new(hashMessage), false)
	}
	if l.rankInfo.Rank > 0 {
		d.postMessage(d.Parent(), new(hashMessage), false)
	}
}

// postMessage starts a transfer with peer. It is not counted in loop.pending, since a receive is always posted.
func (d *divergenceCheck) postMessage(peer int, message *hashMessage, isSend bool) {
	l := d.loop
	l.lastToken++
	tag := l.comm.Tags() - ReservedTagCount
	var err error
	if isSend {
		d.pending[l.lastToken] = pendingHashMessage{message, -1}
		err = l.comm.Send(peer, tag, message.getBytes(int(message.count)), l.lastToken)
	} else {
		d.pending[l.lastToken] = pendingHashMessage{message, peer}
		err = l.comm.Receive(peer, tag, message.getBytes(divergence.BatchSize), l.lastToken)
	}
	if err != nil {
		l.shared.Fail(0, err)
	}
}

func (d *divergenceCheck) sendMessage(peer int, verifiedStep int64, hashes []CallHash) {
	var message *hashMessage
	if last := len(d.freeMessages) - 1; last >= 0 {
		message = d.freeMessages[last]
		d.freeMessages = d.freeMessages[:last]
	} else {
		message = new(hashMessage)
	}
	message.verifiedStep = verifiedStep
	message.count = int64(copy(message.hashes[:], hashes))
	d.postMessage(peer, message, true)
}

// completeMessage handles the completed transfer token, and reports whether it belongs to this protocol.
func (d *divergenceCheck) completeMessage(token comm.Token) bool {
	message, found := d.pending[token]
	delete(d.pending, token)
	switch {
	case !found:
		return false
	case message.sender < 0:
		d.freeMessages = append(d.freeMessages, message.hashMessage)
		return true
	case message.sender < d.loop.rankInfo.Rank:
		d.SetVerifiedStep(message.verifiedStep)
	default:
		d.AddChildHashes(message.sender, message.hashes[:message.count])
	}
	d.postMessage(message.sender, message.hashMessage, false)
	return true
}

// SendHashes implements divergence.Output.
func (d *divergenceCheck) SendHashes(parent int, hashes []CallHash) { d.sendMessage(parent, 0, hashes) }

// SendVerifiedStep implements divergence.Output.
func (d *divergenceCheck) SendVerifiedStep(child int, step int64) { d.sendMessage(child, step, nil) }

// ReportVerified issues the deferred instructions up to step.
func (d *divergenceCheck) ReportVerified(step int64) {
	d.loop.shared.setVerifiedStep(step)
	deferred := d.deferred
	d.deferred = nil
	for _, in := range deferred {
		d.loop.issue(in, d.loop.engine.Lane(in.ID))
	}
}

// ReportMismatch fails the run from mismatch.Step on.
func (d *divergenceCheck) ReportMismatch(mismatch divergence.Mismatch) {
	d.loop.shared.Fail(mismatch.Step, fmt.Errorf(
		"ranks differ in their collective call number %d: rank %d is at %v, and rank %d at %v; "+
			"every rank must make the same calls, with equal ranges, buffers, kernel fields and From slices "+
			"(look for a test of q.Rank(), a range over a map, or a value from the clock)",
		mismatch.Step, d.loop.rankInfo.Rank, formatHashSite(mismatch.Local),
		mismatch.PeerRank, formatHashSite(mismatch.Remote)))
}

// isVerificationPending reports whether an urgent step that has not failed is still unverified.
func (l *loop) isVerificationPending() bool {
	return len(l.check.UrgentSteps) > 0 && !l.shared.Failed(l.check.UrgentSteps[0])
}
