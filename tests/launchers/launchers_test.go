// Package launchers runs whole jobs under MPI launchers, and under scripts that set other launchers' variables.
package launchers

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/testenv"
)

// program is the path of the binary of testdata/ranks.
var program string

func TestMain(m *testing.M) {
	// The program is built without the race detector, so the short run has nothing to add.
	flag.Parse()
	if testing.Short() {
		return
	}
	directory, err := os.MkdirTemp("", "skein-launchers")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	program = filepath.Join(directory, "ranks")
	if output, err := exec.Command("go", "build", "-o", program, "./testdata/ranks").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building testdata/ranks: %v\n%s", err, output))
	}
	m.Run()
}

// job is a launch of the program, and its expected result.
type job struct {
	mpi testenv.MPI
	// rankCount is 2 by default. flags are the launcher's.
	rankCount int
	flags     string
	variables []string
	// script, if set, is a shell script that each rank runs, with the program and its actions in "$@".
	script  string
	actions string

	// status is the launcher's exit status, or anyFailure. counts says how often each text must occur in the output.
	status int
	counts map[string]int
}

const anyFailure = -1

var bothRanks = map[string]int{"rank 0 of 2\n": 1, "rank 1 of 2\n": 1, "ERR": 0}

func (j job) check(t *testing.T) {
	arguments := strings.Fields(j.flags)
	if j.script != "" {
		arguments = append(arguments, "sh", "-c", "rank=${PMIX_RANK:-${PMI_RANK:-$PMI_ID}}\n"+j.script, "sh")
	}
	arguments = append(append(arguments, program), strings.Fields(j.actions)...)
	variables := append([]string{"SKEIN_DEVICES=go", "OMPI_MCA_hwloc_base_binding_policy=none"}, j.variables...)
	if j.rankCount == 0 {
		j.rankCount = 2
	}
	command := j.mpi.Launch(t, j.rankCount, variables, arguments...)
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	timeout, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stop := context.AfterFunc(timeout, func() { _ = command.Process.Signal(syscall.SIGTERM) })
	err := command.Wait()
	if !stop() {
		t.Errorf("the job was still running after a minute")
	} else if j.status == anyFailure && err == nil || j.status != anyFailure && command.ProcessState.ExitCode() != j.status {
		t.Errorf("the launcher gave %v, expected status %d", err, j.status)
	}
	for text, expected := range j.counts {
		if count := strings.Count(output.String(), text); count != expected {
			t.Errorf("%q occurs %d times, expected %d", text, count, expected)
		}
	}
	if t.Failed() {
		t.Logf("%v printed:\n%s", command.Args, output.String())
	}
}

// checkJobs runs jobs concurrently, since they mostly wait. t.Parallel would allow only one for each core.
func checkJobs(t *testing.T, jobs map[string]job) {
	const maxConcurrency = 6
	var running sync.WaitGroup
	semaphore := make(chan struct{}, maxConcurrency)
	for name, j := range jobs {
		running.Go(func() {
			semaphore <- struct{}{}
			defer func() { <-semaphore }()
			// Concurrent mpiruns race to create and remove a shared session directory.
			t.Run(name, func(t *testing.T) {
				j.variables = append([]string{"OMPI_MCA_orte_tmpdir_base=" + makeShortDirectory(t)}, j.variables...)
				j.check(t)
			})
		})
	}
	running.Wait()
}

// makeShortDirectory is t.TempDir with a path that suits a Unix socket.
func makeShortDirectory(t *testing.T) string {
	directory, err := os.MkdirTemp("", "skein")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	return directory
}

// installScript creates a shell script, and returns a PATH variable under which name finds it.
func installScript(t *testing.T, name, body string) string {
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return "PATH=" + directory + ":" + os.Getenv("PATH")
}
