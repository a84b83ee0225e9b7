package access

import (
	"slices"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// findSites returns the indices of the sites that may access b.
func (a *launchAccesses) findSites(b *BufferAccess) (siteIndices []int) {
	accessesBuffer := func(r relation) bool { return a.launch.Aliases[r.parameter] == b.Parameter }
	for i, relations := range a.siteRelations {
		if slices.ContainsFunc(relations, accessesBuffer) {
			siteIndices = append(siteIndices, i)
		}
	}
	return siteIndices
}

// newIndirectSite calls indirect.NewSite for the site at siteIndex.
func (a *launchAccesses) newIndirectSite(siteIndex, axis int) *indirect.Site {
	return indirect.NewSite(a.summary.getInspectorSummary(), siteIndex, axis, func(parameter int) bool {
		i := a.buffers.findIndex(a.launch.Aliases[parameter])
		return i >= 0 && len(a.buffers[i].writes) == 0
	})
}

// isInspectable reports whether the inspector can enumerate every accessed element of b.
func (a *launchAccesses) isInspectable(b *BufferAccess) bool {
	isUnevaluable := func(siteIndex int) bool { return a.newIndirectSite(siteIndex, indirect.AllAxes) == nil }
	return !slices.ContainsFunc(a.findSites(b), isUnevaluable)
}

// hasUnboundedRow reports whether the row index of a site is data-dependent, and its static bounds for a single item
// exceed half of rowCount.
func (a *launchAccesses) hasUnboundedRow(siteIndex, rowAxis, rowCount int) bool {
	if !a.summary.Sites[siteIndex].Indices[rowAxis].IsDataDependent {
		return false
	}
	return slices.ContainsFunc(a.siteRelations[siteIndex], func(r relation) bool {
		first := getItemBox(r.domain.Bounds).Min
		image, _ := r.computeImage(grid.Box{Min: first, Max: grid.Point{first[0] + 1, first[1] + 1, first[2] + 1}})
		return 2*image.Len(rowAxis) > rowCount
	})
}

// selectInspectedSites returns the sites of b whose inspection is required or profitable.
func (a *launchAccesses) selectInspectedSites(b *BufferAccess) (sites []*indirect.Site) {
	// With maxItemsPerElement or more items per element, a chunk reads nearly all of the buffer anyway.
	const maxItemsPerElement, maxRowCount = 32, 1 << 36
	size := a.launch.Sizes[b.Parameter]
	rowAxis := indirect.GetRowAxis(size)
	siteIndices := a.findSites(b)
	isUnbounded := func(siteIndex int) bool { return a.hasUnboundedRow(siteIndex, rowAxis, size[rowAxis]) }
	inspectedAxis := rowAxis
	if b.hasOverlappingWrites && b.AtomicOp == "" {
		inspectedAxis = indirect.AllAxes
	} else if b.hasDeclarations() || size[rowAxis] > maxRowCount ||
		a.launch.Range.Volume()/maxItemsPerElement >= grid.NewBoxFromSize(size).Volume() ||
		!slices.ContainsFunc(siteIndices, isUnbounded) {
		return nil
	}
	for _, i := range siteIndices {
		if !b.hasOverlappingWrites && (a.summary.Sites[i].Kind != ir.Load || !isUnbounded(i)) {
			continue
		}
		if site := a.newIndirectSite(i, inspectedAxis); site != nil {
			sites = append(sites, site)
		} else if b.hasOverlappingWrites {
			return nil
		}
	}
	return sites
}

// computeDepths returns the inspection depth of each site, or 0 where inspected is nil.
func (a *launchAccesses) computeDepths(inspected []*indirect.Site) []int {
	depths := make([]int, len(inspected))
	for i, site := range inspected {
		if site == nil {
			continue
		}
		depths[i] = 1
		for _, load := range site.FindIndexLoads(a.summary.getInspectorSummary()) {
			depths[i] = max(depths[i], depths[load]+1)
		}
	}
	// An accumulator has a single layout, so all of its sites form one group. No other group depends on it.
	for i := range a.buffers {
		siteIndices := a.findSites(&a.buffers[i])
		if a.buffers[i].hasOverlappingWrites && inspected[siteIndices[0]] != nil {
			deepest := slices.MaxFunc(siteIndices, func(x, y int) int { return depths[x] - depths[y] })
			for _, siteIndex := range siteIndices {
				depths[siteIndex] = depths[deepest]
			}
		}
	}
	return depths
}

// findIndirectGroups groups the inspected sites by buffer and depth, in order of increasing depth.
func (a *launchAccesses) findIndirectGroups() (groups []*indirect.AccessGroup) {
	l := a.launch
	isIndirect := func(site symbolic.Site) bool { return site.HasDataDependentIndex() }
	if l.isSparse() || !slices.ContainsFunc(a.summary.Sites, isIndirect) {
		return nil
	}
	inspected := make([]*indirect.Site, len(a.siteRelations))
	for i := range a.buffers {
		for _, site := range a.selectInspectedSites(&a.buffers[i]) {
			inspected[site.SiteIndex] = site
		}
	}
	depths := a.computeDepths(inspected)
	groupIndices := slices.Repeat([]int{indirect.NoGroup}, len(depths))
	describeLoad := func(siteIndex int) (indirect.Footprint, int) {
		return slices.Clone(a.siteRelations[siteIndex]), groupIndices[siteIndex]
	}
	for depth := 1; depth <= slices.Max(depths); depth++ {
		for i := range a.buffers {
			b := &a.buffers[i]
			var sites []*indirect.Site
			for _, siteIndex := range a.findSites(b) {
				if depths[siteIndex] == depth {
					sites = append(sites, inspected[siteIndex])
					groupIndices[siteIndex] = len(groups)
				}
			}
			if sites == nil {
				continue
			}
			groups = append(groups, indirect.NewAccessGroup(indirect.GroupSpec{
				Summary:             a.summary.getInspectorSummary(),
				Sites:               sites,
				Parameter:           b.Parameter,
				Buffer:              grid.NewBoxFromSize(l.Sizes[b.Parameter]),
				Range:               l.Range,
				Aliases:             l.Aliases,
				Depth:               depth,
				RequiresInjectivity: b.hasOverlappingWrites && b.AtomicOp == "" && !l.AssumeNoRaces,
			}, describeLoad))
		}
	}
	for _, group := range groups {
		group.AllowsGhosts = allowsGhosts(group, a.buffers.getOrAdd(group.Parameter), groups)
	}
	return groups
}

// allowsGhosts reports whether group may store rows of b outside its dense range. The buffer must stay contiguous if
// it is written in place, or if another of groups accesses it or loads indices from it.
func allowsGhosts(group *indirect.AccessGroup, b *BufferAccess, groups []*indirect.AccessGroup) bool {
	if len(b.writes) > 0 && !b.hasOverlappingWrites || group.Buffer.Len(group.RowAxis) <= 1 {
		return false
	}
	return !slices.ContainsFunc(groups, func(other *indirect.AccessGroup) bool {
		return other != group && other.Parameter == group.Parameter ||
			slices.Contains(other.IndexParameters, group.Parameter)
	})
}

// keepRaceChecks reduces groups to their injectivity checks, for a launch whose buffers are all in one memory.
func keepRaceChecks(groups []*indirect.AccessGroup) []*indirect.AccessGroup {
	groups = slices.DeleteFunc(groups, func(group *indirect.AccessGroup) bool { return !group.RequiresInjectivity })
	for _, group := range groups {
		group.RestrictToRaceCheck()
	}
	return groups
}

// applyInspectionResults narrows the relations of groups to the launch's inspection results. It returns the plans for
// the buffers with ghost rows, and whether it applied any result.
func (a *launchAccesses) applyInspectionResults(groups []*indirect.AccessGroup) (plans []GhostPlan, isApplied bool) {
	for i, result := range a.launch.InspectionResults {
		group := groups[i]
		if result == nil || !group.NarrowsRegions {
			continue
		}
		isApplied = true
		b := a.buffers.getOrAdd(group.Parameter)
		var accessIDs []int
		for _, site := range group.Sites {
			for _, relations := range []relationList{a.siteRelations[site.SiteIndex], b.reads, b.writes} {
				for j := range relations {
					if relations[j].site.ID == site.ID {
						relations[j].inspectionResult = result
					}
				}
			}
			accessIDs = append(accessIDs, site.ID)
		}
		if result.HasGhosts {
			b.Ghosts = result
			plans = append(plans, GhostPlan{
				ParameterMask: a.launch.computeAliasMask(b.Parameter),
				RowAxis:       group.RowAxis,
				AccessIDs:     accessIDs,
			})
		}
	}
	return plans, isApplied
}

// IsInspected reports whether access belongs to one of s.IndirectGroups.
func (s *LaunchAnalysis) IsInspected(access *ir.Access) bool {
	return slices.ContainsFunc(s.IndirectGroups, func(group *indirect.AccessGroup) bool {
		return slices.ContainsFunc(group.Sites, func(site *indirect.Site) bool { return site.Access == access })
	})
}
