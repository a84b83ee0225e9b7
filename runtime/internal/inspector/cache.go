package inspector

import (
	"encoding/binary"
	"slices"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
)

// All ranks must agree on which results are cached. So an entry is evicted only by a submission,
// or together with an index buffer, which no later launch can name.

const (
	maxGroupEntries = 32
	// After this many consecutive inspections whose results were used once each, the indices are assumed to change
	// at every launch. The first limit is for one set of index buffers, and the second for all of a kernel's.
	maxGroupMisses, maxKernelMisses = 3, 8
)

// entry is an inspection result, with a communication schedule for each ownership that its buffer has had.
type entry struct {
	key    string
	result indirect.InspectionResult
	// submission is the one that created the entry.
	submission int64
	schedules  []*commSchedule
}

// cacheGroup holds the entries of one kernel for one list of index buffers, with the most recently used last.
type cacheGroup struct {
	kernel       *kernelCache
	key          string
	indexBuffers []kernel.BufferID
	versions     []int64
	entries      []*entry
	// skipped maps each key that was not inspected to the submission in which it first occurred.
	skipped kernel.BoundedCache[string, int64]
	misses  missCounter
}

// missCounter counts consecutive submissions with a cache miss.
type missCounter struct{ count, lastSubmission int64 }

func (m *missCounter) recordMiss(submission int64) {
	if m.lastSubmission != submission {
		m.count++
		m.lastSubmission = submission
	}
}

// countBefore returns the count without any miss in submission.
func (m *missCounter) countBefore(submission int64) int64 {
	if m.lastSubmission == submission {
		return m.count - 1
	}
	return m.count
}

// kernelCache holds the inspection results of one kernel.
type kernelCache struct {
	groups map[string]*cacheGroup
	// misses is indexed by depth of indirection.
	misses map[int]*missCounter
	// uninspected holds the schedules of privatized buffers whose indices are not inspected.
	uninspected entry
	// selected has the current submission's entry, or nil, for each group of indirect accesses.
	selected []*entry
	// key is scratch space.
	key          []byte
	verification verification
}

// findGroup returns the cache group for the index buffers of accesses, without entries for their older versions.
func (in *Inspector) findGroup(launch *Launch, accesses *indirect.AccessGroup) *cacheGroup {
	cache := &launch.cache
	if cache.groups == nil {
		cache.groups = map[string]*cacheGroup{}
		cache.misses = map[int]*missCounter{}
	}
	cache.key = cache.key[:0]
	for _, parameter := range accesses.IndexParameters {
		cache.key = binary.AppendVarint(cache.key, int64(launch.Buffers[parameter].ID))
	}
	group := cache.groups[string(cache.key)]
	if group == nil {
		group = &cacheGroup{kernel: cache, key: string(cache.key), versions: make([]int64, len(accesses.IndexParameters))}
		for _, parameter := range accesses.IndexParameters {
			id := launch.Buffers[parameter].ID
			group.indexBuffers = append(group.indexBuffers, id)
			in.dependents[id] = append(in.dependents[id], group)
		}
		cache.groups[group.key] = group
	}
	for i, parameter := range accesses.IndexParameters {
		if version := launch.Buffers[parameter].Version; version != group.versions[i] {
			in.evictEntries(group.entries...)
			group.versions[i] = version
			group.entries, group.skipped = nil, nil
		}
	}
	if cache.misses[accesses.Depth] == nil {
		cache.misses[accesses.Depth] = &missCounter{}
	}
	return group
}

// findEntry returns the entry with key, or nil. A hit on an entry of an earlier submission resets the miss counters.
func (g *cacheGroup) findEntry(key []byte, depth int, submission int64) *entry {
	index := slices.IndexFunc(g.entries, func(e *entry) bool { return e.key == string(key) })
	if index < 0 {
		return nil
	}
	e := g.entries[index]
	g.entries = append(slices.Delete(g.entries, index, index+1), e)
	if e.submission != submission {
		g.misses = missCounter{}
		*g.kernel.misses[depth] = missCounter{}
	}
	return e
}

// shouldInspect predicts whether a result with key will be reused. A skipped key is inspected when it recurs.
func (g *cacheGroup) shouldInspect(key []byte, depth int, submission int64) bool {
	if firstSubmission, wasSkipped := g.skipped[string(key)]; wasSkipped {
		return firstSubmission != submission
	}
	if g.misses.countBefore(submission) < maxGroupMisses &&
		g.kernel.misses[depth].countBefore(submission) < maxKernelMisses {
		return true
	}
	g.skipped.Put(string(key), submission)
	return false
}

// addEntry adds an entry whose result a request has yet to fill in.
func (in *Inspector) addEntry(g *cacheGroup, key []byte, depth int) *entry {
	g.misses.recordMiss(in.submission)
	g.kernel.misses[depth].recordMiss(in.submission)
	// One launch may need more than maxGroupEntries.
	if len(g.entries) >= maxGroupEntries && !slices.Contains(g.kernel.selected, g.entries[0]) {
		in.evictEntries(g.entries[0])
		g.entries = slices.Delete(g.entries, 0, 1)
	}
	in.lastResultID++
	e := &entry{key: string(key), submission: in.submission, result: indirect.InspectionResult{ID: in.lastResultID}}
	g.entries = append(g.entries, e)
	return e
}

// evictEntries frees the row lists of entries, since cached analyses may still point to their results.
func (in *Inspector) evictEntries(entries ...*entry) {
	for _, e := range entries {
		for _, schedule := range e.schedules {
			in.evicted = append(in.evicted, buffer.Storage{ID: schedule.ID})
		}
		for i := range e.result.Requirements {
			e.result.Requirements[i].GhostRows = nil
		}
		e.schedules = nil
	}
}

// ForgetBuffer evicts everything that depends on the released buffer id.
func (in *Inspector) ForgetBuffer(id kernel.BufferID) {
	groups := in.dependents[id]
	delete(in.dependents, id)
	delete(in.ghostVersions, id)
	delete(in.prefixWeights, id)
	for _, group := range groups {
		in.evictEntries(group.entries...)
		delete(group.kernel.groups, group.key)
		isGroup := func(other *cacheGroup) bool { return other == group }
		for _, otherID := range group.indexBuffers {
			if otherID != id {
				in.dependents[otherID] = slices.DeleteFunc(in.dependents[otherID], isGroup)
			}
		}
	}
}

// TakeEvicted returns the communication schedules that were evicted since the last call.
// The caller releases their memory like that of buffers.
func (in *Inspector) TakeEvicted() []buffer.Storage {
	evicted := in.evicted
	in.evicted = nil
	return evicted
}
