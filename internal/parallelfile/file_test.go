package parallelfile

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
)

const (
	testPageSize  = 64
	testBlockSize = 4 * testPageSize
)

// cachingClient models an NFS client's page cache over a local file. It reads the file
// once, at open, and at Sync writes back whole pages, up to the file size that it knows.
type cachingClient struct {
	diskFile
	cache      []byte
	sizeAtOpen int
	dirtyPages map[int]bool
}

func openCachingClient(path string) (*cachingClient, error) {
	file, openErr := os.OpenFile(path, os.O_WRONLY, 0)
	cache, readErr := os.ReadFile(path)
	return &cachingClient{diskFile{file}, cache, len(cache), map[int]bool{}}, errors.Join(openErr, readErr)
}

func (c *cachingClient) WriteAt(data []byte, offset int64) (int, error) {
	end := int(offset) + len(data)
	c.cache = append(c.cache, make([]byte, max(end-len(c.cache), 0))...)
	for page := int(offset) / testPageSize; page*testPageSize < end; page++ {
		c.dirtyPages[page] = true
	}
	return copy(c.cache[offset:], data), nil
}

func (c *cachingClient) Sync() error {
	for page := range c.dirtyPages {
		start := page * testPageSize
		if _, err := c.File.WriteAt(c.cache[start:min(start+testPageSize, len(c.cache))], int64(start)); err != nil {
			return err
		}
	}
	return nil
}

// This is what npy.Save would do without the exchange, and shows that the model can detect it.
func TestCachingClientsCorruptUnalignedWrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	createErr := os.WriteFile(path, nil, 0o600)
	first, firstErr := openCachingClient(path)
	second, secondErr := openCachingClient(path)
	if err := errors.Join(createErr, firstErr, secondErr); err != nil {
		t.Fatal(err)
	}
	_, _ = first.WriteAt([]byte("first"), 0)
	_, _ = second.WriteAt([]byte("second"), 5)
	err := errors.Join(first.Sync(), second.Sync(), first.Close(), second.Close())
	if actual, _ := os.ReadFile(path); err != nil || string(actual) != "\x00\x00\x00\x00\x00second" {
		t.Errorf("the file has %q, with the error %v; expected zeros for the first client's bytes", actual, err)
	}
}

func runCollective(rankCount int, task func(*collective.Comm) error) error {
	return skein.Run(func(q *skein.Queue) error {
		q.Collective(func(_ *skein.Task, c *collective.Comm) error { return task(c) })
		return nil
	}, skein.WithRanks(rankCount), skein.WithDevices("go"), skein.WithLogLevel("off"))
}

func writeAndCommit(c *collective.Comm, w writer, path string, size int, parts ...Part) error {
	pending, err := w.write(c, path, int64(size), parts)
	if err != nil {
		return err
	}
	return pending.Commit(c)
}

// newExtentsPart returns the part with some ascending ranges of contents.
func newExtentsPart(contents []byte, ranges [][2]int) Part {
	if len(ranges) == 0 {
		return NewBytesPart(0, nil)
	}
	return Part{int64(ranges[0][0]), int64(ranges[len(ranges)-1][1]), func(_, _ int64) iter.Seq2[int64, []byte] {
		return func(yield func(int64, []byte) bool) {
			for _, r := range ranges {
				if !yield(int64(r[0]), contents[r[0]:r[1]]) {
					return
				}
			}
		}
	}}
}

// newStridedPart returns every rankCount-th extent of contents.
func newStridedPart(c *collective.Comm, contents []byte, extentSize int) Part {
	var ranges [][2]int
	for start := c.Rank() * extentSize; start < len(contents); start += c.Ranks() * extentSize {
		ranges = append(ranges, [2]int{start, min(start+extentSize, len(contents))})
	}
	return newExtentsPart(contents, ranges)
}

func TestEachBlockHasOneWriter(t *testing.T) {
	const partsPerRank = 2
	path := filepath.Join(t.TempDir(), "file")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		rankCount, maxExtentSize := 1+random.IntN(7), []int{3, 40, 3 * testBlockSize}[seed%3]
		expected := make([]byte, random.IntN(20*testBlockSize)*min(int(seed), 1))
		// The last entry collects the holes.
		ranges := make([][][2]int, rankCount*partsPerRank+1)
		for start, end := 0, 0; start < len(expected); start = end {
			end = min(start+1+random.IntN(maxExtentSize), len(expected))
			index := random.IntN(len(ranges))
			if seed%2 == 0 {
				index = (start*len(ranges)/len(expected) + random.IntN(2)) % len(ranges)
			}
			ranges[index] = append(ranges[index], [2]int{start, end})
			for i := start; i < end && index < len(ranges)-1; i++ {
				expected[i] = byte(1 + random.IntN(255))
			}
		}
		clients := make([]*cachingClient, rankCount)
		err := runCollective(rankCount, func(c *collective.Comm) error {
			open := func(path string) (_ outputFile, err error) {
				clients[c.Rank()], err = openCachingClient(path)
				return clients[c.Rank()], errors.Join(err, collective.Barrier(c))
			}
			return writeAndCommit(c, writer{testBlockSize, open}, path, len(expected),
				newExtentsPart(expected, ranges[c.Rank()+rankCount]), newExtentsPart(expected, ranges[c.Rank()]))
		})
		if actual, _ := os.ReadFile(path); err != nil || !bytes.Equal(actual, expected) {
			t.Fatalf("seed %d: the file differs; the error is %v", seed, err)
		}
		writerByBlock := map[int]int{}
		for rank, client := range clients {
			if client.sizeAtOpen != len(expected) {
				t.Fatalf("seed %d: rank %d opened a file of %d bytes, expected %d", seed, rank, client.sizeAtOpen, len(expected))
			}
			for page := range client.dirtyPages {
				block := page * testPageSize / testBlockSize
				if other, found := writerByBlock[block]; found && other != rank {
					t.Fatalf("seed %d: ranks %d and %d wrote block %d", seed, other, rank, block)
				}
				writerByBlock[block] = rank
			}
		}
	}
}

func TestRanksWriteEqualSharesConcurrently(t *testing.T) {
	const rankCount, blocksPerRank, shareSize = 4, 10, 10*testBlockSize + 3
	for name, getBounds := range map[string]func(rank int64) (start, end int64){
		"contiguous":  func(rank int64) (int64, int64) { return rank * shareSize, (rank + 1) * shareSize },
		"interleaved": func(rank int64) (int64, int64) { return rank, rankCount*shareSize - rankCount + rank + 1 },
	} {
		var allBounds []bounds
		for rank := range rankCount {
			start, end := getBounds(int64(rank))
			allBounds = append(allBounds, bounds{rank: rank, start: start, end: end})
		}
		for rank := range rankCount {
			ownedCount, rounds := 0, map[int64]bool{}
			assignments := assignBlocks(allBounds, rank, testBlockSize, rankCount*shareSize)
			for _, a := range assignments {
				rounds[a.round] = true
				if a.owner == rank {
					ownedCount++
				}
			}
			sentCount := len(assignments) - ownedCount
			if ownedCount < blocksPerRank-1 || ownedCount > blocksPerRank+1 || len(rounds) > blocksPerRank+2 ||
				name == "contiguous" && sentCount > 2 {
				t.Errorf("%s: rank %d owns %d blocks and sends %d, in %d rounds", name, rank, ownedCount, sentCount, len(rounds))
			}
		}
	}
}

// interceptedFile calls a hook before each operation, and fails with the hook's error.
type interceptedFile struct {
	outputFile
	hook func(operation string) error
}

func newInterceptedWriter(blockSize int64, hook func(operation string) error) writer {
	return writer{blockSize, func(path string) (outputFile, error) {
		if err := hook("open"); err != nil {
			return nil, err
		}
		file, err := openDiskFile(path)
		return interceptedFile{file, hook}, err
	}}
}

func (f interceptedFile) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.hook("write"); err != nil {
		return 0, err
	}
	return f.outputFile.WriteAt(data, offset)
}

func (f interceptedFile) Sync() error  { return errors.Join(f.hook("sync"), f.outputFile.Sync()) }
func (f interceptedFile) Close() error { return errors.Join(f.hook("close"), f.outputFile.Close()) }

func expectDirectory(t *testing.T, directory string, expected map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(directory)
	if err != nil || len(entries) != len(expected) {
		t.Errorf("the directory has %v, with the error %v; expected %d files", entries, err, len(expected))
	}
	for name, contents := range expected {
		if actual, err := os.ReadFile(filepath.Join(directory, name)); err != nil || string(actual) != contents {
			t.Errorf("%s has %q, with the error %v; expected %q", name, actual, err, contents)
		}
	}
}

func TestEveryRankReportsAFullDisk(t *testing.T) {
	const rankCount = 3
	directory, contents := t.TempDir(), make([]byte, 12*testBlockSize)
	path := filepath.Join(directory, "file")
	if err := os.WriteFile(path, []byte("previous"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, failingOperation := range []string{"open", "write", "sync", "close"} {
		for failingRank := range rankCount {
			rankErrors := make([]error, rankCount)
			runErr := runCollective(rankCount, func(c *collective.Comm) error {
				w := newInterceptedWriter(testBlockSize, func(operation string) error {
					if operation == failingOperation && c.Rank() == failingRank {
						return &os.PathError{Op: operation, Path: path, Err: syscall.ENOSPC}
					}
					return nil
				})
				rankErrors[c.Rank()] = writeAndCommit(c, w, path, len(contents), newStridedPart(c, contents, 10))
				return rankErrors[c.Rank()]
			})
			expected := fmt.Sprintf("on rank %d: %s %s: no space left on device", failingRank, failingOperation, path)
			for _, err := range append(rankErrors, runErr) {
				if !errors.Is(err, syscall.ENOSPC) || !strings.HasSuffix(err.Error(), expected) {
					t.Errorf("got %v, expected %q", err, expected)
				}
			}
			expectDirectory(t, directory, map[string]string{"file": "previous"})
		}
	}
}

func TestASlowWriterDoesNotAccumulateMessages(t *testing.T) {
	const blockSize, blockCount = 64 << 10, 256
	path, contents := filepath.Join(t.TempDir(), "file"), make([]byte, blockCount*blockSize)
	measureHeap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	initialHeap, heapGrowth := measureHeap(), 0
	stall := sync.OnceFunc(func() {
		time.Sleep(300 * time.Millisecond)
		heapGrowth = measureHeap() - initialHeap
	})
	err := runCollective(2, func(c *collective.Comm) error {
		// Rank 0 covers one more byte of each block, and so owns all; rank 1 only sends.
		var parts []Part
		for start := 0; start < len(contents); start += blockSize {
			cuts := []int{start, start + blockSize/2 + 1, start + blockSize}
			parts = append(parts, NewBytesPart(int64(cuts[c.Rank()]), contents[cuts[c.Rank()]:cuts[c.Rank()+1]]))
		}
		return writeAndCommit(c, newInterceptedWriter(blockSize, func(operation string) error {
			if operation == "write" {
				stall()
			}
			return nil
		}), path, len(contents), parts...)
	})
	if err != nil || heapGrowth > len(contents)/8 {
		t.Errorf("the heap grew by %d bytes for a file of %d; the error is %v", heapGrowth, len(contents), err)
	}
}

func TestTheNextWriteRemovesAnAbandonedFile(t *testing.T) {
	directory := t.TempDir()
	path, diskWriter := filepath.Join(directory, "file"), writer{BlockSize, openDiskFile}
	err := runCollective(1, func(c *collective.Comm) error {
		abandoned, err := Write(c, path, 3, NewBytesPart(0, []byte("old")))
		if err == nil {
			err = writeAndCommit(c, diskWriter, path, 3, NewBytesPart(0, []byte("new")))
		}
		if err != nil {
			return err
		}
		return abandoned.Commit(c)
	})
	if err == nil || !strings.Contains(err.Error(), "another program may be writing") {
		t.Errorf("committing the abandoned file gave %v", err)
	}
	expectDirectory(t, directory, map[string]string{"file": "new"})
}

func TestLinksAndLongNames(t *testing.T) {
	directory, longName := t.TempDir(), strings.Repeat("€", 85)
	join := func(name string) string { return filepath.Join(directory, name) }
	err := errors.Join(os.WriteFile(join("target"), nil, 0o600), os.Symlink("target", join("link")),
		os.WriteFile(join("unrelated"), []byte("kept"), 0o600), os.Symlink("unrelated", join("target"+partialSuffix)))
	for _, name := range []string{"link", longName} {
		err = errors.Join(err, runCollective(2, func(c *collective.Comm) error {
			return writeAndCommit(c, writer{BlockSize, openDiskFile}, join(name), 3, newStridedPart(c, []byte("new"), 1))
		}))
	}
	if err != nil {
		t.Fatal(err)
	}
	expectDirectory(t, directory, map[string]string{"target": "new", "link": "new", "unrelated": "kept", longName: "new"})
}

func TestRanksMustNameTheSameFile(t *testing.T) {
	directory := t.TempDir()
	err := runCollective(2, func(c *collective.Comm) error {
		_, err := Write(c, filepath.Join(directory, fmt.Sprint("file", c.Rank())), 0)
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "must name the same file") {
		t.Errorf("got %v", err)
	}
	expectDirectory(t, directory, nil)
}

func TestArraysWithAnySplitAndPadding(t *testing.T) {
	const headerSize = 5
	path := filepath.Join(t.TempDir(), "file")
	for _, size := range [][3]int{{1, 1, 900}, {1, 40, 41}, {1, 300, 2}, {11, 12, 13}, {40, 3, 1}, {40, 1, 5}, {2, 0, 2}} {
		values, expected := make([][3]byte, size[0]*size[1]*size[2]), make([]byte, headerSize)
		for i := range values {
			values[i] = [3]byte{byte(i), byte(i >> 8), 1}
			expected = append(expected, values[i][:]...)
		}
		for _, rankCount := range []int{1, 3, 4, 8} {
			err := skein.Run(func(q *skein.Queue) error {
				b := skein.NewBuffer3[[3]byte](q, size[0], size[1], size[2])
				out, in := b.Overwrite(skein.OneToOne()), b.Read(skein.RankSplit())
				// The halo makes the strides in memory differ from those in the file.
				q.Host3(b.Range(), func(t *skein.Task, chunk skein.Range3) error {
					for z := chunk.Z.Lo; z < chunk.Z.Hi; z++ {
						for y := chunk.Y.Lo; y < chunk.Y.Hi; y++ {
							copy(out.In(t).Row(z, y), values[(z*size[1]+y)*size[2]+chunk.X.Lo:])
						}
					}
					return nil
				}, out, b.Read(skein.Neighbourhood(1, 1, 1)))
				q.Collective(func(t *skein.Task, c *collective.Comm) error {
					part := Array[[3]byte]{headerSize, size[1], size[2]}.NewPart(in.In(t))
					return writeAndCommit(c, writer{testBlockSize, openDiskFile}, path, len(expected), part)
				}, in)
				return nil
			}, skein.WithRanks(rankCount), skein.WithDevices("go"))
			if actual, _ := os.ReadFile(path); err != nil || !slices.Equal(actual, expected) {
				t.Errorf("size %v on %d ranks: the file differs; the error is %v", size, rankCount, err)
			}
		}
	}
}
