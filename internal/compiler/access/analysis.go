package access

import (
	"slices"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/grid/space"
	"github.com/skein/skein/scheduler/partition"
)

// LaunchAnalysis is the analysis of all launches with one signature. It identifies buffers by parameter index, so a
// loop that swaps two buffers of equal size needs only one.
type LaunchAnalysis struct {
	Range grid.Box
	// Buffers has one entry per distinct buffer that is read or written.
	Buffers []BufferAccess
	// Splittable is set for each axis along which chunks write disjoint regions.
	Splittable [grid.Axes]bool
	// IsIrregular is set if the access relations describe the launch incompletely. It prevents fusion and tiling.
	IsIrregular bool
	// IndirectGroups contains the accesses that can be inspected, in dependency order.
	IndirectGroups []*indirect.AccessGroup
	// Space contains the items of a sparse kernel launch.
	Space *space.Set
	// Layouts contains the layout of each parameter of a sparse kernel launch.
	Layouts []*space.Layout

	partition.Partition
	Specialization

	// ZeroCopy, if not nil, contains for each of Buffers a mask of the devices that access it in host memory.
	// The runtime sets it.
	ZeroCopy []uint64
	// OverlapDepth is the number of items by which WithOverlap expanded each chunk of Split.
	OverlapDepth int

	overlapCache map[int]*LaunchAnalysis
	declarations []*boundDeclaration
}

// launchAccesses contains the accesses of one launch. It is the input of the phases of AnalyzeLaunch.
type launchAccesses struct {
	summary *Summary
	launch  *LaunchParameters
	// siteRelations contains the relations of each of summary.Sites.
	siteRelations []relationList
	buffers       bufferList
	declarations  []*boundDeclaration
}

// AnalyzeLaunch computes the regions, the partition and the specialization of l. It fails if items may race, or if a
// range mapper is invalid.
func (s *Summary) AnalyzeLaunch(l *LaunchParameters) (*LaunchAnalysis, error) {
	if err := l.checkRankSplits(); err != nil {
		return nil, err
	}
	if l.Range.Empty() {
		split, err := partition.SplitRange(l.Range, &l.Policy, partition.Constraints{})
		return &LaunchAnalysis{Range: l.Range, Partition: split}, err
	}
	solver := acquireSolver(l.EvaluateUniforms(s.Summary), l.Range)
	defer releaseSolver(solver)
	accesses := s.collectAccesses(solver, l)
	sparse, err := accesses.planSparseLaunch()
	if err != nil {
		return nil, err
	}
	writes, err := accesses.classifyWrites()
	if err != nil {
		return nil, err
	}
	groups := accesses.findIndirectGroups()
	constraints := accesses.computeConstraints(assignOwners(accesses.buffers, l.Range), len(groups) > 0)
	split, err := partition.SplitRange(l.Range, &l.Policy, constraints)
	if err != nil {
		return nil, err
	}
	if l.Policy.Ranks > 1 || len(split.DeviceChunks) > 1 {
		privatizeOverlappingWrites(accesses.buffers)
	} else {
		groups = keepRaceChecks(groups)
	}
	ghostPlans, isInspected := accesses.applyInspectionResults(groups)
	regionCheckBoxCount, err := computeLaunchRegions(accesses.buffers, l.Range, &split)
	if err != nil {
		return nil, err
	}
	irregularPlan := IrregularAccessPlan{AtomicMask: writes.atomicMask, Ghosts: ghostPlans, SparsePlan: sparse.plan}
	return &LaunchAnalysis{
		Range:          l.Range,
		Buffers:        accesses.buffers,
		Splittable:     constraints.Splittable,
		IsIrregular:    l.isSparse() || writes.isIrregular || isInspected,
		IndirectGroups: groups,
		Space:          sparse.items,
		Layouts:        sparse.layouts,
		Partition:      split,
		Specialization: accesses.specializeKernel(solver, Plan{
			RegionCheckBoxCount: regionCheckBoxCount,
			IrregularAccessPlan: irregularPlan,
		}),
		declarations: accesses.declarations,
	}, nil
}

// collectAccesses computes the relations of each site, and groups them and the declarations of l by buffer.
func (s *Summary) collectAccesses(solver *solver, l *LaunchParameters) launchAccesses {
	a := launchAccesses{summary: s, launch: l, siteRelations: make([]relationList, len(s.Sites))}
	for i := range s.Sites {
		relations := computeRelations(solver, &s.Sites[i], s.Kernel.Slots, l.Sizes)
		a.siteRelations[i] = relations
		for j := range relations {
			buffer := a.buffers.getOrAdd(l.Aliases[relations[j].parameter])
			if s.Sites[i].Kind == ir.Load {
				buffer.reads = appendRelations(buffer.reads, relations[j:j+1])
			} else {
				buffer.writes = appendRelations(buffer.writes, relations[j:j+1])
			}
		}
	}
	for _, declaration := range l.Declarations {
		bound := &boundDeclaration{
			declaration,
			grid.NewBoxFromSize(l.Sizes[declaration.Parameter]),
			map[grid.Box]grid.Region{},
		}
		a.declarations = append(a.declarations, bound)
		buffer := a.buffers.getOrAdd(l.Aliases[declaration.Parameter])
		if declaration.Mode == Read {
			buffer.declaredReads = append(buffer.declaredReads, bound)
		} else {
			buffer.declaredWrites = append(buffer.declaredWrites, bound)
		}
	}
	return a
}

// computeConstraints returns the constraints on the partition, given the axes along which writes are disjoint.
func (a *launchAccesses) computeConstraints(splittable [grid.Axes]bool, hasIndirectGroups bool) partition.Constraints {
	// Chunks that differ only on an inner axis would fetch the same rows, so split only the outermost axis.
	outermost := grid.Axes - a.summary.Kernel.Dims
	if hasIndirectGroups && splittable[outermost] && !a.launch.Policy.UnsplitAxes[outermost] {
		splittable = [grid.Axes]bool{}
		splittable[outermost] = true
	}
	// A rank's dense range, or its range of a compact buffer, would include the gaps between its chunks.
	hasCompactBuffer := slices.ContainsFunc(a.buffers, func(b BufferAccess) bool { return b.Layout != nil })
	return partition.Constraints{Splittable: splittable, OneChunkPerRank: hasIndirectGroups || hasCompactBuffer}
}

// FindBuffer returns the index in s.Buffers of the buffer whose first parameter is parameter, or -1.
func (s *LaunchAnalysis) FindBuffer(parameter int) int {
	return bufferList(s.Buffers).findIndex(parameter)
}

// IsZeroCopy reports whether device accesses s.Buffers[bufferIndex] in host memory.
func (s *LaunchAnalysis) IsZeroCopy(bufferIndex, device int) bool {
	return bufferIndex < len(s.ZeroCopy) && s.ZeroCopy[bufferIndex]>>device&1 != 0
}

// ComputeRankRegions returns the union of buffer's regions over the local rank's chunks.
func (s *LaunchAnalysis) ComputeRankRegions(buffer *BufferAccess) (read, write grid.Region) {
	return computeRankRegions(buffer, &s.Partition)
}

// AppendPartitionKey appends to key the values that determine the partition among the launches of one kernel.
func (s *LaunchAnalysis) AppendPartitionKey(key []byte, policy *partition.Policy) []byte {
	for axis := range grid.Axes {
		key = append(appendInts(key, s.Range.Min[axis], s.Range.Max[axis]), encodeBool(s.Splittable[axis]))
	}
	return policy.AppendKey(key)
}
