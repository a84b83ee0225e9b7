package main

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/compiler/access"
	"github.com/skein/skein/internal/grid"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/scheduler/partition"
)

// checkRegions compares the analysed access regions of small chunks with their actual accesses in Go. It returns the
// number of chunks compared.
func (s subject) checkRegions(items skein.Range2, p, q int) (chunks int, err error) {
	if result, collided := s.runOracle(items, p, q); result == nil || collided {
		return 0, nil
	}
	k, err := kernel.Load(reflect.TypeOf(s.inSkein(operands[skein.Buffer2[int]]{})))
	if err != nil {
		return 0, err
	}
	size := grid.Point{1, rows, cols}
	all := grid.Box{Min: grid.Point{0, items.Y.Lo, items.X.Lo}, Max: grid.Point{1, items.Y.Hi, items.X.Hi}}
	shape, err := k.Summary.AnalyzeLaunch(&access.LaunchParameters{
		Range:     all,
		Arguments: kernel.Bytes([]int{1, 2, p, q}),
		Sizes:     []grid.Point{size, size},
		Aliases:   []int{0, 1},
		Policy:    partition.Policy{Ranks: 1, Devices: 1},
	})
	if err != nil {
		return 0, nil // check verifies the rejected launches.
	}
	for corner := range all.Points {
		chunk, first := all, true
		for axis, length := range [...]int{1, 1 + q%3, 6 + p} {
			if shape.Splittable[axis] {
				chunk = chunk.Slice(axis, corner[axis], min(corner[axis]+length, all.Max[axis]))
			}
			first = first && corner[axis] == chunk.Min[axis] && (corner[axis]-all.Min[axis])%length == 0
		}
		if first {
			if err := s.checkChunk(shape, chunk, p, q); err != nil {
				return chunks, fmt.Errorf("chunk %s: %w", chunk.Format(2), err)
			}
			chunks++
		}
	}
	return chunks, nil
}

func (s subject) checkChunk(shape *access.LaunchAnalysis, chunk grid.Box, p, q int) error {
	item := 1
	arrays := [2]tracedArray{}
	for i, factor := range []int{7, 11} {
		arrays[i] = tracedArray{
			newInitialData(factor),
			make([]int, rows*cols),
			make([][]int, rows*cols),
			&item,
			new(bool),
		}
	}
	k := s.inGo(operands[tracedArray]{arrays[0], arrays[1], p, q})
	for point := range chunk.Points {
		k.Run(point[1], point[2])
	}
	for parameterIndex, a := range arrays {
		var read, write grid.Region
		if use := shape.FindBuffer(parameterIndex); use >= 0 {
			read, write = shape.Buffers[use].ComputeRegions(chunk)
		}
		for i := range a.data {
			point := grid.Point{0, i / cols, i % cols}
			containsPoint := func(r grid.Region) bool {
				return slices.ContainsFunc(r, func(b grid.Box) bool { return b.Contains(point) })
			}
			switch isRead, isWritten := containsPoint(read), containsPoint(write); {
			case len(a.readers[i]) > 0 && !isRead:
				return fmt.Errorf("read of element %v of buffer %d, outside %v", point, parameterIndex, read)
			case a.writer[i] != 0 && !isWritten:
				return fmt.Errorf("write to element %v of buffer %d, outside %v", point, parameterIndex, write)
			case a.writer[i] == 0 && isWritten && !isRead:
				return fmt.Errorf("element %v of buffer %d is neither written nor preserved", point, parameterIndex)
			}
		}
	}
	return nil
}
