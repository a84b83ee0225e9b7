package cache

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// ErrNoCompiler means that a library is not cached, and that its compiler is not installed.
var ErrNoCompiler = errors.New("compiler not found")

// BuildLibrary returns the path of a shared library built from C source. command is the compiler with
// its flags. target is added to the cache key, and identifies any other input of the build.
func (c Cache) BuildLibrary(command []string, source, target string) (string, error) {
	key := append([]string{source, target}, command...)
	return c.Get(key, ".so", func(outputPath string) error { return c.runCompiler(command, source, outputPath) })
}

func (c Cache) runCompiler(command []string, source, outputPath string) error {
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("%w: %w", ErrNoCompiler, err)
	}
	buildDirectory := filepath.Dir(outputPath)
	sourcePath := filepath.Join(buildDirectory, "source.c")
	if err := os.WriteFile(sourcePath, []byte(source), 0o600); err != nil {
		return wrapStorageError(err)
	}
	compiler := exec.CommandContext(c.getContext(), command[0], command[1:]...)
	if c.ctx != nil {
		// Cancellation kills the compiler's process group. Its temporary files are removed with buildDirectory.
		compiler.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		compiler.Env = append(os.Environ(), "TMPDIR="+buildDirectory)
		compiler.Cancel = func() error { return syscall.Kill(-compiler.Process.Pid, syscall.SIGKILL) }
	}
	compiler.Args = append(compiler.Args, "-shared", "-fPIC", "-o", outputPath, sourcePath, "-lm")
	if output, err := compiler.CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed: %w; skein doctor checks the compilers\n%s", command[0], err, output)
	}
	// The section table is at the end of an ELF file, so a truncated library fails to open.
	library, err := elf.Open(outputPath)
	if err != nil {
		return fmt.Errorf("%s wrote no valid library: %w; skein doctor checks the compilers", command[0], err)
	}
	return library.Close()
}
