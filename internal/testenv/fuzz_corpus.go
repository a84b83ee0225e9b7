package testenv

import (
	"math/rand/v2"
	"slices"
	"testing"
)

var fuzzInsertions = []string{
	"", "", " ", "\n", "\r", "-", "0", "1", "7", ".", "e", ",", "%", "#", "\x00", "\xff",
	"2147483647", "99999999999999999999",
}

// SeedFuzzCorpus adds valid to the corpus of f, and mutantCount copies with 1 to 3 pseudorandom edits each.
// This makes go test without -fuzz a short, deterministic fuzzing run.
func SeedFuzzCorpus(f *testing.F, valid []byte, mutantCount int) {
	f.Add(valid)
	r := rand.New(rand.NewPCG(1, uint64(len(valid))))
	for range mutantCount {
		data := slices.Clone(valid)
		for range 1 + r.IntN(3) {
			// Most edits to a header fail parsing immediately, so the offset is biased towards the end.
			start := max(r.IntN(len(data)+1), r.IntN(len(data)+1))
			end := min(start+[]int{0, 1, 1, 2, len(data)}[r.IntN(5)], len(data))
			data = slices.Replace(data, start, end, []byte(fuzzInsertions[r.IntN(len(fuzzInsertions))])...)
		}
		f.Add(data)
	}
}
