package submit

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/mapping"
	"github.com/skein/skein/runtime/devices"
	"github.com/skein/skein/runtime/internal/buffer"
	"github.com/skein/skein/scheduler/partition"
)

const maxRounds = 64

// appendMappingKey extends b's signature with the inputs of the mapper that the analysis does not depend on.
func (s *Submitter) appendMappingKey(b *binder, call *kernel.Call) {
	start := len(b.Signature)
	appendText := func(text string) {
		b.Signature = binary.AppendUvarint(append(b.Signature, 0xff), uint64(len(text)))
		b.Signature = append(b.Signature, text...)
	}
	if s.Mapper != nil {
		appendText(call.Name)
		b.Signature = append(b.Signature, byte(b.dims))
	}
	for _, kind := range b.deviceKinds {
		appendText(kind)
	}
	b.MappingKey = b.Signature[start:]
}

func (s *Submitter) getMapper() mapping.Mapper {
	if s.Mapper == nil {
		return mapping.Default{}
	}
	return s.Mapper
}

func (s *Submitter) describeTask(name string, dims int, items grid.Box) mapping.Task {
	t := mapping.Task{Name: name, Rank: s.Topology.Rank, Ranks: s.Topology.Ranks}
	t.Devices = slices.Clone(s.Devices.Descriptions)
	for axis := grid.Axes - dims; axis < grid.Axes; axis++ {
		t.Size = append(t.Size, max(items.Len(axis), 0))
	}
	return t
}

// mapAndAnalyze asks the mapper how to split b's launch, analyzes it, and asks the mapper where to place its buffers.
func (s *Submitter) mapAndAnalyze(
	b *binder, call *kernel.Call, analyze analyzeFunc,
) (*access.LaunchAnalysis, *kernel.Variant, error) {
	isHostTask := call.HostFunc != nil && !call.Native
	policy := &b.Parameters.Policy
	if isHostTask && b.deviceKinds != nil {
		return nil, nil, fmt.Errorf("%s runs on the host, and takes no skein.OnDevices; use a native task", call.Name)
	}
	if policy.RequiresAllRanks {
		return analyze()
	}
	t := s.describeTask(call.Name, b.dims, b.Parameters.Range)
	if b.deviceKinds != nil {
		t.Devices = mapping.OfKind(t.Devices, b.deviceKinds...)
		if len(t.Devices) == 0 {
			return nil, nil, fmt.Errorf("%s is to run on devices of the kinds %q, but this rank has only %q; "+
				"add one to SKEIN_DEVICES, or name more kinds", call.Name, b.deviceKinds, s.Devices.ListNames())
		}
	}
	// Launches with equal inputs to the mapper may share an inspection, and so must have equal device chunks.
	key := string(strconv.AppendBool(slices.Concat(b.MappingKey, kernel.Bytes(t.Size)), isHostTask))
	var err error
	if policy.Decision, err = s.findDecision(b, key, t, isHostTask); err != nil {
		return nil, nil, fmt.Errorf("for %s, the mapper %w", call.Name, err)
	}
	analysis, variant, err := analyze()
	if err == nil && !isHostTask {
		err = s.placeBuffers(t, b, analysis, variant)
	}
	return analysis, variant, err
}

// findDecision returns b's cached decision for key, and calls the mapper on a miss.
func (s *Submitter) findDecision(
	b *binder,
	key string,
	t mapping.Task,
	isHostTask bool,
) (*partition.MappingDecision, error) {
	if b.decisions[key] == nil {
		decision, err := s.callMapper(t, isHostTask)
		if err != nil {
			return nil, err
		}
		b.decisions.Put(key, decision)
	}
	return b.decisions[key], nil
}

func (s *Submitter) callMapper(t mapping.Task, isHostTask bool) (decision *partition.MappingDecision, err error) {
	mapper := s.getMapper()
	decision = &partition.MappingDecision{Devices: []int{0}}
	if decision.OverRanks, err = validateSlicing(mapper.SliceOverRanks(t), s.Topology.Ranks, "ranks"); err != nil {
		return nil, err
	}
	if isHostTask {
		// A host task may rely on running once on each rank.
		decision.OverRanks.Rounds = 1
		return decision, nil
	}
	offered := slices.Clone(t.Devices)
	chosen := mapper.Choose(t)
	if decision.Devices, err = devices.ValidateChoice(chosen, offered); err != nil {
		return nil, err
	}
	decision.OverDevices, err = validateSlicing(mapper.SliceOverDevices(t, chosen), len(chosen), "devices")
	return decision, err
}

// validateSlicing checks a slicing over ownerCount ranks or devices, which ownerKind names in the error.
func validateSlicing(s mapping.Slicing, ownerCount int, ownerKind string) (validated partition.Slicing, err error) {
	switch {
	case s.Rounds < 0 || s.Rounds > maxRounds:
		err = fmt.Errorf("asked for %d rounds over the %s, and there can be up to %d", s.Rounds, ownerKind, maxRounds)
	case s.Weights == nil:
	case len(s.Weights) != ownerCount:
		err = fmt.Errorf("gave %d weights for %d %s; give one for each", len(s.Weights), ownerCount, ownerKind)
	case !(slices.Min(s.Weights) >= 0) || slices.Max(s.Weights) == 0 || math.IsInf(slices.Max(s.Weights), 0):
		err = fmt.Errorf("gave the %s the weights %v; weights are finite, not negative, and not all zero",
			ownerKind, s.Weights)
	}
	return partition.Slicing(s), err
}

func (s *Submitter) placeBuffers(
	t mapping.Task,
	b *binder,
	analysis *access.LaunchAnalysis,
	variant *kernel.Variant,
) error {
	analysis.ZeroCopy = make([]uint64, len(analysis.Buffers))
	for i, u := range analysis.Buffers {
		record := b.Buffers[u.Parameter]
		use := mapping.Use{Bytes: record.CountBytes(), Written: len(u.Write) > 0}
		if variant != nil && u.Parameter < len(variant.Slots) {
			use.Field = variant.Slots[u.Parameter].Name
		}
		for _, device := range b.Parameters.Policy.Decision.Devices {
			switch memory := s.getMapper().Place(t, use, s.Devices.Descriptions[device]); memory {
			case mapping.DeviceMemory:
			case mapping.ZeroCopy:
				analysis.ZeroCopy[i] |= 1 << device
			default:
				return fmt.Errorf("for %s, the mapper placed %s in memory %d; "+
					"there are only mapping.DeviceMemory and mapping.ZeroCopy", t.Name, record, memory)
			}
		}
	}
	return nil
}

// SplitOverRanks returns the split among the ranks of a task with no hints,
// whose items are the indices of record, or its points if it is compact.
func (s *Submitter) SplitOverRanks(record *buffer.Record, dims int) (split grid.Split, err error) {
	launch := access.LaunchParameters{
		Range:  grid.NewBoxFromSize(record.Size),
		Policy: partition.Policy{Rank: s.Topology.Rank, Ranks: s.Topology.Ranks, Devices: 1},
	}
	if record.Layout != nil {
		launch.Range = record.Layout.Bounds
		launch.Policy.Weights = s.Inspector.FindSpaceWeights(record.Layout.Set)
	}
	t := s.describeTask("RankSplit", dims, launch.Range)
	if launch.Policy.Decision, err = s.findDecision(&s.closures, fmt.Sprint(t.Name, t.Size), t, true); err != nil {
		return split, err
	}
	analysis, err := access.HostSummary.AnalyzeLaunch(&launch)
	if err != nil {
		return split, err
	}
	s.Fingerprint.AddInts(analysis.Split.Parts[:]...)
	s.Fingerprint.AddText(string(analysis.Split.SplitPoints))
	return analysis.Split, nil
}
