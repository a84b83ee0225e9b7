package grid

import "testing"

func TestDigestsOfSmallValuesAreDistinct(t *testing.T) {
	seen := map[Digest][2]int{}
	for start := range 200 {
		for value := range 200 {
			digest := Digest(start).With(value)
			if other, known := seen[digest]; known {
				t.Fatalf("Digest(%d).With(%d) equals Digest(%d).With(%d)", start, value, other[0], other[1])
			}
			seen[digest] = [2]int{start, value}
		}
	}
}
