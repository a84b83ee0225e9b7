package mapping

import (
	"slices"
	"testing"
)

func newTestDevices() []Device {
	return []Device{
		{Index: 0, Kind: "cpu", Weight: 1},
		{Index: 1, Kind: "cuda", Weight: 8, Memory: ZeroCopy},
		{Index: 2, Kind: "go", Weight: 2},
	}
}

func TestOfKindFiltersWithoutModifyingInput(t *testing.T) {
	devices := newTestDevices()
	actual := OfKind(devices, "go", "cuda")
	if expected := newTestDevices()[1:]; !slices.Equal(actual, expected) {
		t.Errorf("OfKind returned %v, expected %v", actual, expected)
	}
	if !slices.Equal(devices, newTestDevices()) {
		t.Errorf("OfKind modified its argument to %v", devices)
	}
}

func TestDefaultUsesDeviceWeightsAndMemory(t *testing.T) {
	var mapper Mapper = Default{}
	task := Task{Devices: newTestDevices()}
	chosen := mapper.Choose(task)
	if !slices.Equal(chosen, task.Devices) {
		t.Fatalf("Choose returned %v, expected all devices", chosen)
	}
	weights := mapper.SliceOverDevices(task, chosen[1:]).Weights
	if expected := []float64{8, 2}; !slices.Equal(weights, expected) {
		t.Errorf("weights are %v, expected %v", weights, expected)
	}
	for _, device := range chosen {
		if memory := mapper.Place(task, Use{}, device); memory != device.Memory {
			t.Errorf("device %d: Place returned %d, expected %d", device.Index, memory, device.Memory)
		}
	}
}
