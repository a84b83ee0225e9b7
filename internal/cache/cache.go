// Package cache stores compiled code on disk, for one user and many processes.
package cache

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Cache is a directory of compiled files, each named by a hash of its inputs.
// Every entry has a checksum file, and an entry that does not match it is rebuilt.
type Cache struct {
	// Root may be shared between users. Each user has a private subdirectory.
	Root string
	// fallbackDirectory, if not empty, is a private directory for the entries that cannot be written under Root.
	fallbackDirectory string
	// maxBytes, if not 0, overrides defaultMaxBytes.
	maxBytes int64
	// ctx, if not nil, cancels builds.
	ctx context.Context
}

// WithContext returns a copy of c whose compiler runs and lock waits are cancelled when ctx is done.
func (c Cache) WithContext(ctx context.Context) Cache {
	c.ctx = ctx
	return c
}

func (c Cache) getContext() context.Context { return cmp.Or(c.ctx, context.Background()) }

const (
	checksumSuffix       = ".sum"
	lockSuffix           = ".lock"
	buildDirectoryPrefix = "build"
)

// Get returns the path of the entry for key. On a miss, one of the processes that request it calls
// build, which must write the entry to a temporary path. If build is nil, a miss returns fs.ErrNotExist.
func (c Cache) Get(key []string, extension string, build func(path string) error) (path string, err error) {
	name := fmt.Sprintf("%x%s", sha256.Sum256([]byte(strings.Join(key, "\x00"))), extension)
	for _, directory := range c.listDirectories() {
		path = filepath.Join(directory, name)
		if checkPrivateDirectory(directory) == nil && verifyEntry(path) {
			return path, nil
		}
	}
	if build == nil {
		return "", fs.ErrNotExist
	}
	// A compiler's exit status does not distinguish a full disk, so any error tries the next directory.
	for _, directory := range c.listDirectories() {
		path = filepath.Join(directory, name)
		if err = c.addEntry(path, build); err == nil {
			return path, nil
		}
	}
	return "", err
}

func (c Cache) addEntry(path string, build func(path string) error) error {
	directory := filepath.Dir(path)
	if err := makePrivateDirectory(directory); err != nil {
		return wrapStorageError(err)
	}
	// The lock only prevents duplicate builds, so a file system without locks is acceptable.
	lock := flock.New(path + lockSuffix)
	if isLocked, _ := lock.TryLockContext(c.getContext(), 10*time.Millisecond); isLocked {
		defer func() {
			_ = os.Remove(lock.Path())
			_ = lock.Unlock()
		}()
	}
	if err := c.getContext().Err(); err != nil {
		return err
	}
	if verifyEntry(path) {
		return nil
	}
	buildDirectory, err := os.MkdirTemp(directory, buildDirectoryPrefix)
	if err != nil {
		return wrapStorageError(err)
	}
	defer os.RemoveAll(buildDirectory)
	outputPath := filepath.Join(buildDirectory, "output"+filepath.Ext(path))
	if err := build(outputPath); err != nil {
		return err
	}
	if err := installEntry(outputPath, path); err != nil {
		return wrapStorageError(err)
	}
	c.evictEntries(path)
	return nil
}

func wrapStorageError(err error) error {
	return fmt.Errorf("cache of compiled code: %w; "+
		"set SKEIN_CACHE_DIR to a directory with free space that only you can write to", err)
}

// installEntry renames outputPath to path and adds its checksum.
// It needs no fsync, because a file that a crash truncates fails verification.
func installEntry(outputPath, path string) error {
	contents, err := os.ReadFile(outputPath)
	if err != nil {
		return err
	}
	if err := os.Chmod(outputPath, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(outputPath+checksumSuffix, formatChecksum(path, contents), 0o600); err != nil {
		return err
	}
	return errors.Join(os.Rename(outputPath+checksumSuffix, path+checksumSuffix), os.Rename(outputPath, path))
}

// formatChecksum includes the file name, so that a renamed entry fails verification.
func formatChecksum(path string, contents []byte) []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(contents), filepath.Base(path))
}

// verifyEntry reports whether path is a private file that matches its checksum. If so, it updates the LRU timestamp.
func verifyEntry(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || !isPrivate(info) {
		return false
	}
	contents, err := os.ReadFile(path)
	checksum, checksumErr := os.ReadFile(path + checksumSuffix)
	if err != nil || checksumErr != nil || !bytes.Equal(checksum, formatChecksum(path, contents)) {
		return false
	}
	// Hourly updates keep the ranks of a job from all writing at once.
	// An error is harmless, because a read-only cache evicts nothing.
	if now := time.Now(); now.Sub(info.ModTime()) > time.Hour {
		_ = os.Chtimes(path, now, now)
	}
	return true
}

var entryNamePattern = regexp.MustCompile(`^[0-9a-f]{64}\.[a-z]+$`)

// IsEntryName reports whether name has the format of the file names that Get creates.
func IsEntryName(name string) bool { return entryNamePattern.MatchString(name) }
