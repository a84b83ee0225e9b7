package cuda

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/kernel"
)

const (
	// Capturing a sequence costs about as much as launching it minOccurrenceCount times.
	minOccurrenceCount = 3
	maxGraphEntryCount = 32
)

// graphCache implements gpu.GraphCache. It is an LRU cache of launch sequences, with a graph for each that repeats.
type graphCache struct {
	context   *api.Context
	launcher  *launcher
	logMissed func(first, launch *kernel.Launch, reason string)
	// entries ends with the most recently used entry.
	entries []*graphEntry
	// key has the function and the arguments of each launch of the current sequence.
	key []byte
	// evictionErr is the error of the last lookup, which the selected graph's batch reports.
	evictionErr error
}

type graphEntry struct {
	hash            uint64
	occurrenceCount int
	// graph and key are set when the sequence is captured.
	graph api.Graph
	key   []byte
}

func (d *driver) newGraphCache(logMissed func(first, launch *kernel.Launch, reason string)) gpu.GraphCache {
	d.graphs = &graphCache{context: d.context, launcher: &d.launcher, logMissed: logMissed}
	return d.graphs
}

// BeginSequence implements gpu.GraphCache.
func (c *graphCache) BeginSequence() { c.key = c.key[:0] }

// AppendLaunch implements gpu.GraphCache. A graph has no fault IDs, so it rejects a kernel that can fail.
func (c *graphCache) AppendLaunch(first, launch *kernel.Launch) bool {
	f, err := c.launcher.loadFunction(launch.Variant)
	if err != nil {
		return false
	}
	if f.canFail {
		c.logMissed(first, launch, "the kernel has run-time checks")
		return false
	}
	var isAppended bool
	c.key, isAppended = c.launcher.appendGraphKey(c.key, f, launch)
	if !isAppended {
		c.logMissed(first, launch, "the kernel's arguments or local variables need scratch memory")
	}
	return isAppended
}

// SelectGraph implements gpu.GraphCache.
func (c *graphCache) SelectGraph() bool {
	var entry *graphEntry
	entry, c.evictionErr = c.recordOccurrence(xxhash.Sum64(c.key))
	if c.evictionErr != nil {
		return true
	}
	isHashCollision := entry.graph != 0 && !bytes.Equal(entry.key, c.key)
	return entry.occurrenceCount >= minOccurrenceCount && !isHashCollision
}

// recordOccurrence counts the sequence with hash, and makes its entry the most recently used.
func (c *graphCache) recordOccurrence(hash uint64) (entry *graphEntry, err error) {
	index := slices.IndexFunc(c.entries, func(entry *graphEntry) bool { return entry.hash == hash })
	if index >= 0 {
		entry = c.entries[index]
		c.entries = slices.Delete(c.entries, index, index+1)
	} else {
		entry = &graphEntry{hash: hash}
		if len(c.entries) == maxGraphEntryCount {
			err = c.destroyGraph(c.entries[0])
			c.entries = slices.Delete(c.entries, 0, 1)
		}
	}
	entry.occurrenceCount++
	c.entries = append(c.entries, entry)
	return entry, err
}

// enqueueSelected enqueues the graph that SelectGraph has selected. It first captures it from batch if necessary.
func (c *graphCache) enqueueSelected(stream api.Stream, batch *gpu.Batch) (err error) {
	if c.evictionErr != nil {
		return c.evictionErr
	}
	entry := c.entries[len(c.entries)-1]
	if entry.graph == 0 {
		entry.key = slices.Clone(c.key)
		enqueueLaunches := func() error { return c.launcher.enqueueLaunches(stream, batch) }
		entry.graph, err = c.context.CaptureGraph(stream, enqueueLaunches)
		if err != nil {
			return err
		}
	}
	return c.context.LaunchGraph(entry.graph, stream)
}

func (c *graphCache) destroyGraph(entry *graphEntry) error {
	if entry.graph == 0 {
		return nil
	}
	return c.context.DestroyGraph(entry.graph)
}

// Close implements gpu.GraphCache.
func (c *graphCache) Close() (err error) {
	for _, entry := range c.entries {
		err = errors.Join(err, c.destroyGraph(entry))
	}
	return err
}
