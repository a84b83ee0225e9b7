package inspector

import (
	"encoding/binary"
	"slices"
	"sort"
	"strconv"

	"github.com/skein/skein/collective"
	"github.com/skein/skein/instruction"
	"github.com/skein/skein/internal/cachecheck"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/scheduler/command"
)

// maxSchedules is the number of communication schedules that an entry keeps. One launch cannot need more.
const maxSchedules = 64

// commSchedule lists the messages for one buffer of a launch. It is valid while that buffer has the same owners.
type commSchedule struct {
	*kernel.CommSchedule
	key    string
	owners command.Ownership
}

// AddExchanges adds to call an exchange for each buffer with ghost rows or a privatized copy.
// It returns a request if the owners of some rows have yet to receive a new schedule.
func (in *Inspector) AddExchanges(launch *Launch, call *kernel.Call) *Request {
	analysis := call.Shape
	for i := range analysis.Buffers {
		use := &analysis.Buffers[i]
		if !use.IsPrivatized && use.Ghosts == nil {
			continue
		}
		schedule, request := in.findSchedule(launch, call, use)
		if request != nil {
			return request
		}
		call.Exchanges = append(call.Exchanges, kernel.Exchange{CommSchedule: schedule.CommSchedule, Use: i})
	}
	// The versions change only now, when no request can delay the call.
	for i := range call.Exchanges {
		exchange := &call.Exchanges[i]
		if use := &analysis.Buffers[exchange.Use]; !use.IsPrivatized {
			exchange.Current = in.markGhostsFilled(launch.Buffers[use.Parameter], exchange.ID)
		}
	}
	return nil
}

func (in *Inspector) findSchedule(
	launch *Launch,
	call *kernel.Call,
	use *access.BufferAccess,
) (*commSchedule, *Request) {
	cache, analysis := &launch.cache, call.Shape
	record, bounds := launch.Buffers[use.Parameter], use.Read[0]
	rowAxis := indirect.GetRowAxis(record.Box.Max)
	e := &cache.uninspected
	for i, accesses := range analysis.IndirectGroups {
		if accesses.Parameter == use.Parameter && cache.selected[i] != nil {
			e = cache.selected[i]
		}
	}
	cache.key = strconv.AppendBool(append(cache.key[:0], byte(use.Parameter)), use.IsPrivatized)
	if e == &cache.uninspected {
		cache.key = analysis.AppendPartitionKey(append(cache.key, launch.Signature...), &launch.Parameters.Policy)
	}
	for _, point := range [...]grid.Point{bounds.Min, bounds.Max, record.Box.Max} {
		for _, coordinate := range point {
			cache.key = binary.AppendVarint(cache.key, int64(coordinate))
		}
	}
	if use.IsPrivatized {
		in.scheduler.AssignOwners(record.ID, bounds, rowAxis)
	}
	owners := in.scheduler.Ownership(record.ID)
	index := slices.IndexFunc(e.schedules, func(s *commSchedule) bool {
		return s.key == string(cache.key) && s.owners.Equal(owners)
	})
	if index >= 0 {
		schedule := e.schedules[index]
		if cachecheck.Enabled.Load() {
			in.verifySchedule(schedule, analysis, use, &e.result)
		}
		e.schedules = append(slices.Delete(e.schedules, index, index+1), schedule)
		return schedule, nil
	}
	schedule := &commSchedule{key: string(cache.key), owners: owners.Clone()}
	schedule.CommSchedule = &kernel.CommSchedule{
		Whole:   record.Box,
		RowAxis: rowAxis,
		Elem:    call.Variant.Slots[use.Parameter].Type.Elem,
	}
	in.addSchedule(e, schedule)
	encoded := in.planImports(schedule, analysis, use, &e.result)
	if in.topology.Ranks > 1 && !in.isDryRun {
		return nil, &Request{Name: "routes", Run: func(c *collective.Comm, _ []*grid.Array) error {
			return exchangeLists(c, encoded, schedule.addExports)
		}}
	}
	schedule.addExports(in.topology.Rank, encoded[in.topology.Rank])
	return schedule, nil
}

// verifySchedule computes this rank's imports again, and compares them with the cached ones.
func (in *Inspector) verifySchedule(
	cached *commSchedule,
	analysis *access.LaunchAnalysis,
	use *access.BufferAccess,
	r *indirect.InspectionResult,
) {
	recomputed := &commSchedule{CommSchedule: &kernel.CommSchedule{RowAxis: cached.RowAxis}, owners: cached.owners}
	in.planImports(recomputed, analysis, use, r)
	for i := range recomputed.Imports {
		recomputed.Imports[i].Schedule = cached.CommSchedule
	}
	cachecheck.Compare("route", cached.Needs, recomputed.Needs)
	cachecheck.Compare("route", cached.Imports, recomputed.Imports)
}

// addSchedule adds schedule to e, and gives it an ID under which its memory is allocated and released like a buffer's.
func (in *Inspector) addSchedule(e *entry, schedule *commSchedule) {
	if len(e.schedules) >= maxSchedules {
		in.evicted = append(in.evicted, buffer.Storage{ID: e.schedules[0].ID})
		e.schedules = slices.Delete(e.schedules, 0, 1)
	}
	in.lastScheduleID = min(in.lastScheduleID, instruction.RingBuffer) - 1
	schedule.ID = in.lastScheduleID
	in.scheduler.Instructions.CreateBuffer(schedule.ID, 1, nil)
	e.schedules = append(e.schedules, schedule)
}

// planImports lists in s the rows that this rank needs from each owner.
// It returns those lists by owner, encoded for addExports.
func (in *Inspector) planImports(
	s *commSchedule,
	analysis *access.LaunchAnalysis,
	use *access.BufferAccess,
	r *indirect.InspectionResult,
) [][]int {
	encoded := make([][]int, in.topology.Ranks)
	addImport := func(route kernel.Route, rows []int) {
		route.Schedule = s.CommSchedule
		route.Listed = rows != nil
		s.Imports = append(s.Imports, route)
		encoded[route.Peer] = slices.Concat(encoded[route.Peer], []int{route.Part, len(rows)},
			route.Box.Min[:], route.Box.Max[:], route.Packed.Min[:], route.Packed.Max[:], rows)
	}
	s.Needs = slices.Clone(r.Requirements)
	if isUninspected := r.ID == 0; isUninspected {
		for _, chunk := range analysis.DeviceChunks {
			s.Needs = append(
				s.Needs,
				indirect.RowRequirement{Items: chunk.Items, DenseRange: use.ComputeAccumulatorBox(chunk.Items)},
			)
		}
	}
	bounds, rowAxis := use.Read[0], s.RowAxis
	for chunkIndex := range s.Needs {
		requirement := &s.Needs[chunkIndex]
		requirement.DenseRange = requirement.DenseRange.Intersect(bounds)
		if requirement.DenseRange.Empty() {
			requirement.DenseRange = grid.Box{}
		} else if use.IsPrivatized {
			s.owners.Each(requirement.DenseRange, in.topology.Rank, func(owner int, owned grid.Box) {
				addImport(kernel.Route{Peer: owner, Part: chunkIndex, Box: owned, Packed: owned}, nil)
			})
		}
		ghostRows := requirement.GhostRows
		if len(ghostRows) == 0 {
			continue
		}
		ghostBounds := bounds.Intersect(bounds.Slice(rowAxis, ghostRows[0], ghostRows[len(ghostRows)-1]+1))
		s.owners.Each(ghostBounds, in.topology.Rank, func(owner int, owned grid.Box) {
			first := sort.SearchInts(ghostRows, owned.Min[rowAxis])
			end := sort.SearchInts(ghostRows, owned.Max[rowAxis])
			if first < end {
				box := owned.Slice(rowAxis, ghostRows[first], ghostRows[end-1]+1)
				packed := owned.Slice(rowAxis, first, end)
				addImport(kernel.Route{Peer: owner, Part: chunkIndex, Box: box, Packed: packed}, ghostRows[first:end])
			}
		})
	}
	return encoded
}

// addExports decodes the rows that peer imports from this rank.
func (s *commSchedule) addExports(peer int, encoded []int) {
	const headerLength = 2 + 4*grid.Axes
	for len(encoded) > 0 {
		readPoint := func(i int) grid.Point { return grid.Point(encoded[2+i*grid.Axes:]) }
		rows := encoded[headerLength : headerLength+encoded[1]]
		s.Exports = append(s.Exports, kernel.Route{
			Schedule: s.CommSchedule, Peer: peer, Part: encoded[0], Listed: len(rows) > 0, Rows: rows,
			Box:    grid.Box{Min: readPoint(0), Max: readPoint(1)},
			Packed: grid.Box{Min: readPoint(2), Max: readPoint(3)},
		})
		encoded = encoded[headerLength+len(rows):]
	}
}

// ghostVersion lists the schedules whose ghost rows hold one version of a buffer.
type ghostVersion struct {
	version   int64
	schedules []kernel.BufferID
}

// markGhostsFilled records that the ghost rows of a schedule receive the current version of record,
// and reports whether they already held it.
func (in *Inspector) markGhostsFilled(record *buffer.Record, scheduleID kernel.BufferID) (wasCurrent bool) {
	g := in.ghostVersions[record.ID]
	if g == nil {
		g = &ghostVersion{}
		in.ghostVersions[record.ID] = g
	}
	if g.version != record.Version {
		g.version = record.Version
		g.schedules = g.schedules[:0]
	}
	if slices.Contains(g.schedules, scheduleID) {
		return true
	}
	g.schedules = append(g.schedules[max(len(g.schedules)-maxSchedules, 0):], scheduleID)
	return false
}
