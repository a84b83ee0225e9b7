package host

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/csrc/native"
)

const (
	// spinTimeout is how long an idle worker polls for a job before it sleeps.
	spinTimeout = 300 * time.Microsecond
	// Go's sysmon thread preempts a goroutine that does not yield, and then
	// wakes so often that it uses 10% of a core. Yielding every yieldInterval prevents that.
	yieldInterval = 2 * time.Millisecond
	// cacheLineBytes is the padding that prevents false sharing.
	cacheLineBytes = 128
)

// workerPool distributes the blocks of one job among persistent workers, with work stealing.
// Worker 0 is the calling goroutine.
type workerPool struct {
	runBlocks  func(workerIndex, firstBlock, endBlock int) error
	workers    []worker
	ranges     []workRange
	isStopped  atomic.Bool
	goroutines sync.WaitGroup
	firstErr   atomic.Pointer[error]

	_ [cacheLineBytes]byte
	// jobState packs the job's ID, jobOpenFlag, and the number of workers that have joined the job.
	jobState atomic.Uint64
	// grainSize is the number of blocks that a worker claims at once.
	grainSize int64
	_         [cacheLineBytes]byte
}

// The bit fields of jobState.
const (
	jobOpenFlag     = 1 << 16
	joinedCountMask = jobOpenFlag - 1
	jobIDUnit       = jobOpenFlag << 1
)

// workRange is the blocks [next, end) that remain of one worker's initial assignment. Goroutines migrate
// between cores, so for cache affinity a range goes to the worker that runs on the core that last ran it.
type workRange struct {
	next      atomic.Int64
	end       int64
	isOwned   atomic.Bool
	coreIndex atomic.Int32
	_         [cacheLineBytes]byte
}

// errPaused is returned by runBlocks to be called again with the same blocks.
var errPaused = errors.New("paused")

type worker struct {
	// The worker has claimed the blocks [firstBlock, endBlock), and has not completed them.
	firstBlock, endBlock int
	// pendingAffinity contains one core index until the worker has been pinned to that core.
	pendingAffinity []int
	rangeIndex      int
	lastYieldTime   time.Duration
	_               [cacheLineBytes]byte
	isSleeping      atomic.Bool
	wakeup          chan struct{}
	_               [cacheLineBytes]byte
}

// startWorkers starts workerCount-1 goroutines. If cores is not empty, the workers are pinned to them round-robin.
func (p *workerPool) startWorkers(workerCount int, cores []int, runBlocks func(int, int, int) error) {
	p.runBlocks = runBlocks
	p.workers = make([]worker, workerCount)
	p.ranges = make([]workRange, workerCount)
	for i := 0; i < workerCount && len(cores) > 0; i++ {
		p.workers[i].pendingAffinity = cores[i%len(cores):][:1]
	}
	for i := 1; i < workerCount; i++ {
		p.workers[i].rangeIndex = i
		p.workers[i].wakeup = make(chan struct{}, 1)
		p.goroutines.Go(func() { p.runWorker(i) })
	}
}

// pinThread binds the calling goroutine to the core in w.pendingAffinity, if any. The locked
// thread exits with the goroutine, so no other goroutine inherits the affinity.
func (w *worker) pinThread() {
	if w.pendingAffinity == nil {
		return
	}
	var affinity unix.CPUSet
	affinity.Set(w.pendingAffinity[0])
	runtime.LockOSThread()
	_ = unix.SchedSetaffinity(0, &affinity) // the caller of NewPool has validated the cores
	w.pendingAffinity = nil
}

func (p *workerPool) stopWorkers() {
	p.isStopped.Store(true)
	p.wakeWorkers()
	p.goroutines.Wait()
}

// startJob lets the workers claim blockCount blocks, grainSize at a time.
func (p *workerPool) startJob(blockCount, grainSize int) {
	for i := range p.ranges {
		r := &p.ranges[i]
		r.next.Store(int64(blockCount * i / len(p.ranges)))
		r.end = int64(blockCount * (i + 1) / len(p.ranges))
		r.isOwned.Store(false)
	}
	p.acquireRange(0)
	p.grainSize = int64(grainSize)
	p.jobState.Add(jobIDUnit | jobOpenFlag)
	p.wakeWorkers()
}

// advanceJob runs one claim of the job as worker 0. If none is left, it reports whether all workers have left the job.
func (p *workerPool) advanceJob() (hasRun, isComplete bool) {
	if p.jobState.Load()&jobOpenFlag != 0 {
		if p.runClaim(0) {
			return true, false
		}
		p.jobState.And(^uint64(jobOpenFlag))
	}
	return false, p.jobState.Load()&joinedCountMask == 0
}

// acquireRange assigns an unowned range to the worker at workerIndex, preferably one that last ran on its core.
func (p *workerPool) acquireRange(workerIndex int) {
	w := &p.workers[workerIndex]
	coreIndex := int32(native.GetCurrentCore())
	for _, acceptsAnyCore := range [...]bool{false, true} {
		for offset := range p.ranges {
			rangeIndex := (w.rangeIndex + offset) % len(p.ranges)
			r := &p.ranges[rangeIndex]
			if (acceptsAnyCore || r.coreIndex.Load() == coreIndex) && r.isOwned.CompareAndSwap(false, true) {
				w.rangeIndex = rangeIndex
				r.coreIndex.Store(coreIndex)
				return
			}
		}
	}
}

// runClaim runs the blocks that the worker at workerIndex has claimed, or claims new ones.
// It returns false if it can claim none.
func (p *workerPool) runClaim(workerIndex int) bool {
	w := &p.workers[workerIndex]
	if w.firstBlock >= w.endBlock && !p.claimBlocks(w) {
		return false
	}
	err := p.runBlocks(workerIndex, w.firstBlock, w.endBlock)
	if err == errPaused { //nolint:errorlint // it is never wrapped
		return true
	}
	if err != nil {
		// Taking the address of err would allocate it on every call.
		escapingErr := err
		p.firstErr.CompareAndSwap(nil, &escapingErr)
	}
	w.firstBlock = w.endBlock
	return true
}

// claimBlocks takes up to grainSize blocks from the range of w, or else steals them from another range.
func (p *workerPool) claimBlocks(w *worker) bool {
	for offset := 0; offset < len(p.ranges) && p.firstErr.Load() == nil; offset++ {
		r := &p.ranges[(w.rangeIndex+offset)%len(p.ranges)]
		// The owner completes the last claim of its range in less time than its data takes to change caches.
		reservedCount := int64(0)
		if offset > 0 && r.isOwned.Load() {
			reservedCount = p.grainSize
		}
		if r.next.Load()+reservedCount >= r.end {
			continue
		}
		first := r.next.Add(p.grainSize) - p.grainSize
		w.firstBlock, w.endBlock = int(first), int(min(first+p.grainSize, r.end))
		if w.firstBlock < w.endBlock {
			return true
		}
	}
	return false
}

// epoch is the origin of this package's timestamps. time.Since reads only the monotonic clock, unlike time.Now.
var epoch = time.Now()

func (w *worker) yieldIfDue(now time.Duration) {
	if now-w.lastYieldTime > yieldInterval {
		w.lastYieldTime = now
		runtime.Gosched()
	}
}

func (p *workerPool) wakeWorkers() {
	for i := range p.workers {
		if w := &p.workers[i]; w.isSleeping.Load() && w.isSleeping.CompareAndSwap(true, false) {
			w.wakeup <- struct{}{}
		}
	}
}

// runWorker joins each new job until the pool is stopped.
func (p *workerPool) runWorker(workerIndex int) {
	const spinsPerYield = 1 << 14
	w := &p.workers[workerIndex]
	w.pinThread()
	var lastJobID uint64
	isNewJob := func(state uint64) bool { return state&jobOpenFlag != 0 && state/jobIDUnit != lastJobID }
	idleStartTime := time.Since(epoch)
	for spinCount := 1; !p.isStopped.Load(); spinCount++ {
		if state := p.jobState.Load(); isNewJob(state) && p.jobState.CompareAndSwap(state, state+1) {
			lastJobID = state / jobIDUnit
			p.acquireRange(workerIndex)
			for p.runClaim(workerIndex) {
				w.yieldIfDue(time.Since(epoch))
			}
			p.jobState.Add(^uint64(0))
			idleStartTime = time.Since(epoch)
			spinCount = 1
		}
		if spinCount%spinsPerYield != 0 {
			continue
		}
		// The program's goroutine may be runnable on this thread.
		runtime.Gosched()
		if time.Since(epoch)-idleStartTime > spinTimeout {
			w.isSleeping.Store(true)
			mustRun := p.isStopped.Load() || isNewJob(p.jobState.Load())
			if !mustRun || !w.isSleeping.CompareAndSwap(true, false) {
				<-w.wakeup
			}
			idleStartTime = time.Since(epoch)
		}
	}
}
