package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/backend/cuda"
	"github.com/skein/skein/backend/sycl"
	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/runtime"
	"github.com/skein/skein/runtime/config"
	"github.com/skein/skein/runtime/devices"
)

func newCacheCommand() *cobra.Command {
	command := &cobra.Command{Use: "cache", Short: "Show, clear or warm the cache of compiled code", Args: cobra.NoArgs,
		RunE: showCache}
	command.AddCommand(
		&cobra.Command{Use: "show", Short: "Show the cache's directory and size", Args: cobra.NoArgs, RunE: showCache},
		&cobra.Command{Use: "clear", Short: "Remove all compiled code", Args: cobra.NoArgs, RunE: clearCache},
		newWarmCommand())
	return command
}

// listCacheFiles returns the cache directory and the paths of the cache entries in it.
func listCacheFiles() (directory string, files []string, err error) {
	settings, _, err := runtime.ReadSettings()
	if err != nil {
		return "", nil, err
	}
	if directory, err = settings.Cache().EnsureDirectory(); err != nil {
		return "", nil, err
	}
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if cache.IsEntryName(entry.Name()) {
			files = append(files, filepath.Join(directory, entry.Name()))
		}
	}
	return directory, files, err
}

func showCache(command *cobra.Command, _ []string) error {
	directory, files, err := listCacheFiles()
	if err != nil {
		return err
	}
	counts, bytes := map[string]int{}, int64(0)
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			counts[filepath.Ext(file)]++
			// SYCL kernel entries are links to libraries, whose size is already counted.
			if filepath.Ext(file) != sycl.Extension {
				bytes += info.Size()
			}
		}
	}
	fmt.Fprintf(command.OutOrStdout(), "%s\n%d libraries for CPUs, %d kernels for GPUs, %d for SYCL, %d bytes\n",
		directory, counts[".so"], counts[".cubin"], counts[sycl.Extension], bytes)
	return nil
}

func clearCache(command *cobra.Command, _ []string) error {
	directory, files, err := listCacheFiles()
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	if err == nil {
		fmt.Fprintf(command.OutOrStdout(), "removed %d files from %s\n", len(files), directory)
	}
	return err
}

func newWarmCommand() *cobra.Command {
	var cpus, gpus []string
	var cudaMajorVersion int
	var forSYCL bool
	command := &cobra.Command{
		Use: "warm RECORD", Short: "Compile the kernels of a run with SKEIN_RECORD_FILE=RECORD, for other machines",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			settings, _, err := runtime.ReadSettings()
			file, readErr := os.ReadFile(args[0])
			if err := errors.Join(err, readErr); err != nil {
				return err
			}
			programs, err := emit.ReadRecord(file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			targets := slices.Concat(cpus, gpus)
			if forSYCL {
				if err := warmSYCL(settings, programs); err != nil {
					return err
				}
				targets = append(targets, "SYCL")
			} else if len(targets) == 0 {
				return errors.New("name the machines with -cpu, -gpu or -sycl, as in -cpu x86-64-v4 -gpu sm_90")
			}
			builds, err := newBuildFunctions(settings, cpus, gpus, cudaMajorVersion)
			for i := 0; i < len(builds)*len(programs) && err == nil; i++ {
				_, err = builds[i/len(programs)](programs[i%len(programs)])
			}
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "%d kernels are cached for %s\n", len(programs),
					strings.Join(targets, ", "))
			}
			return err
		},
	}
	command.Flags().StringSliceVar(&cpus, "cpu", nil, "names for -march, such as x86-64-v4 or znver3")
	command.Flags().StringSliceVar(&gpus, "gpu", nil, "architectures, such as sm_90")
	command.Flags().BoolVar(&forSYCL, "sycl", false,
		"compile for SYCL, with the compiler and flags that the nodes will name")
	command.Flags().IntVar(&cudaMajorVersion, "cuda", api.OldestCUDA,
		"the major version of the NVRTC to use, which the nodes' drivers must support")
	return command
}

func warmSYCL(s *config.Settings, programs []emit.Program) error {
	if slices.ContainsFunc(programs, func(p emit.Program) bool { return p.SYCL == "" }) {
		return errors.New("this record is from a Skein with no SYCL; record the run again")
	}
	t, err := devices.NewSYCLToolchain(s)
	if err != nil {
		return err
	}
	return t.Build(programs...)
}

func newBuildFunctions(s *config.Settings, cpus, gpus []string,
	cudaMajorVersion int) (builds []func(emit.Program) (string, error), err error) {
	for _, name := range cpus {
		t := devices.NewCPUToolchain(s)
		t.Target = name
		builds = append(builds, t.Build)
	}
	// The nodes' drivers are unknown, so any minor version of NVRTC is accepted.
	driverVersion := 1000*cudaMajorVersion + 990
	for _, name := range gpus {
		arch, err := strconv.Atoi(strings.TrimPrefix(name, "sm_"))
		if err != nil {
			return nil, fmt.Errorf("-gpu is %q, but takes an architecture such as sm_80 for an A100 or sm_90 for "+
				"an H100", name)
		}
		builds = append(builds, cuda.NewToolchain(s.Cache(), s.NVRTCPath, driverVersion, arch).Build)
	}
	return builds, nil
}
