package main

import (
	"fmt"
	"os"
	"slices"
)

// A file extends the suite from its init function: it adds cases with registerCases, Skein programs to workloads, and
// baselines that run in this executable to roles.
var (
	caseBuilders []func(*suite) error
	// A role prints the seconds per repeat, followed by a result or noResult.
	roles = map[string]func(workload string, size, repeats int) error{}
)

// registerCases registers builder, which adds cases to a suite. builder logs and skips the cases that this machine
// cannot run.
func registerCases(builder func(*suite) error) { caseBuilders = append(caseBuilders, builder) }

// implementation is a command that takes a workload name, a size and a repeat count as arguments.
type implementation struct {
	name    string
	command []string
}

// benchmarkCase is one row of the result table. implementations[0] is Skein.
type benchmarkCase struct {
	name, workload  string
	size, repeats   int
	implementations []implementation
	// timesWholeProcess measures the process from start to exit, instead of using the time that it prints.
	timesWholeProcess bool
	// summarise, if set, reduces the times that an implementation prints to one value.
	summarise func(seconds []float64) float64
}

// suite collects the benchmark cases.
type suite struct {
	// directory is the temporary working directory of the implementations, and executable is the path of this program.
	directory, executable string
	cases                 []benchmarkCase
}

func buildCases(directory string) ([]benchmarkCase, error) {
	self, err := os.Executable()
	s := &suite{directory: directory, executable: self}
	for i := 0; i < len(caseBuilders) && err == nil; i++ {
		err = caseBuilders[i](s)
	}
	return s.cases, err
}

// addCase adds a case named "PREFIX WORKLOAD SIZE". implementations[0] must be Skein.
func (s *suite) addCase(prefix, workload string, size, repeats int, implementations ...implementation) {
	s.cases = append(s.cases, benchmarkCase{
		name:            fmt.Sprint(prefix, " ", workload, " ", size),
		workload:        workload,
		size:            size,
		repeats:         repeats,
		implementations: implementations,
	})
}

// newRoleCommand returns the command that runs this program in role. settings are additional environment variables,
// such as "SKEIN_FUSION=off".
func (s *suite) newRoleCommand(devices, role string, settings ...string) []string {
	return slices.Concat([]string{"env", "SKEIN_DEVICES=" + devices, "SKEIN_LOG_LEVEL=error"}, settings,
		[]string{s.executable, role})
}

// newSkeinImplementation returns an implementation that runs an entry of workloads on devices.
func (s *suite) newSkeinImplementation(name, devices string, settings ...string) implementation {
	return implementation{name, s.newRoleCommand(devices, "skein", settings...)}
}
