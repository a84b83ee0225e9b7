package devices

import (
	"strings"
	"testing"
)

func TestParseSelection(t *testing.T) {
	selection, err := ParseSelection("CPU, cuda:2,sycl")
	if err != nil || len(selection) != 3 {
		t.Fatalf("selection = %v, error = %v", selection, err)
	}
	if selection[0].kind != "cpu" || selection[1].index != 2 || selection[2].index != rankShare {
		t.Errorf("selection = %v", selection)
	}
	for _, list := range []string{"gpu", "cpu:0", "cuda:-1", "cpu,", strings.Repeat("go,", 63) + "go"} {
		_, err := ParseSelection(list)
		if err == nil || !strings.Contains(err.Error(), "cpu, go, cuda, cuda:INDEX, sycl and sycl:INDEX") {
			t.Errorf("ParseSelection(%q) returned the error %v; expected the valid forms", list, err)
		}
	}
}
