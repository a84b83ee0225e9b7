package cache

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	defaultMaxBytes = 1 << 30
	// Entries are sharded by the first hex digit of their name. Each shard has
	// an equal part of the size limit, so an insertion needs to stat only one shard.
	shardCount = 16
	// entryOverheadBytes accounts for an entry's checksum file and its partly filled last block.
	entryOverheadBytes = 8 << 10
	// No build takes orphanAge, so an older temporary file belongs to a killed process.
	orphanAge = 24 * time.Hour
)

// evictEntries removes the least recently used entries in the shard of newPath until the shard is within
// its size limit. Other processes may evict concurrently, so a missing file is not an error.
func (c Cache) evictEntries(newPath string) {
	directory, newName := filepath.Split(newPath)
	files, _ := os.ReadDir(directory)
	var entries []fs.FileInfo
	var totalBytes int64
	for _, file := range files {
		if file.Name()[0] != newName[0] && !strings.HasPrefix(file.Name(), buildDirectoryPrefix) {
			continue
		}
		info, err := file.Info()
		if err != nil {
			continue
		}
		if IsEntryName(file.Name()) {
			entries = append(entries, info)
			totalBytes += info.Size() + entryOverheadBytes
		} else if time.Since(info.ModTime()) > orphanAge && isOrphaned(directory, file.Name()) {
			_ = os.RemoveAll(filepath.Join(directory, file.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	maxShardBytes := cmp.Or(c.maxBytes, defaultMaxBytes) / shardCount
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if totalBytes > maxShardBytes && path != newPath {
			_ = os.Remove(path)
			_ = os.Remove(path + checksumSuffix)
			totalBytes -= entry.Size() + entryOverheadBytes
		}
	}
}

// isOrphaned reports whether name is a build directory, a lock file, or the checksum file of a missing entry.
func isOrphaned(directory, name string) bool {
	if entryName, isChecksum := strings.CutSuffix(name, checksumSuffix); isChecksum && IsEntryName(entryName) {
		_, err := os.Lstat(filepath.Join(directory, entryName))
		return err != nil
	}
	return strings.HasPrefix(name, buildDirectoryPrefix) || IsEntryName(strings.TrimSuffix(name, lockSuffix))
}
