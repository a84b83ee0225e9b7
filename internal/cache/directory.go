package cache

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// New returns the cache under root. An empty root selects the user's cache directory,
// with the temporary directory as a fallback if that is missing, read-only or full.
func New(root string) Cache {
	if root != "" {
		return Cache{Root: root}
	}
	c := Cache{fallbackDirectory: filepath.Join(os.TempDir(), "skein-"+getUserDirectoryName())}
	if userCacheDirectory, err := os.UserCacheDir(); err == nil {
		c.Root = filepath.Join(userCacheDirectory, "skein")
	}
	return c
}

func getUserDirectoryName() string { return fmt.Sprint("user", os.Geteuid()) }

// listDirectories returns the user's directories in order of preference. They may not exist yet.
func (c Cache) listDirectories() (directories []string) {
	if c.Root != "" || c.fallbackDirectory == "" {
		directories = append(directories, filepath.Join(c.Root, getUserDirectoryName()))
	}
	if c.fallbackDirectory != "" {
		directories = append(directories, c.fallbackDirectory)
	}
	for i, directory := range directories {
		if absolute, err := filepath.Abs(directory); err == nil {
			directories[i] = absolute
		}
	}
	return directories
}

// EnsureDirectory returns the first cache directory that only the current user can write to. It creates it if
// necessary.
func (c Cache) EnsureDirectory() (path string, err error) {
	for _, directory := range c.listDirectories() {
		if err = makePrivateDirectory(directory); err == nil {
			return directory, nil
		}
	}
	return "", err
}

func makePrivateDirectory(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return checkPrivateDirectory(path)
}

// checkPrivateDirectory returns an error if another user can write to path or replace it.
func checkPrivateDirectory(path string) error {
	parentInfo, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	if parentInfo.Mode()&0o002 != 0 && parentInfo.Mode()&os.ModeSticky == 0 {
		return fmt.Errorf("%s is world-writable and has no sticky bit", filepath.Dir(path))
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() || !isPrivate(info) {
		return fmt.Errorf("%s is not a directory that only the current user can write to", path)
	}
	return nil
}

// isPrivate reports whether the current user owns the file, and is the only user who can write to it.
func isPrivate(info fs.FileInfo) bool {
	return info.Mode()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
