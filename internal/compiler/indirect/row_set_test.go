package indirect

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRequirementCoversRowSet(t *testing.T) {
	const rowCount = 3 * rowsPerPage
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		sets := [2]rowSet{newRowSet(rowCount), newRowSet(rowCount)}
		expected := map[int]bool{}
		for i := range 20 {
			lo := random.IntN(rowCount - 200)
			hi := lo + 1 + random.IntN(200)
			sets[i%2].addRange(lo, hi)
			for row := lo; row < hi; row++ {
				expected[row] = true
			}
		}
		sets[0].addSet(sets[1])
		requirement := sets[0].computeRequirement(2, true)
		lo, hi := requirement.DenseRange.Min[2], requirement.DenseRange.Max[2]
		isInDenseRange := func(row int) bool { return lo <= row && row < hi }
		ghostRows := slices.DeleteFunc(slices.Sorted(maps.Keys(expected)), isInDenseRange)
		if !slices.Equal(requirement.GhostRows, ghostRows) {
			t.Fatalf("seed %d: ghost rows are %v, expected %v", seed, requirement.GhostRows, ghostRows)
		}
		if transferred := hi - lo + len(ghostRows); 8*transferred > 9*len(expected) {
			t.Errorf("seed %d: %d rows are transferred for %d accessed rows", seed, transferred, len(expected))
		}
	}
}
