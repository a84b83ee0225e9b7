package parallelfile

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/skein/skein/collective"
)

// maxDirectExtents is the most extents of a block that get a system call each.
// A block with more is assembled in memory first.
const maxDirectExtents = 16

// blockWriter is one rank's side of a two-phase collective write.
type blockWriter struct {
	comm                *collective.Comm
	blockSize, fileSize int64
	parts               []Part
	file                outputFile
	// fileErr is the first error of the file. After one, the rank writes no
	// more but still exchanges messages, so that no peer waits for it.
	fileErr error
	written bool
	// messageBuffer and blockBuffer are reused for each block.
	messageBuffer, blockBuffer []byte
}

// writeBlocks writes the blocks that this rank owns, and sends its bytes of the others
// to their owners. It leaves an error of the file in fileErr, and returns any other.
func (w *blockWriter) writeBlocks(allBounds []bounds) error {
	remaining := assignBlocks(allBounds, w.comm.Rank(), w.blockSize, w.fileSize)
	for len(remaining) > 0 {
		count := 1
		for count < len(remaining) && remaining[count].round == remaining[0].round {
			count++
		}
		if err := w.runRound(remaining[:count]); err != nil {
			return err
		}
		remaining = remaining[count:]
	}
	return nil
}

// runRound handles the blocks of one round. It sends before it receives, so it cannot deadlock.
// It waits for the acknowledgement of each message, so those in flight are of one round only.
func (w *blockWriter) runRound(assignments []assignment) error {
	rank := w.comm.Rank()
	for _, a := range assignments {
		if a.owner != rank {
			if err := collective.Send(w.comm, a.owner, w.packExtents(a)); err != nil {
				return err
			}
		}
	}
	for _, a := range assignments {
		if a.owner == rank {
			if err := w.receiveAndWriteBlock(a); err != nil {
				return err
			}
		}
	}
	for _, a := range assignments {
		if a.owner != rank {
			if _, err := collective.Recv[byte](w.comm, a.owner); err != nil {
				return err
			}
		}
	}
	return nil
}

// getLocalExtents yields this rank's extents, clipped to a block, with their offsets in the block.
func (w *blockWriter) getLocalExtents(a assignment) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for _, part := range w.parts {
			for offset, data := range part.Extents(a.start, a.end) {
				start, end := max(offset, a.start), min(offset+int64(len(data)), a.end)
				if start < end && !yield(start-a.start, data[start-offset:end-offset]) {
					return
				}
			}
		}
	}
}

// A message has, for each extent, its offset in the block and its length as uint32, and then its bytes.
const extentHeaderSize = 8

func (w *blockWriter) packExtents(a assignment) []byte {
	size := 0
	for _, data := range w.getLocalExtents(a) {
		size += extentHeaderSize + len(data)
	}
	message := slices.Grow(w.messageBuffer[:0], size)
	for offset, data := range w.getLocalExtents(a) {
		message = binary.NativeEndian.AppendUint32(message, uint32(offset))
		message = binary.NativeEndian.AppendUint32(message, uint32(len(data)))
		message = append(message, data...)
	}
	w.messageBuffer = message
	return message
}

// getBlockExtents yields the local extents of a block, and those in the concatenated messages for it.
func (w *blockWriter) getBlockExtents(a assignment, messages []byte) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for offset, data := range w.getLocalExtents(a) {
			if !yield(offset, data) {
				return
			}
		}
		for rest := messages; len(rest) > 0; {
			offset, end := binary.NativeEndian.Uint32(rest), extentHeaderSize+binary.NativeEndian.Uint32(rest[4:])
			if !yield(int64(offset), rest[extentHeaderSize:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func (w *blockWriter) receiveAndWriteBlock(a assignment) (err error) {
	w.messageBuffer = w.messageBuffer[:0]
	for _, sender := range a.senders {
		if w.messageBuffer, err = collective.AppendRecv(w.comm, sender, w.messageBuffer); err != nil {
			return err
		}
		if err := collective.Send[byte](w.comm, sender, nil); err != nil {
			return err
		}
	}
	if w.fileErr == nil {
		w.fileErr = w.writeBlock(a, w.getBlockExtents(a, w.messageBuffer))
	}
	return nil
}

func (w *blockWriter) writeBlock(a assignment, extents iter.Seq2[int64, []byte]) error {
	extentCount := 0
	for range extents {
		extentCount++
		if extentCount > maxDirectExtents {
			extents = w.assembleBlock(a, extents)
			break
		}
	}
	for offset, data := range extents {
		w.written = true
		if _, err := w.file.WriteAt(data, a.start+offset); err != nil {
			return err
		}
	}
	w.file.startWriteback(a.start, a.end-a.start)
	return nil
}

// assembleBlock returns the whole block as one extent.
func (w *blockWriter) assembleBlock(a assignment, extents iter.Seq2[int64, []byte]) iter.Seq2[int64, []byte] {
	if w.blockBuffer == nil {
		w.blockBuffer = make([]byte, min(w.blockSize, w.fileSize))
	} else {
		clear(w.blockBuffer)
	}
	block := w.blockBuffer[:a.end-a.start]
	for offset, data := range extents {
		copy(block[offset:], data)
	}
	return func(yield func(int64, []byte) bool) { yield(0, block) }
}

// closeFile closes the file. It first syncs what the rank has written, if that is complete.
func (w *blockWriter) closeFile(complete bool) {
	if complete && w.written && w.fileErr == nil {
		w.fileErr = w.file.Sync()
	}
	w.fileErr = errors.Join(w.fileErr, w.file.Close())
}
