package cuda

import (
	"slices"
	"strings"
	"testing"
)

func TestChooseNVRTCMatchesTheGPUAndTheDriver(t *testing.T) {
	v120 := &NVRTC{version: 12000, archs: []int32{70, 80, 90}}
	v126 := &NVRTC{version: 12060, archs: []int32{70, 80, 90}}
	v129 := &NVRTC{version: 12090, archs: []int32{70, 80, 90, 100}}
	v130 := &NVRTC{version: 13000, archs: []int32{75, 80, 90, 100, 120}}
	for name, test := range map[string]struct {
		candidates          []*NVRTC
		driverVersion, arch int
		expected            *NVRTC
		expectedError       string
	}{
		"first with machine code":  {[]*NVRTC{v130, v126}, 13000, 90, v130, ""},
		"Volta needs version 12":   {[]*NVRTC{v130, v126}, 13000, 70, v126, ""},
		"machine code before PTX":  {[]*NVRTC{v126, v129}, 12090, 100, v129, ""},
		"PTX for a newer GPU":      {[]*NVRTC{v126, v129}, 13000, 120, v129, ""},
		"newer minor version":      {[]*NVRTC{v129}, 12040, 90, v129, ""},
		"PTX that a driver loads":  {[]*NVRTC{v129, v126}, 12080, 120, v126, ""},
		"no compiler for Volta":    {[]*NVRTC{v130}, 13000, 70, nil, "NVRTC 13.0 supports only sm_75 and later"},
		"newer major version":      {[]*NVRTC{v130}, 12060, 90, nil, "too new for the driver"},
		"small parameter space":    {[]*NVRTC{v120}, 12060, 90, nil, "older than 12.1"},
		"no compiler is installed": {nil, 12060, 90, nil, "SKEIN_NVRTC"},
	} {
		chosen, err := chooseNVRTC(slices.Values(test.candidates), test.driverVersion, test.arch)
		if chosen != test.expected || chosen == nil && !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%s: got %+v and error %v, expected %+v and %q",
				name, chosen, err, test.expected, test.expectedError)
		}
	}
}
