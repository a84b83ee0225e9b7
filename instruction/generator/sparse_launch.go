package generator

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/instruction/internal/builder"
	"github.com/skein/skein/instruction/internal/chunk"
	"github.com/skein/skein/instruction/internal/memory"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/kernel"
)

// tableCache holds the span and run tables of sparse launches.
type tableCache struct {
	*builder.Builder
	Memory *memory.Manager
	tables map[string]*table
	// layoutBufferCounts counts the buffers of each layout ID.
	layoutBufferCounts map[uint64]int
	// builtTables has the keys of all span tables built so far, and singleUseTables those built only once.
	builtTables     kernel.BoundedCache[string, bool]
	singleUseTables []string
}

// maxTables is how many tables of spans and of runs are kept. One launch needs under half as many.
const maxTables = 160

// table is one that launches over points read. Kernels that reach the same rows share one.
type table struct {
	*memory.AuxiliaryBuffer
	// layouts has the IDs of the layouts that the table depends on. searches is copied from its spans.
	layouts  []uint64
	searches bool
	// used is the logical time of the last use. step is the only step that has used the table, or 0.
	used, step int64
}

func (cache *tableCache) getTable(key string, build func() table) *table {
	t := cache.tables[key]
	if t == nil {
		if len(cache.tables) >= maxTables {
			keys := slices.SortedFunc(maps.Keys(cache.tables), func(a, b string) int {
				return int(cache.tables[a].used - cache.tables[b].used)
			})
			cache.dropTables(keys[:maxTables/2])
		}
		built := build()
		t = &built
		cache.tables[key] = &built
	}
	cache.Memory.Clock++
	t.used = cache.Memory.Clock
	return t
}

func (cache *tableCache) dropTables(keys []string) {
	for _, key := range keys {
		cache.Memory.ReleaseAuxiliaries(cache.tables[key].AuxiliaryBuffer)
		delete(cache.tables, key)
	}
}

// dropSingleUseTables frees the span tables that only one earlier task used, before the table for key is built.
func (cache *tableCache) dropSingleUseTables(key string) {
	for _, first := range cache.singleUseTables {
		if t := cache.tables[first]; t != nil && t.step != 0 && t.step != cache.Origin.Step {
			cache.dropTables([]string{first})
		}
	}
	cache.singleUseTables = slices.DeleteFunc(cache.singleUseTables, func(first string) bool {
		return cache.tables[first] == nil || cache.tables[first].step == 0
	})
	if !cache.builtTables[key] {
		cache.builtTables.Put(key, true)
		cache.singleUseTables = append(cache.singleUseTables, key)
	}
}

// prepareTables makes current the tables that a part needs.
func (cache *tableCache) prepareTables(call *kernel.Call, p *chunk.Part) {
	shape, local := call.Shape, p.Sparse
	var layouts []uint64
	for use := range shape.Buffers {
		if b, layout := cache.Memory.Buffers[call.Buffer(use)], shape.Buffers[use].Layout; layout != nil {
			layouts = append(layouts, layout.ID)
			if b.Layout == nil {
				b.Layout = layout
				cache.layoutBufferCounts[layout.ID]++
			}
		}
	}
	spans := cache.getTable(local.SpansKey, func() table {
		cache.dropSingleUseTables(local.SpansKey)
		s := shape.BuildSpanTable(local.Points)
		return table{AuxiliaryBuffer: memory.NewTable(cache.Memory, 0, s.Table), layouts: layouts,
			searches: s.HasBoundarySpans, step: cache.Origin.Step}
	})
	if spans.step != cache.Origin.Step {
		spans.step = 0
	}
	if local.RunKeys == nil {
		local.RunKeys = make([]string, len(call.Operands))
		for _, slot := range shape.ListSearchedLayouts(spans.searches) {
			local.RunKeys[slot] = fmt.Sprint("runs ", shape.Layouts[slot].ID, p.ComputeStorageHull(shape, slot))
		}
	}
	local.Tables = append(local.Tables[:0], spans.AuxiliaryBuffer)
	for slot, key := range local.RunKeys {
		local.Tables = append(local.Tables, nil)
		if key != "" {
			local.Tables[1+slot] = cache.getTable(key, func() table {
				layout := shape.Layouts[slot]
				first, end := layout.FindRunRange(p.ComputeStorageHull(shape, slot))
				return table{AuxiliaryBuffer: memory.NewTable(cache.Memory, 0, access.BuildRunTable(layout, first, end)),
					layouts: []uint64{layout.ID}}
			}).AuxiliaryBuffer
		}
	}
	for _, a := range local.Tables {
		cache.Memory.MakeResident(a, p.MemoryID)
	}
}

func (cache *tableCache) bindTables(l *kernel.Launch, p *chunk.Part) {
	l.Points = p.Sparse.Points
	l.Spans = cache.Memory.RecordAuxiliaryAccess(p.Sparse.Tables[0], false)
	l.Runs = l.Runs[:0]
	l.Chunk = p.GetLaunchRange()
	l.Interior = p.GetLaunchRange()
	for slot, a := range p.Sparse.Tables[1:] {
		l.Runs = append(l.Runs, nil)
		if a != nil {
			l.Runs[slot] = cache.Memory.RecordAuxiliaryAccess(a, false)
		}
	}
}

// releaseLayout drops the tables of a layout with its last buffer.
func (cache *tableCache) releaseLayout(id uint64) {
	cache.layoutBufferCounts[id]--
	if cache.layoutBufferCounts[id] > 0 {
		return
	}
	delete(cache.layoutBufferCounts, id)
	cache.dropTables(slices.DeleteFunc(slices.Sorted(maps.Keys(cache.tables)), func(key string) bool {
		return !slices.Contains(cache.tables[key].layouts, id)
	}))
}
