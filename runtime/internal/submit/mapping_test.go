package submit

import (
	"math"
	"testing"

	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/runtime/internal/fingerprint"
)

func TestValidateSlicing(t *testing.T) {
	if _, err := validateSlicing(mapping.Slicing{Weights: []float64{0, 2}, Rounds: maxRounds}, 2, "ranks"); err != nil {
		t.Error(err)
	}
	for _, slicing := range []mapping.Slicing{
		{Rounds: -1}, {Rounds: maxRounds + 1}, {Weights: []float64{1}}, {Weights: []float64{0, 0}},
		{Weights: []float64{-1, 2}}, {Weights: []float64{math.NaN(), 1}}, {Weights: []float64{math.Inf(1), 1}},
	} {
		if _, err := validateSlicing(slicing, 2, "ranks"); err == nil {
			t.Errorf("%+v was accepted", slicing)
		}
	}
}

func TestSplitOverRanksIsEvenByDefault(t *testing.T) {
	s := &Submitter{Topology: comm.Topology{Ranks: 4}, Devices: &devices.Set{}, Fingerprint: &fingerprint.Hasher{}}
	split, err := s.SplitOverRanks(&buffer.Record{Size: grid.Point{1, 1, 4096}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	for rank := range 4 {
		if actual, expected := split.Chunk(rank), grid.NewBox1D(1024*rank, 1024*(rank+1)); actual != expected {
			t.Errorf("chunk of rank %d = %v, expected %v", rank, actual, expected)
		}
	}
}
