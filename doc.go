// Package skein runs a Go program with sequential semantics on all available cores, GPUs and nodes.
//
// A program passes a function to [Run]. The function creates buffers, which are virtual arrays, and submits kernels
// over ranges of items. A kernel is a struct of buffers and plain values with a method Run. Skein parses that method's
// source, which the package registers with [RegisterSource], infers which elements each item accesses, and compiles it
// for the available devices.
//
// The following rules apply to the whole API.
//
// Every rank makes the same calls. Creating a buffer, submitting, Fence and
// [Queue.Wait] are collective, and kernel fields and From slices must be equal on
// all ranks.
//
// Errors are sticky, so submission returns none. After a failure, later submissions do nothing, and no wait on any rank
// returns data that depends on the failed work. [Queue.Wait] and [Run] report the failure on every rank, with its file
// and line.
//
// A program either fails or gives a result that is bitwise identical to running its tasks sequentially in plain Go with
// no fused multiply-add. The exceptions are the order of a float reduction, which depends only on the range and the
// number of ranks and devices; the order in which items Add floats to one element; the last bits of transcendental
// functions, which differ between back ends; and behavior that is implementation-defined in Go.
//
// Indices are in row-major order: the last one is contiguous in memory.
package skein
