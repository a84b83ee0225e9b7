package indirect

import (
	"encoding/binary"
	"slices"

	"github.com/skein/skein/internal/compiler/ir"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

// AccessGroup is a set of indirect accesses to one buffer, whose indices are computed from index buffers that the
// launch does not write.
type AccessGroup struct {
	GroupSpec
	// RowAxis is the axis that indexes the buffer's rows.
	RowAxis int
	// IndexParameters contains the first parameter bound to each index buffer.
	IndexParameters []int
	// NarrowsRegions is set if the inspection result replaces the statically computed regions.
	NarrowsRegions bool
	// AllowsGhosts is set if the inspection result may list rows outside its dense range.
	AllowsGhosts bool

	uniforms []*symbolic.Symbol
	loads    []indexLoad
	// signature is equal for groups of one kernel that evaluate the same indices.
	signature []byte
}

// GroupSpec contains the inputs of NewAccessGroup.
type GroupSpec struct {
	// Summary is the result of symbolic.ExecuteWithLoads to which Sites belong.
	Summary *symbolic.Summary
	Sites   []*Site
	// Parameter is the first parameter bound to the accessed buffer.
	Parameter int
	// Buffer is the extent of the accessed buffer, and Range the items of the launch.
	Buffer, Range grid.Box
	// Aliases maps each parameter to the first parameter bound to the same buffer.
	Aliases []int
	// Depth is 1 if the index loads need no inspection, and otherwise 1 more than the depth of their groups.
	Depth int
	// RequiresInjectivity is set if the inspection must prove that no store races with another item's access.
	RequiresInjectivity bool
}

// Footprint describes the elements that one load site reads.
type Footprint interface {
	// ComputeBoundingBox returns a box that contains the elements that items read.
	ComputeBoundingBox(items grid.Box) grid.Box
	// AppendKey appends bytes that determine the results of ComputeBoundingBox to key.
	AppendKey(key []byte) []byte
}

// Launch supplies the values of one launch to an AccessGroup.
type Launch interface {
	// EvaluateUniforms returns the registers of summary, which remain valid until the next call.
	EvaluateUniforms(summary *symbolic.Summary) []int64
	// GetInspectionResult returns the result for the launch's group at groupIndex, or nil.
	GetInspectionResult(groupIndex int) *InspectionResult
}

// NoGroup is the group index of a load that is not inspected.
const NoGroup = -1

// indexLoad is a site that reads an index buffer.
type indexLoad struct {
	// source is an index into AccessGroup.IndexParameters.
	source    int
	footprint Footprint
	// groupIndex is the index of the group that contains the site, or NoGroup.
	groupIndex int
}

// GetRowAxis returns the outermost axis on which size exceeds 1, or the last axis.
func GetRowAxis(size grid.Point) int {
	axis := 0
	for axis < grid.Axes-1 && size[axis] == 1 {
		axis++
	}
	return axis
}

// NewAccessGroup returns the group for spec. describeLoad returns the footprint and the group index of a site that
// loads indices.
func NewAccessGroup(spec GroupSpec, describeLoad func(siteIndex int) (Footprint, int)) *AccessGroup {
	g := &AccessGroup{GroupSpec: spec, RowAxis: GetRowAxis(spec.Buffer.Max), NarrowsRegions: true}
	g.Aliases = slices.Clone(spec.Aliases)
	for _, site := range g.Sites {
		g.uniforms = append(g.uniforms, site.uniforms...)
		for _, siteIndex := range site.FindIndexLoads(g.Summary) {
			parameter := g.Aliases[g.Summary.Sites[siteIndex].Result.Value]
			if !slices.Contains(g.IndexParameters, parameter) {
				g.IndexParameters = append(g.IndexParameters, parameter)
			}
			footprint, groupIndex := describeLoad(siteIndex)
			g.loads = append(g.loads, indexLoad{slices.Index(g.IndexParameters, parameter), footprint, groupIndex})
		}
	}
	g.signature = g.computeSignature()
	return g
}

func (g *AccessGroup) computeSignature() (signature []byte) {
	for _, site := range g.Sites {
		for _, root := range site.roots {
			signature = binary.AppendUvarint(signature, uint64(root.ID))
		}
		signature = appendBools(append(signature, 0), g.RequiresInjectivity && site.Kind == ir.Store)
	}
	// An inspection reads only the index elements that the launch loads, so it depends on the guards of those loads.
	for _, load := range g.loads {
		signature = load.footprint.AppendKey(appendInts(signature, load.source, load.groupIndex))
	}
	for parameter, first := range g.Aliases {
		signature = appendInts(signature, slices.Index(g.IndexParameters, first)*(parameter+1))
	}
	size := g.Buffer.Max
	signature = appendInts(signature, size[g.RowAxis], g.RowAxis)
	if g.RequiresInjectivity {
		signature = appendInts(signature, size[1], size[2])
	}
	return signature
}

// RestrictToRaceCheck makes the inspection of g only check injectivity, independently of other groups.
func (g *AccessGroup) RestrictToRaceCheck() {
	g.NarrowsRegions = false
	for i := range g.loads {
		g.loads[i].groupIndex = NoGroup
	}
}

// AppendKey appends to key everything that the inspection result depends on, except the contents of the index buffers
// and the partition.
func (g *AccessGroup) AppendKey(key []byte, launch Launch) []byte {
	registers := launch.EvaluateUniforms(g.Summary)
	key = append(appendBools(key, g.AllowsGhosts, g.NarrowsRegions, g.RequiresInjectivity), g.signature...)
	for _, uniform := range g.uniforms {
		key = binary.AppendVarint(key, registers[uniform.Register])
	}
	for _, load := range g.loads {
		var resultID int64
		if result := launch.GetInspectionResult(load.groupIndex); result != nil {
			resultID = result.ID
		}
		key = binary.AppendVarint(key, resultID)
	}
	return key
}

// HasDependencies reports whether results, indexed by group, contains the result of every group that g depends on.
func (g *AccessGroup) HasDependencies(results []*InspectionResult) bool {
	for _, load := range g.loads {
		if load.groupIndex != NoGroup && results[load.groupIndex] == nil {
			return false
		}
	}
	return true
}

// ComputeLoadedBox returns a box that contains the elements that items read from the buffer of
// g.IndexParameters[source]. results is indexed by group.
func (g *AccessGroup) ComputeLoadedBox(source int, items grid.Box, results []*InspectionResult) (boundingBox grid.Box) {
	for _, load := range g.loads {
		if load.source != source {
			continue
		}
		box := load.footprint.ComputeBoundingBox(items)
		if load.groupIndex != NoGroup && results[load.groupIndex] != nil {
			box = box.Intersect(results[load.groupIndex].ComputeDenseRange(items))
		}
		boundingBox = boundingBox.BoundingBox(box)
	}
	return boundingBox
}

func appendInts(key []byte, values ...int) []byte {
	for _, value := range values {
		key = binary.AppendVarint(key, int64(value))
	}
	return key
}

func appendBools(key []byte, values ...bool) []byte {
	for _, value := range values {
		if value {
			key = append(key, 1)
		} else {
			key = append(key, 0)
		}
	}
	return key
}
