package collective

import (
	"fmt"
	"reflect"
	"slices"
)

// All collectives use a binomial tree, so each rank communicates with about log2(ranks) peers.

// tree is one rank's node in the binomial tree for root. position is (rank - root) modulo the rank count.
type tree struct {
	*Comm
	root, position int
	// parentDistance is position minus the parent's position. The subtree is [position, position+parentDistance).
	parentDistance int
}

func newTree[T any](c *Comm, root int) (tree, error) {
	t := tree{Comm: c, root: root, position: (c.Rank() - root + c.Ranks()) % c.Ranks(), parentDistance: 1}
	for t.position&t.parentDistance == 0 && t.parentDistance < c.Ranks() {
		t.parentDistance *= 2
	}
	return t, c.validateArguments(root, reflect.TypeFor[T]())
}

func (t tree) getRank(offset int) int { return (t.root + t.position + offset) % t.Ranks() }

// getChildOffsets returns the positions of the children relative to t.position, in increasing order.
func (t tree) getChildOffsets() (offsets []int) {
	for childOffset := 1; childOffset < t.parentDistance && t.position+childOffset < t.Ranks(); childOffset *= 2 {
		offsets = append(offsets, childOffset)
	}
	return offsets
}

// mergeToRoot merges the data of each subtree into its parent's, in position order. Only root gets the result.
func mergeToRoot[T any](c *Comm, root int, data []T, merge func(local, child []T) ([]T, error)) ([]T, error) {
	t, err := newTree[T](c, root)
	data = slices.Clone(data)
	for _, childOffset := range t.getChildOffsets() {
		var child []T
		if err == nil {
			child, err = recv[T](c, collectiveChannel, t.getRank(childOffset))
		}
		if err == nil {
			data, err = merge(data, child)
		}
	}
	if err != nil {
		return nil, err
	} else if t.position == 0 {
		return data, nil
	}
	return nil, send(c, collectiveChannel, t.getRank(-t.parentDistance), data)
}

// distributeFromRoot sends each child its part of data, and returns this rank's part. selectPart takes the data of a
// subtree of subtreeSize ranks, and returns the part for the relative positions [first, end).
func distributeFromRoot[T any](c *Comm, root int, data []T,
	selectPart func(data []T, subtreeSize, first, end int) []T) ([]T, error) {
	t, err := newTree[T](c, root)
	if err == nil && t.position != 0 {
		data, err = recv[T](c, collectiveChannel, t.getRank(-t.parentDistance))
	}
	subtreeSize := min(t.parentDistance, c.Ranks()-t.position)
	for _, childOffset := range slices.Backward(t.getChildOffsets()) {
		if err == nil {
			err = send(c, collectiveChannel, t.getRank(childOffset),
				selectPart(data, subtreeSize, childOffset, min(2*childOffset, subtreeSize)))
		}
	}
	if err != nil {
		return nil, err
	}
	return slices.Clone(selectPart(data, subtreeSize, 0, 1)), nil
}

// Bcast returns the root's data on every rank.
func Bcast[T any](c *Comm, root int, data []T) ([]T, error) {
	return distributeFromRoot(c, root, data, func(data []T, _, _, _ int) []T { return data })
}

// Scatter splits the root's data into equal parts, and returns part i on rank i.
func Scatter[T any](c *Comm, root int, data []T) ([]T, error) {
	if c.Rank() == root {
		if len(data)%c.Ranks() != 0 {
			return nil, fmt.Errorf("cannot scatter %d values equally over %d ranks", len(data), c.Ranks())
		}
		start := len(data) / c.Ranks() * root
		data = slices.Concat(data[start:], data[:start])
	}
	return distributeFromRoot(c, root, data, func(data []T, subtreeSize, first, end int) []T {
		return data[len(data)/subtreeSize*first : len(data)/subtreeSize*end]
	})
}

// Reduce combines the ranks' data elementwise with op, in an order that depends only on root and the number of ranks.
// It returns the result on root, and nil on other ranks.
func Reduce[T any](c *Comm, root int, data []T, op func(a, b T) T) ([]T, error) {
	return mergeToRoot(c, root, data, func(local, child []T) ([]T, error) {
		if len(local) != len(child) {
			return nil, fmt.Errorf("cannot reduce %d values with another rank's %d", len(local), len(child))
		}
		for i := range local {
			local[i] = op(local[i], child[i])
		}
		return local, nil
	})
}

// Gather concatenates the ranks' data, which may differ in length, in rank order. It returns the result on root, and
// nil on other ranks.
func Gather[T any](c *Comm, root int, data []T) ([]T, error) {
	if err := c.validateArguments(root, reflect.TypeFor[T]()); err != nil {
		return nil, err
	}
	gathered, err := mergeToRoot(c, 0, data, func(local, child []T) ([]T, error) {
		return append(local, child...), nil
	})
	switch {
	case err != nil || root == 0:
		return gathered, err
	case c.Rank() == 0:
		return nil, send(c, collectiveChannel, root, gathered)
	case c.Rank() == root:
		return recv[T](c, collectiveChannel, 0)
	}
	return nil, nil
}

// AllReduce is Reduce with the same result on every rank.
func AllReduce[T any](c *Comm, data []T, op func(a, b T) T) ([]T, error) {
	result, err := Reduce(c, 0, data, op)
	if err != nil {
		return nil, err
	}
	return Bcast(c, 0, result)
}

// AllGather is Gather with the result on every rank.
func AllGather[T any](c *Comm, data []T) ([]T, error) {
	gathered, err := Gather(c, 0, data)
	if err != nil {
		return nil, err
	}
	return Bcast(c, 0, gathered)
}

// Barrier returns once every rank has called it.
func Barrier(c *Comm) error {
	_, err := AllGather[byte](c, nil)
	return err
}
