package inspector

import (
	"testing"

	"github.com/skein/skein/internal/comm"
	"github.com/skein/skein/internal/compiler/indirect"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/runtime/internal/buffer"
)

func newCacheFixture() (*Inspector, *Launch, *indirect.AccessGroup) {
	launch := &Launch{Buffers: []*buffer.Record{{ID: 7}}}
	return New(comm.Topology{Ranks: 1}, false, 1, nil), launch, &indirect.AccessGroup{IndexParameters: []int{0}}
}

func TestWriteToIndexBufferEvictsEntries(t *testing.T) {
	in, launch, accesses := newCacheFixture()
	key := []byte("key")
	added := in.addEntry(in.findGroup(launch, accesses), key, 0)
	added.schedules = []*commSchedule{{CommSchedule: &kernel.CommSchedule{ID: -5}}}
	if in.findGroup(launch, accesses).findEntry(key, 0, 1) != added {
		t.Fatal("the entry is missing before the write")
	}
	launch.Buffers[0].Version++
	if in.findGroup(launch, accesses).findEntry(key, 0, 2) != nil {
		t.Error("the entry is still cached after the write")
	}
	if evicted := in.TakeEvicted(); len(evicted) != 1 || evicted[0].ID != -5 {
		t.Errorf("evicted = %v, expected schedule -5", evicted)
	}
}

func TestInspectionStopsAfterMissesAndResumesOnRepeat(t *testing.T) {
	in, launch, accesses := newCacheFixture()
	group := in.findGroup(launch, accesses)
	for i := range byte(maxGroupMisses) {
		in.BeginSubmission()
		if !group.shouldInspect([]byte{i}, 0, in.submission) {
			t.Fatalf("key %d was skipped", i)
		}
		in.addEntry(group, []byte{i}, 0)
	}
	if group.shouldInspect([]byte("new"), 0, in.submission+1) {
		t.Error("a new key was inspected after maxGroupMisses")
	}
	if !group.shouldInspect([]byte("new"), 0, in.submission+2) {
		t.Error("a repeated key was skipped")
	}
}
