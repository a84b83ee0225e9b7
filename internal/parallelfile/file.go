// Package parallelfile writes one file from all ranks of a collective task. It takes
// no locks, and is safe on file systems whose clients cache pages, such as NFS and Lustre.
//
// An NFS client may extend a write to a whole page, and so overwrite another client's
// bytes with zeros. It sees other clients' changes only when it opens a file, and may
// report a failed write only at fsync or close. Therefore:
//
//   - Rank 0 creates a temporary file, sets its final size and closes it, before any
//     other rank opens it. Its name is unique, so no client has a stale directory entry for it.
//   - Each aligned block of [BlockSize] bytes is written by one rank, to which the
//     others send their bytes of that block.
//   - Every rank syncs and closes the file before rank 0 renames it.
//   - The ranks agree on the first error before rank 0 removes the file, so every rank
//     returns the cause, and none a consequence of the cleanup.
package parallelfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/collective"
)

// BlockSize is a multiple of every base page size, and of Lustre's usual stripe sizes of 1 and 4 MiB.
const BlockSize = 4 << 20

// Pending is a file that is complete and synced, but still has its temporary name.
type Pending struct {
	path, temporaryPath string
}

// Write writes a file of size bytes under a temporary name beside path. Every rank
// calls it, with parts that are disjoint from all others. Bytes in no part are zero.
// If it fails on any rank, it removes the file and fails on every rank.
func Write(c *collective.Comm, path string, size int64, parts ...Part) (*Pending, error) {
	return writer{BlockSize, openDiskFile}.write(c, path, size, parts)
}

// writer has the parameters that tests replace.
type writer struct {
	blockSize int64
	open      func(path string) (outputFile, error)
}

// outputFile is one rank's handle of the temporary file.
type outputFile interface {
	io.WriterAt
	io.Closer
	Sync() error
	// startWriteback starts to flush a range from the page cache, without waiting.
	startWriteback(offset, length int64)
}

type diskFile struct{ *os.File }

func openDiskFile(path string) (outputFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	return diskFile{file}, err
}

func (f diskFile) startWriteback(offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // Sync reports any error
}

func (w writer) write(c *collective.Comm, path string, size int64, parts []Part) (_ *Pending, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	var id []byte
	var createErr error
	if c.Rank() == 0 {
		id = []byte(rand.Text()[:idLength])
		created := newPending(path, string(id))
		defer func() {
			if err != nil {
				created.remove()
			}
		}()
		createErr = created.create(size)
	}
	allBounds, err := gatherBounds(c, parts, w.blockSize, size)
	if err != nil {
		return nil, err
	}
	if err := broadcastError(c, createErr); err != nil {
		return nil, err
	}
	if id, err = collective.Bcast(c, 0, id); err != nil {
		return nil, err
	}
	pending := newPending(path, string(id))
	file, openErr := w.open(pending.temporaryPath)
	if errors.Is(openErr, fs.ErrNotExist) {
		openErr = fmt.Errorf(
			"%w; all ranks must name the same file in a shared directory, and no other program may write it",
			openErr,
		)
	}
	blocks := blockWriter{comm: c, blockSize: w.blockSize, fileSize: size, parts: parts, file: file, fileErr: openErr}
	exchangeErr := blocks.writeBlocks(allBounds)
	if openErr == nil {
		blocks.closeFile(exchangeErr == nil)
	}
	if exchangeErr != nil {
		return nil, exchangeErr
	}
	if err := agreeOnError(c, blocks.fileErr); err != nil {
		return nil, err
	}
	return pending, nil
}

// The temporary file is NAME.ID.partial. While it exists, NAME.partial is a symbolic link
// to it, so that the next write can remove what a killed job has left without listing the directory.
const (
	partialSuffix = ".partial"
	idLength      = 16
)

// getTemporaryPrefix returns "NAME.", shortened so that the temporary name fits NAME_MAX.
func getTemporaryPrefix(path string) string {
	name := filepath.Base(path)
	return strings.ToValidUTF8(name[:min(len(name), 200)], "") + "."
}

// joinSibling returns the path of name in the directory of path. Unlike filepath.Join,
// it keeps "..", whose meaning depends on symbolic links.
func joinSibling(path, name string) string {
	directory, _ := filepath.Split(path)
	return directory + name
}

func newPending(path, id string) *Pending {
	return &Pending{path, joinSibling(path, getTemporaryPrefix(path)+id+partialSuffix)}
}

func (p *Pending) create(size int64) error {
	previous, err := os.Stat(p.path)
	if err == nil && !previous.Mode().IsRegular() {
		return errors.New("it exists, and is not a regular file; name a file")
	}
	p.removeAbandonedFile()
	file, err := os.OpenFile(p.temporaryPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_ = os.Symlink(filepath.Base(p.temporaryPath), p.path+partialSuffix) // not every file system has links
	if previous != nil {
		err = file.Chmod(previous.Mode() | 0o200)
	}
	return errors.Join(err, file.Truncate(size), file.Close())
}

// removeAbandonedFile removes the temporary file of an earlier write to the same path, and its link.
func (p *Pending) removeAbandonedFile() {
	link, prefix := p.path+partialSuffix, getTemporaryPrefix(p.path)
	name, _ := os.Readlink(link)
	if len(name) == len(prefix)+idLength+len(partialSuffix) && name == filepath.Base(name) &&
		strings.HasPrefix(name, prefix) && strings.HasSuffix(name, partialSuffix) {
		_ = os.Remove(joinSibling(p.path, name))
	}
	_ = os.Remove(link)
}

// remove removes the temporary file, and the link unless another program has replaced it.
func (p *Pending) remove() {
	_ = os.Remove(p.temporaryPath)
	if name, _ := os.Readlink(p.path + partialSuffix); name == filepath.Base(p.temporaryPath) {
		_ = os.Remove(p.path + partialSuffix)
	}
}

// Commit atomically replaces the file at the path given to [Write]. Every rank calls it,
// and can open the new file once it returns. Calling it in a later task than Write lets
// other tasks overwrite the source data meanwhile.
func (p *Pending) Commit(c *collective.Comm) error {
	var renameErr error
	if c.Rank() == 0 {
		renameErr = p.rename()
	}
	if err := broadcastError(c, renameErr); err != nil || c.Rank() == 0 {
		return err
	}
	// Opening the directory makes an NFS client drop its cached entry for the path,
	// which may say that the file is absent, or refer to the previous one.
	if directory, err := os.Open(joinSibling(p.path, ".")); err == nil {
		_ = directory.Close()
	}
	return nil
}

func (p *Pending) rename() error {
	err := os.Rename(p.temporaryPath, p.path)
	p.remove()
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; another program may be writing the same file; give each its own", err)
	} else if err != nil {
		return err
	}
	directory, err := os.Open(joinSibling(p.path, "."))
	if err == nil {
		err = errors.Join(directory.Sync(), directory.Close())
	}
	// A directory may be unreadable, and not every file system can sync one.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
