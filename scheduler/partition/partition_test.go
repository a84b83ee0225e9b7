package partition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/grid"
)

var (
	line     = grid.NewBoxFromSize(grid.Point{1, 1, 120})
	lastAxis = Constraints{Splittable: [grid.Axes]bool{2: true}}
)

// formatDeviceChunks returns "device:min-max" for each device chunk of p, on the last axis.
func formatDeviceChunks(p Partition) string {
	var chunks []string
	for _, chunk := range p.DeviceChunks {
		chunks = append(chunks, fmt.Sprintf("%d:%d-%d", chunk.Device, chunk.Items.Min[2], chunk.Items.Max[2]))
	}
	return strings.Join(chunks, " ")
}

func TestSplitRange(t *testing.T) {
	cyclic := &MappingDecision{OverRanks: Slicing{Rounds: 2}, Devices: []int{0}}
	weighted := &MappingDecision{OverDevices: Slicing{Weights: []float64{1, 3}}, Devices: []int{2, 5}}
	for _, test := range []struct {
		name        string
		policy      Policy
		constraints Constraints
		expected    string
	}{
		{"ranks", Policy{Rank: 1, Ranks: 3, Devices: 1}, lastAxis, "0:40-80"},
		{"ranks and devices", Policy{Rank: 1, Ranks: 2, Devices: 2}, lastAxis, "0:60-90 1:90-120"},
		{"oversubscription", Policy{Ranks: 1, Devices: 1, Oversubscribe: 2}, lastAxis, "0:0-60 0:60-120"},
		{"unsplittable", Policy{Ranks: 2, Devices: 2}, Constraints{}, "0:0-120"},
		{"unsplit axis", Policy{Rank: 1, Ranks: 2, Devices: 1, UnsplitAxes: [grid.Axes]bool{2: true}}, lastAxis, ""},
		{"first rank", Policy{Rank: 1, Ranks: 2, Devices: 1, FirstRank: 1}, Constraints{}, "0:0-120"},
		{"block-cyclic", Policy{Ranks: 2, Decision: cyclic}, lastAxis, "0:0-30 0:60-90"},
		{"one chunk per rank", Policy{Ranks: 2, Decision: cyclic}, Constraints{lastAxis.Splittable, true}, "0:0-60"},
		{"weights", Policy{Ranks: 1, Decision: weighted}, lastAxis, "2:0-30 5:30-120"},
		{"grain", Policy{Ranks: 1, Decision: weighted, Grain: grid.Point{2: 16}}, lastAxis, "2:0-32 5:32-120"},
		{"unsplittable with weights", Policy{Ranks: 1, Decision: weighted}, Constraints{}, "5:0-120"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p, err := SplitRange(line, &test.policy, test.constraints)
			if actual := formatDeviceChunks(p); err != nil || actual != test.expected {
				t.Errorf("device chunks are %q with error %v, expected %q", actual, err, test.expected)
			}
		})
	}
}

func TestDeviceChunksCoverRangeExactlyOnce(t *testing.T) {
	items := grid.Box{Min: grid.Point{1, 2, 3}, Max: grid.Point{4, 13, 20}}
	constraints := Constraints{Splittable: [grid.Axes]bool{true, true, true}}
	for rankCount := 1; rankCount <= 12; rankCount++ {
		var boxes grid.Region
		for rank := range rankCount {
			p, err := SplitRange(items, &Policy{Rank: rank, Ranks: rankCount, Devices: 3}, constraints)
			if err != nil {
				t.Fatal(err)
			}
			for _, chunk := range p.DeviceChunks {
				boxes = append(boxes, chunk.Items)
			}
		}
		if boxes.Volume() != items.Volume() || !grid.Union(boxes).ContainsRegion(grid.Region{items}) {
			t.Errorf("%d ranks: chunks %v do not partition %v", rankCount, boxes, items)
		}
	}
}

func TestRequiresAllRanks(t *testing.T) {
	policy := Policy{Ranks: 4, Devices: 1, RequiresAllRanks: true}
	if _, err := SplitRange(line, &policy, lastAxis); err != nil {
		t.Error(err)
	}
	if _, err := SplitRange(line, &policy, Constraints{}); err == nil {
		t.Error("an unsplittable range was accepted for 4 ranks")
	}
}

func TestExpandChunkMovesOnlyOuterFaces(t *testing.T) {
	p, _ := SplitRange(line, &Policy{Rank: 1, Ranks: 3, Devices: 2}, lastAxis)
	const expected = "0:38-60 1:60-82"
	if actual := formatDeviceChunks(p.ExpandChunk(line.Slice(2, 38, 82))); actual != expected {
		t.Errorf("device chunks are %q, expected %q", actual, expected)
	}
	if actual := formatDeviceChunks(p); actual != "0:40-60 1:60-80" {
		t.Errorf("ExpandChunk modified its receiver to %q", actual)
	}
}

func TestAppendKeyDistinguishesPolicies(t *testing.T) {
	indices := map[string]int{}
	for i, policy := range []Policy{
		{}, {FirstRank: 1}, {Oversubscribe: 2}, {RequiresAllRanks: true}, {Grain: grid.Point{2: 8}},
		{UnsplitAxes: [grid.Axes]bool{0: true}}, {UnsplitAxes: [grid.Axes]bool{2: true}},
		{Weights: &grid.Weights{ID: 1}}, {Weights: &grid.Weights{ID: 2}},
	} {
		key := string(policy.AppendKey(nil))
		if other, exists := indices[key]; exists {
			t.Errorf("policies %d and %d have the same key", other, i)
		}
		indices[key] = i
	}
}
