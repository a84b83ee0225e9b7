package mpi

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	bridge "github.com/skein/skein/csrc/mpi"
	"github.com/skein/skein/internal/cache"
)

// Site configures how the bridge is found or built, and how MPI is initialized. Its strings may be empty.
type Site struct {
	Cache cache.Cache
	// Compiler is the user's mpicc, which overrides any bridge installed in BridgeDir.
	Compiler, BridgeDir string
	ThreadLevel         ThreadLevel
}

// findBridge returns the path of an installed or newly built bridge, and its origin for error messages.
func (l Launcher) findBridge(config Site) (path, origin string, err error) {
	var lookupErr error
	if config.Compiler == "" {
		path, lookupErr = bridge.Installed(config.BridgeDir, launcherKinds[l.kind].flavors)
		if lookupErr == nil {
			return path, path, nil
		}
	}
	found, err := l.findCompiler(config.Compiler)
	if err != nil {
		return "", "", errors.Join(err, lookupErr)
	}
	if path, err = bridge.Build(config.Cache, found.path, found.identity); err != nil {
		return "", "", fmt.Errorf("building the MPI bridge: %w", err)
	}
	return path, found.path, nil
}

// compiler is a program that compiles and links C against an MPI.
type compiler struct {
	path string
	// flavor is empty if it is unknown. identity is a cache key that changes with the MPI installation.
	flavor, identity string
}

// findCompiler resolves compilerName, or if that is empty returns the first compiler compatible with the launcher.
func (l Launcher) findCompiler(compilerName string) (compiler, error) {
	kind := launcherKinds[l.kind]
	candidates := kind.compilers
	// With the module cray-mpich, cc is the MPI compiler. Other MPIs' own launchers cannot start that MPI.
	usesCrayMPICH := os.Getenv("CRAYPE_VERSION") != "" && os.Getenv("CRAY_MPICH_DIR") != ""
	if compilerName != "" {
		candidates = []string{compilerName}
	} else if usesCrayMPICH && l.kind != hydra && slices.Contains(kind.flavors, mpich) {
		candidates = append([]string{"cc"}, candidates...)
	}
	for _, name := range candidates {
		found, err := inspectCompiler(name)
		if err == nil && (compilerName != "" || found.flavor == "" || slices.Contains(kind.flavors, found.flavor)) {
			return found, nil
		}
	}
	return compiler{}, fmt.Errorf("started by %s, but found no compiler of that MPI (tried %v); install its "+
		"development package, "+
		"name its mpicc in SKEIN_MPICC, or set SKEIN_MPI=off for a process that is not a rank", l, candidates)
}

var definesOpenMPI = regexp.MustCompile(`(?m)^\s*#\s*define\s+OPEN_MPI\b`)

// inspectCompiler identifies an MPI by its mpi.h, since the compiler may be a script that calls any other.
func inspectCompiler(name string) (c compiler, err error) {
	if c.path, err = exec.LookPath(name); err != nil {
		return c, err
	}
	c.identity = identifyFile(c.path)
	// The option -show needs no underlying C compiler, which a node with a warm cache may lack.
	if commandLine, err := exec.Command(c.path, "-show").Output(); err == nil {
		c.identity += string(commandLine)
		for _, match := range includeOption.FindAllStringSubmatch(string(commandLine), -1) {
			headerPath := filepath.Join(match[1]+match[2], "mpi.h")
			if header, err := os.ReadFile(headerPath); err == nil {
				c.flavor = mpich
				if definesOpenMPI.Match(header) {
					c.flavor = openMPI
				}
				c.identity += identifyFile(headerPath)
				return c, nil
			}
		}
	}
	// Cray's cc has no such option, and chooses its MPI by the loaded modules.
	c.identity += fmt.Sprintln(os.Getenv("CRAY_MPICH_DIR"), os.Getenv("LOADEDMODULES"))
	return c, nil
}

var includeOption = regexp.MustCompile(`\s(?:-I|-isystem)\s*(?:"([^"]+)"|(\S+))`)

func identifyFile(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	info, err := os.Stat(target)
	if err != nil {
		return path
	}
	return fmt.Sprintln(target, info.Size(), info.ModTime().Unix())
}
