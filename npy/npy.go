// Package npy saves and loads buffers as NumPy's .npy files.
//
// The ranks write and read in parallel, so the file must be on a file
// system that all ranks share, and any number of ranks can load what any other
// number has saved. An element that is an array adds its axes to the shape, and
// one that is a struct has the structured dtype that NumPy makes with align=True.
//
// Like a kernel, a save or load is submitted by every rank and runs later, in
// the order of the queue's collective tasks. Its error is the run's failure.
package npy

import (
	"fmt"
	"os"
	"reflect"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
	"github.com/skein/skein/internal/parallelfile"
)

func computeLayout[T any](b skein.Buffer[T]) (skein.Buffer3[T], *layout) {
	view, dims := b.As3()
	planes, rows, cols := view.Size()
	return view, newLayout(reflect.TypeFor[T](), [3]int{planes, rows, cols}, dims)
}

// Save writes a buffer to path, with zeros for the holes of a compact buffer. It
// writes a temporary file and renames it, so a save that fails or is killed leaves
// an earlier file intact. It needs no file locks, also on NFS and Lustre.
func Save[T any](q *skein.Queue, path string, b skein.Buffer[T]) {
	defer q.SetCallSite(skein.Caller())()
	view, l := computeLayout(b)
	header, in, name := l.encodeHeader(), view.Read(skein.RankSplit()), skein.Name("saving "+path)
	var pending *parallelfile.Pending
	q.Collective(func(t *skein.Task, c *collective.Comm) (err error) {
		array := parallelfile.Array[T]{Offset: int64(len(header)), Rows: l.size[1], Cols: l.size[2]}
		parts := []parallelfile.Part{array.NewPart(in.In(t))}
		if c.Rank() == 0 {
			parts = append(parts, parallelfile.NewBytesPart(0, header))
		}
		pending, err = parallelfile.Write(c, path, array.Offset+l.getDataSize(), parts...)
		return err
	}, in, name)
	q.Collective(func(_ *skein.Task, c *collective.Comm) error { return pending.Commit(c) }, name)
}

// Load replaces the contents of a buffer with those of a file, which must have
// the buffer's shape and element type, in either order and either byte order.
// A compact buffer takes only the values at its points.
func Load[T any](q *skein.Queue, path string, b skein.Buffer[T]) {
	defer q.SetCallSite(skein.Caller())()
	view, l := computeLayout(b)
	out, name := view.Overwrite(skein.OneToOne()), skein.Name("loading "+path)
	validateAndRead := func(readData func(*os.File, *header) error) error {
		return openAndReadHeader(path, func(file *os.File, h *header) error {
			if err := l.validateHeader(h); err != nil {
				return err
			}
			return readData(file, h)
		})
	}
	if r := view.Range(); r.Z.Len()*r.Y.Len()*r.X.Len() == 0 {
		q.HostOn(0, func(*skein.Task) error {
			return validateAndRead(func(*os.File, *header) error { return nil })
		}, q.Ordered(), name)
	}
	q.Host3(view.Range(), func(t *skein.Task, _ skein.Range3) error {
		return validateAndRead(func(file *os.File, h *header) error { return readWindow(file, h, l, out.In(t)) })
	}, out, q.Ordered(), name)
}

// Shape returns the shape of the array in the file at path. It reads the header synchronously.
func Shape(path string) (shape []int, err error) {
	err = openAndReadHeader(path, func(_ *os.File, h *header) error {
		shape = h.shape
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return shape, nil
}
