// Package indirect evaluates the indices of indirect accesses, such as x[column[j]], on the host.
//
// It is the inspector of the inspector-executor method. An AccessGroup describes the indirect accesses to one buffer.
// An Inspection evaluates their indices for a chunk of items, to find the rows that the chunk accesses and to detect
// write races. Index expressions are interpreted, so inspection needs no compiler on any device.
package indirect

import (
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// Site is an access site whose indices the inspector can evaluate.
type Site struct {
	*symbolic.Site
	// SiteIndex is the index of the site in symbolic.Summary.Sites.
	SiteIndex int
	// conditions contains the guard conditions that the inspector evaluates. isExact is set if none is omitted.
	conditions []*symbolic.Symbol
	isExact    bool
	// roots contains the evaluated indices and conditions.
	roots []*symbolic.Symbol
	dependencies
}

// dependencies contains the leaves of a set of index expressions.
type dependencies struct {
	usesAxis        [grid.Axes]bool
	uniforms, loads []*symbolic.Symbol
	// counters contains the loop counters, outermost first.
	counters []*symbolic.Symbol
}

// addSymbol adds the leaves of s to d. It returns false if s depends on an unknown, or on a load from a parameter
// for which isReadOnly is false.
func (d *dependencies) addSymbol(
	s *symbolic.Symbol, isReadOnly func(int) bool, visited map[*symbolic.Symbol]bool,
) bool {
	if s == nil || visited[s] {
		return true
	}
	visited[s] = true
	switch {
	case s.Op == ir.Const:
	case s.IsUniform:
		d.uniforms = append(d.uniforms, s)
		return true
	case s.Op == ir.Item:
		d.usesAxis[s.Value] = true
	case s.Op == symbolic.OpUnknown, s.Op == symbolic.OpAggregate:
		return false
	case s.Op == symbolic.OpLoad:
		if s.Value < 0 || !isReadOnly(int(s.Value)) {
			return false
		}
		d.loads = append(d.loads, s)
	case s.IsCounter():
		d.counters = append(d.counters, s)
		slices.SortFunc(d.counters, func(a, b *symbolic.Symbol) int { return a.ID - b.ID })
	}
	for _, arg := range s.Args {
		if !d.addSymbol(arg, isReadOnly, visited) {
			return false
		}
	}
	return true
}

func collectDependencies(roots []*symbolic.Symbol, isReadOnly func(int) bool) (d dependencies, isEvaluable bool) {
	visited := map[*symbolic.Symbol]bool{}
	for _, root := range roots {
		if !d.addSymbol(root, isReadOnly, visited) {
			return d, false
		}
	}
	return d, true
}

// AllAxes is the axis argument of NewSite that requests the complete element index.
const AllAxes = -1

// NewSite prepares the evaluation of the index on axis of summary.Sites[siteIndex], or returns nil if that is
// impossible. summary must come from symbolic.ExecuteWithLoads. isReadOnly reports whether the launch leaves a buffer
// parameter unmodified. With AllAxes, the result includes every guard condition that can be evaluated.
func NewSite(summary *symbolic.Summary, siteIndex, axis int, isReadOnly func(parameter int) bool) *Site {
	s := &Site{Site: &summary.Sites[siteIndex], SiteIndex: siteIndex, isExact: true}
	roots := slices.Clone(s.Indices[:])
	if axis != AllAxes {
		roots = roots[axis : axis+1]
	}
	var isEvaluable bool
	s.dependencies, isEvaluable = collectDependencies(roots, isReadOnly)
	if !isEvaluable || s.Buffer.Op != ir.Const {
		return nil
	}
	for _, cond := range s.Guard.Conditions {
		extended, isEvaluable := collectDependencies(append(roots, cond), isReadOnly)
		// A condition on additional loads or fields would invalidate the cached result whenever they change.
		addsDependency := len(extended.loads) != len(s.loads) || len(extended.counters) != len(s.counters) ||
			slices.ContainsFunc(extended.uniforms[len(s.uniforms):], (*symbolic.Symbol).DependsOnField)
		if !isEvaluable || addsDependency && axis != AllAxes {
			s.isExact = false
			continue
		}
		roots = append(roots, cond)
		s.dependencies = extended
		if !cond.IsIterationMarker() {
			s.conditions = append(s.conditions, cond)
		}
	}
	s.roots = roots
	return s
}

// FindIndexLoads returns the indices in summary.Sites of the earlier sites whose results s depends on.
func (s *Site) FindIndexLoads(summary *symbolic.Summary) (siteIndices []int) {
	for i := range s.SiteIndex {
		if result := summary.Sites[i].Result; result != nil && slices.Contains(s.loads, result) {
			siteIndices = append(siteIndices, i)
		}
	}
	return siteIndices
}
