package mpi

import "strings"

// ThreadLevel is the level of thread support to request from MPI.
type ThreadLevel int

// Skein's own calls need only ThreadSerialized. With ThreadMultiple, Open MPI drops a UCX
// that was built without threads, so ThreadAuto requests it only if the program links MPI itself.
const (
	ThreadAuto ThreadLevel = iota
	ThreadSerialized
	ThreadMultiple
)

// ParseThreadLevel parses a value of SKEIN_MPI_THREAD_LEVEL.
func ParseThreadLevel(text string) (level ThreadLevel, ok bool) {
	level, ok = map[string]ThreadLevel{"auto": ThreadAuto, "serialized": ThreadSerialized,
		"multiple": ThreadMultiple}[strings.ToLower(text)]
	return level, ok
}

// needsMultiple must be called before the bridge loads MPI.
func (level ThreadLevel) needsMultiple() bool {
	return level == ThreadMultiple || level == ThreadAuto && isLibraryLoaded("libmpi")
}
