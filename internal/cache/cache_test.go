package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestConcurrentMissesBuildOnce(t *testing.T) {
	c := Cache{Root: t.TempDir()}
	var buildCount atomic.Int32
	var clients sync.WaitGroup
	for range 16 {
		clients.Go(func() {
			path, err := c.Get([]string{"key"}, ".bin", func(path string) error {
				buildCount.Add(1)
				err := os.WriteFile(path, []byte("half"), 0o600)
				time.Sleep(20 * time.Millisecond)
				return errors.Join(err, os.WriteFile(path, []byte("whole"), 0o600))
			})
			if contents, _ := os.ReadFile(path); err != nil || string(contents) != "whole" {
				t.Errorf("got %q, %v", contents, err)
			}
		})
	}
	clients.Wait()
	if files, _ := filepath.Glob(filepath.Join(c.Root, "*", "*")); buildCount.Load() != 1 || len(files) != 2 {
		t.Errorf("%d builds left %v", buildCount.Load(), files)
	}
}

func TestKeyIncludesSourceFlagsAndTargetEntry(t *testing.T) {
	c := Cache{Root: t.TempDir()}
	seen := map[string]bool{}
	for _, v := range [][3]string{
		{"-O1", "int f;", "a"}, {"-O2", "int f;", "a"}, {"-O1", "int g;", "a"}, {"-O1", "int f;", "b"},
	} {
		path, err := c.BuildLibrary([]string{"cc", v[0]}, v[1], v[2])
		if err != nil || seen[path] {
			t.Fatalf("%v gave %s again, or %v", v, path, err)
		}
		seen[path] = true
	}
	if _, err := c.BuildLibrary([]string{"cc"}, "not C", ""); err == nil || !strings.Contains(err.Error(), "error") {
		t.Errorf("bad source gave %v", err)
	}
}

func TestWorldWritableDirectoriesAreRejected(t *testing.T) {
	writeEntry := func(path string) error { return os.WriteFile(path, nil, 0o600) }
	for _, levels := range []string{"..", "../.."} {
		c := Cache{Root: t.TempDir()}
		path, err := c.Get(nil, ".bin", writeEntry)
		if err := errors.Join(err, os.Chmod(filepath.Join(path, levels), 0o777)); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Get(nil, ".bin", writeEntry); err == nil || !strings.Contains(err.Error(), "SKEIN_CACHE_DIR") {
			t.Errorf("with %s world-writable, got %v", levels, err)
		}
	}
}

func requireNoError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// getEntry checks that the entry for key contains key repeated, and reports whether it was built.
func getEntry(t *testing.T, c Cache, key string) (path string, built bool) {
	t.Helper()
	expected := bytes.Repeat([]byte(key), 32<<10/len(key))
	path, err := c.Get([]string{key}, ".bin", func(path string) error {
		built = true
		return os.WriteFile(path, expected, 0o600)
	})
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, expected) {
		t.Fatalf("%s holds %.20q, with %v", key, got, err)
	}
	return path, built
}

func TestACorruptEntryIsRebuilt(t *testing.T) {
	for name, corrupt := range map[string]func(path, other string) error{
		"truncated":      func(path, _ string) error { return os.Truncate(path, 100) },
		"emptied":        func(path, _ string) error { return os.Truncate(path, 0) },
		"overwritten":    func(path, _ string) error { return os.WriteFile(path, make([]byte, 32<<10), 0o600) },
		"no checksum":    func(path, _ string) error { return os.Remove(path + checksumSuffix) },
		"world-writable": func(path, _ string) error { return os.Chmod(path, 0o666) },
		"renamed": func(path, other string) error {
			return errors.Join(os.Rename(other, path), os.Rename(other+checksumSuffix, path+checksumSuffix))
		},
	} {
		c := Cache{Root: t.TempDir()}
		path, _ := getEntry(t, c, "a")
		other, _ := getEntry(t, c, "b")
		requireNoError(t, corrupt(path, other))
		if _, err := c.Get([]string{"a"}, ".bin", nil); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: a look-up gave %v", name, err)
		}
		_, first := getEntry(t, c, "a")
		if _, second := getEntry(t, c, "a"); !first || second {
			t.Errorf("%s: built %t, and then %t", name, first, second)
		}
	}
}

func TestAFailingCompilerLeavesNoFiles(t *testing.T) {
	c := Cache{Root: t.TempDir()}
	compiler := filepath.Join(t.TempDir(), "compiler")
	buildLibrary := func(script string) error {
		requireNoError(t, os.WriteFile(compiler, []byte(script), 0o600))
		_, err := c.BuildLibrary([]string{"sh", compiler}, "int f;", "")
		return err
	}
	for script, expected := range map[string]string{
		`echo no licence; exit 3`: "no licence", `cc "$@"; kill -9 $$`: "killed", `true`: "no valid library",
		`cc "$@"; truncate -s 5000 "$4"`: "no valid library",
	} {
		err := buildLibrary(script)
		files, _ := filepath.Glob(filepath.Join(c.Root, "*", "*"))
		if err == nil || !strings.Contains(err.Error(), expected) || len(files) > 0 {
			t.Errorf("%s gave %v, and left %v", script, err, files)
		}
	}
	requireNoError(t, buildLibrary(`cc "$@"`))
}

func TestACancelledBuildReturnsAndLeavesNoFiles(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	c := Cache{Root: t.TempDir()}.WithContext(ctx)
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			if _, err := c.BuildLibrary([]string{"sh", "-c", "mktemp; sleep 3600; true"}, "", ""); err == nil {
				t.Error("the build succeeded")
			}
		})
	}
	clients.Wait()
	if files, _ := filepath.Glob(filepath.Join(c.Root, "*", "*")); len(files) > 0 {
		t.Errorf("%v are left", files)
	}
}

// newDefaultCache returns the default cache for HOME=home, and the temporary directory.
func newDefaultCache(t *testing.T, home string) (c Cache, temporary string) {
	temporary = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", temporary)
	return New(""), temporary
}

func TestAMissingHomeFallsBackToTheTemporaryDirectory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	requireNoError(t, os.WriteFile(file, nil, 0o600))
	for _, home := range []string{"", filepath.Join(file, "home")} {
		c, temporary := newDefaultCache(t, home)
		getEntry(t, c, "a")
		if path, built := getEntry(t, c, "a"); built || !strings.HasPrefix(path, temporary) {
			t.Errorf("with the home %q, got %s, built %t", home, path, built)
		}
	}
}

func TestAFullOrReadOnlyDisk(t *testing.T) {
	home := t.TempDir()
	if err := unix.Mount("tmpfs", home, "tmpfs", 0, "size=128k,mode=0700"); err != nil {
		t.Skipf("cannot mount a small file system: %v", err)
	}
	defer func() { requireNoError(t, unix.Unmount(home, 0)) }()
	c, temporary := newDefaultCache(t, home)
	early, _ := getEntry(t, c, "early")
	for i, full := 0, false; !full; i++ {
		path, _ := getEntry(t, c, fmt.Sprint(i))
		full = strings.HasPrefix(path, temporary)
	}
	_, err := New(c.Root).BuildLibrary([]string{"cc"}, "char f[100000] = {1};", "")
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "no space") {
		t.Errorf("an explicit cache directory gave %v", err)
	}
	requireNoError(t, unix.Mount("", home, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	late, _ := getEntry(t, c, "late")
	path, built := getEntry(t, c, "early")
	if built || path != early || !strings.HasPrefix(early, home) || !strings.HasPrefix(late, temporary) {
		t.Errorf("got %s, then %s and %s", early, late, path)
	}
}

func TestEvictionBoundsTheSizeAndKeepsRecentEntries(t *testing.T) {
	c := Cache{Root: t.TempDir(), maxBytes: shardCount * 128 << 10}
	oldTime := time.Now().Add(-2 * orphanAge)
	hotEntry, _ := getEntry(t, c, "hotEntry")
	orphan := filepath.Join(filepath.Dir(hotEntry), buildDirectoryPrefix+"1")
	unrelated := filepath.Join(filepath.Dir(hotEntry), "a note")
	requireNoError(t, os.Mkdir(orphan, 0o700), os.Chtimes(orphan, oldTime, oldTime))
	requireNoError(t, os.WriteFile(unrelated, nil, 0o600), os.Chtimes(unrelated, oldTime, oldTime))
	for i := range 200 {
		requireNoError(t, os.Chtimes(hotEntry, oldTime, oldTime))
		if _, built := getEntry(t, c, "hotEntry"); built {
			t.Fatalf("the entry in use was removed by entry %d", i)
		}
		path, _ := getEntry(t, c, fmt.Sprint(i))
		requireNoError(t, os.Chtimes(path, time.Time{}, oldTime.Add(time.Hour)))
	}
	files, err := os.ReadDir(filepath.Dir(hotEntry))
	var total int64
	for _, file := range files {
		info, _ := file.Info()
		total += info.Size()
	}
	_, orphanErr := os.Stat(orphan)
	_, unrelatedErr := os.Stat(unrelated)
	if err != nil || total > c.maxBytes || total < c.maxBytes/2 || orphanErr == nil || unrelatedErr != nil {
		t.Errorf("%d bytes are left of %d; %v, %v, %v", total, c.maxBytes, err, orphanErr, unrelatedErr)
	}
}
