package indirect_test

import (
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/compiler/lower/lowertest"
	"github.com/skein/skein/internal/compiler/symbolic"
	"github.com/skein/skein/internal/grid"
)

const rowCount = 1000

func newBox(length int) grid.Box { return grid.NewBoxFromSize(grid.Point{1, 1, length}) }

// testLaunch binds parameter 0 (A) to rowCount elements, and parameter 1 (B) to indices.
type testLaunch struct{ indices []int }

func (l testLaunch) EvaluateUniforms(summary *symbolic.Summary) []int64 {
	return summary.EvaluateUniforms(nil, make([]byte, 24), []grid.Point{{1, 1, rowCount}, {1, 1, len(l.indices)}})
}

func (testLaunch) GetInspectionResult(int) *indirect.InspectionResult { return nil }

// identityFootprint maps each item to the element with its index.
type identityFootprint struct{}

func (identityFootprint) ComputeBoundingBox(items grid.Box) grid.Box { return items }
func (identityFootprint) AppendKey(key []byte) []byte                { return key }

// newLastSite returns the last access of body, assuming that only parameter 1 is read-only.
func newLastSite(t *testing.T, body string, axis int) (*symbolic.Summary, *indirect.Site) {
	t.Helper()
	summary := symbolic.ExecuteWithLoads(lowertest.MustTranslateBody(t, body))
	isReadOnly := func(parameter int) bool { return parameter == 1 }
	return summary, indirect.NewSite(summary, len(summary.Sites)-1, axis, isReadOnly)
}

// newInspection returns an inspection of the last access of body, which must access A, over itemCount items.
func newInspection(t *testing.T, body string, axis, itemCount int, indices []int) *indirect.Inspection {
	t.Helper()
	summary, site := newLastSite(t, body, axis)
	group := indirect.NewAccessGroup(indirect.GroupSpec{
		Summary: summary, Sites: []*indirect.Site{site}, Buffer: newBox(rowCount), Range: newBox(itemCount),
		Aliases: []int{0, 1}, Depth: 1,
	}, func(int) (indirect.Footprint, int) { return identityFootprint{}, indirect.NoGroup })
	group.AllowsGhosts = true
	inspection := group.NewInspection(testLaunch{indices})
	box := newBox(len(indices))
	array := &grid.Array{Data: unsafe.Pointer(&indices[0]), Box: box, ElemSize: 8}
	inspection.Sources[0] = indirect.IndexSource{Array: array, Box: box}
	return inspection
}

func TestComputeRequirement(t *testing.T) {
	for _, test := range []struct {
		name, body        string
		indices           []int
		expectedRange     [2]int
		expectedGhostRows []int
	}{
		{"gather", `_ = k.A.At(k.B.At(i))`, []int{11, 900, 10, 12}, [2]int{10, 13}, []int{900}},
		{"out of bounds", `_ = k.A.At(k.B.At(i))`, []int{-1, 5, 6, rowCount}, [2]int{5, 7}, nil},
		{"guard", `if j := k.B.At(i); j < 100 { _ = k.A.At(j) }`, []int{1, 2, 500, 3}, [2]int{1, 4}, nil},
		{"CSR rows", `for j, end := k.B.At(i), k.B.At(i+1); j < end; j++ { _ = k.A.At(j) }`,
			[]int{20, 25, 25, 30, 42}, [2]int{20, 42}, nil},
		{"iteration limit", `for j := range k.B.At(i) { _ = k.A.At(j / 2) }`,
			[]int{1 << 40, 0, 0, 0}, [2]int{0, rowCount}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			actual := newInspection(t, test.body, 2, 4, test.indices).ComputeRequirement(newBox(4), 2)
			denseRange := [2]int{actual.DenseRange.Min[2], actual.DenseRange.Max[2]}
			if denseRange != test.expectedRange || !slices.Equal(actual.GhostRows, test.expectedGhostRows) {
				t.Errorf("rows are %v and %v, expected %v and %v",
					denseRange, actual.GhostRows, test.expectedRange, test.expectedGhostRows)
			}
		})
	}
}

func TestNewSiteRejectsUnevaluableIndices(t *testing.T) {
	for _, body := range []string{
		`_ = k.A.At(int(float64(i) * 1.5))`,
		`_ = k.B.At(k.A.At(i))`,
		`j := i; for range k.N { j = k.B.At(j) }; _ = k.A.At(j)`,
	} {
		if _, site := newLastSite(t, body, 2); site != nil {
			t.Errorf("%s: NewSite succeeded, expected nil", body)
		}
	}
}

func TestFindRace(t *testing.T) {
	findRace := func(indices ...int) error {
		inspection := newInspection(t, `k.A.Set(k.B.At(i), 1)`, indirect.AllAxes, len(indices), indices)
		var accesses []indirect.ElementAccess
		recordAccess := func(a indirect.ElementAccess) { accesses = append(accesses, a) }
		if err := inspection.ForEachAccess(inspection.Range, recordAccess); err != nil {
			t.Fatal(err)
		}
		return inspection.FindRace(accesses)
	}
	if err := findRace(3, 1, 2, 0); err != nil {
		t.Errorf("a permutation has the race %v", err)
	}
	const expected = "A.Set of item [1] collides with A.Set of item [3]"
	if err := findRace(3, 7, 2, 7); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("error is %v, expected %q", err, expected)
	}
}
