package config

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	deviceWeightSyntax = "a comma-separated list of positive numbers, one for each device, or of KIND=NUMBER"
	byteCountSyntax    = "a positive number of bytes, with any unit from kB to TB or from KiB to TiB"
)

// DeviceWeight is an entry of SKEIN_DEVICE_WEIGHTS. If Kind is empty, it applies to the device with the entry's index.
type DeviceWeight struct {
	Kind   string
	Weight float64
}

func parseDeviceWeights(list string) (weights []DeviceWeight, isValid bool) {
	for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
		kind, number, hasKind := strings.Cut(entry, "=")
		if !hasKind {
			kind, number = "", entry
		}
		weight, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		weights = append(weights, DeviceWeight{strings.TrimSpace(kind), weight})
		if err != nil || !(weight > 0) || math.IsInf(weight, 0) || hasKind != (weights[0].Kind != "") {
			return nil, false
		}
	}
	return weights, true
}

// GPUAwareMode is SKEIN_GPU_AWARE_MPI, which decides when device pointers are passed to MPI.
type GPUAwareMode int

// The values auto, on and off.
const (
	GPUAwareIfVerified GPUAwareMode = iota
	GPUAwareIfReported
	GPUAwareNever
)

func parseGPUAwareMode(text string) (GPUAwareMode, bool) {
	switch isOn, isBoolean := booleans[strings.ToLower(text)]; {
	case !isBoolean:
		return GPUAwareIfVerified, strings.EqualFold(text, "auto")
	case isOn:
		return GPUAwareIfReported, true
	default:
		return GPUAwareNever, true
	}
}

// parseByteCount rejects the ambiguous forms that humanize accepts: "8G" may mean GB or GiB, and "1,5GB" 1.5 or 15.
func parseByteCount(text string) (int64, bool) {
	const maxByteCount = 1 << 58
	if count, err := strconv.ParseFloat(text, 64); err == nil {
		return int64(count), 1 <= count && count <= maxByteCount
	}
	count, err := humanize.ParseBytes(text)
	isUnambiguous := strings.HasSuffix(strings.ToLower(text), "b") && !strings.Contains(text, ",")
	return int64(count), err == nil && isUnambiguous && 1 <= count && count <= maxByteCount
}
