// Package cachecheck is a test mode in which the runtime's caches recompute their
// value on each hit. A key that omits an input then causes a panic, not a wrong result.
package cachecheck

import (
	"fmt"
	"os"
	"reflect"
	"sync/atomic"
)

// Enabled turns the mode on. It starts as true if TEST_VERIFY_CACHES is set. It must
// not change during a run, and must be equal on all ranks.
var Enabled atomic.Bool

func init() { Enabled.Store(os.Getenv("TEST_VERIFY_CACHES") != "") }

// Compare panics unless cached is deeply equal to recomputed.
func Compare[T any](cacheName string, cached, recomputed T) {
	if !reflect.DeepEqual(cached, recomputed) {
		Fail(cacheName, cached, recomputed)
	}
}

// Fail panics with both values of a stale entry.
func Fail[T any](cacheName string, cached, recomputed T) {
	panic(fmt.Sprintf("stale entry in the %s cache:\n    cached %+v\nrecomputed %+v", cacheName, cached, recomputed))
}
