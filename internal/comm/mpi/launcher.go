package mpi

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The flavors of MPI, as in the file names of installed bridges. Any MPI but Open MPI counts as MPICH.
const openMPI, mpich = "openmpi", "mpich"

// Launcher is the program that started this process as a rank.
type Launcher struct {
	kind launcherKind
	// Rank is the launcher's index for this process. Ranks is the job's size, or 0 if the launcher does not export it.
	Rank, Ranks int
	// hostRanks is the number of ranks on this host, or 0 if it is unknown.
	hostRanks int
	// variables names the environment variables that identify the launcher and the rank.
	variables []string
}

type launcherKind int

const (
	noLauncher launcherKind = iota
	openMPIRun
	prteRun
	hydra
	srun
	pals
	otherPMIx
	otherPMI
)

var launcherKinds = [...]struct {
	name string
	// compilers are the usual names of the mpicc that matches the launcher.
	compilers []string
	// flavors are the kinds of MPI whose programs it can start.
	flavors []string
}{
	openMPIRun: {"Open MPI's mpirun", []string{"mpicc", "mpicc.openmpi"}, []string{openMPI}},
	prteRun:    {"prterun", []string{"mpicc", "mpicc.openmpi"}, []string{openMPI}},
	hydra:      {"MPICH's mpiexec", []string{"mpicc", "mpicc.mpich"}, []string{mpich}},
	srun:       {"srun", []string{"mpicc"}, []string{mpich, openMPI}},
	pals:       {"PALS's mpiexec", []string{"mpicc"}, []string{mpich, openMPI}},
	otherPMIx:  {"a PMIx launcher", []string{"mpicc"}, []string{mpich, openMPI}},
	otherPMI:   {"a PMI launcher", []string{"mpicc"}, []string{mpich, openMPI}},
}

func (l Launcher) String() string { return launcherKinds[l.kind].name }

// IsSlurm reports whether the launcher is srun.
func (l Launcher) IsSlurm() bool { return l.kind == srun }

// GetMinimumSize returns the number of ranks that the launcher's variables prove to exist.
func (l Launcher) GetMinimumSize() int { return max(l.Ranks, l.hostRanks, l.Rank+1) }

// getEnvNumber returns the value of an environment variable, or -1 unless it is a non-negative integer.
func getEnvNumber(variable string) int {
	if number, err := strconv.Atoi(os.Getenv(variable)); err == nil && number >= 0 {
		return number
	}
	return -1
}

// DetectLauncher reads the launchers' variables, and returns false if there are none.
// One launcher may run within another's job, so the usual inner ones are checked first.
func DetectLauncher() (Launcher, bool) {
	isSet := func(variable string) bool { return getEnvNumber(variable) >= 0 }
	newLauncher := func(kind launcherKind, rank, size, hostSize string, others ...string) (Launcher, bool) {
		return Launcher{
			kind: kind, Rank: max(getEnvNumber(rank), 0), Ranks: max(getEnvNumber(size), 0),
			hostRanks: max(getEnvNumber(hostSize), 0),
			variables: append(others, rank, size, hostSize),
		}, true
	}
	// srun sets the variables of PMIx, PMI or PALS too, according to its --mpi option.
	slurmSize := getEnvNumber("SLURM_STEP_NUM_TASKS")
	isSlurmRank := func(variable string) bool {
		return slurmSize > 0 && getEnvNumber(variable) == getEnvNumber("SLURM_PROCID")
	}
	switch {
	case getEnvNumber("OMPI_COMM_WORLD_SIZE") > 0:
		return newLauncher(openMPIRun, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "")
	case isSet("PMIX_RANK") && os.Getenv("PRTE_LAUNCHED") != "":
		return newLauncher(prteRun, "PMIX_RANK", "", "", "PMIX_NAMESPACE")
	case isSet("MPI_LOCALNRANKS") && isSet("PMI_ID") && os.Getenv("PMI_PORT") != "":
		return newLauncher(hydra, "PMI_ID", "", "MPI_LOCALNRANKS")
	case isSet("MPI_LOCALNRANKS") && isSet("PMI_RANK"):
		return newLauncher(hydra, "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS")
	case isSet("PALS_RANKID") && !isSlurmRank("PALS_RANKID"):
		return newLauncher(pals, "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", "PALS_APID")
	case isSet("PMIX_RANK") && (slurmSize <= 0 || !strings.HasPrefix(os.Getenv("PMIX_NAMESPACE"), "slurm.")):
		return newLauncher(otherPMIx, "PMIX_RANK", "", "", "PMIX_NAMESPACE")
	case isSet("PMI_RANK") && (!isSlurmRank("PMI_RANK") || isSet("PMI_SIZE") && getEnvNumber("PMI_SIZE") != slurmSize):
		return newLauncher(otherPMI, "PMI_RANK", "PMI_SIZE", "")
	case isSet("PMI_ID") && os.Getenv("PMI_PORT") != "":
		return newLauncher(otherPMI, "PMI_ID", "", "")
	case slurmSize > 1: // An interactive shell is a step with one task, which does not imply MPI.
		return newLauncher(srun, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "SLURM_STEP_ID")
	}
	return Launcher{}, false
}

// checkWorld returns an error if the MPI library from origin is not connected to the launcher.
// Such a library makes each process a world of size 1, and reports no error itself.
func (l Launcher) checkWorld(size int, flavor, origin string) error {
	var mismatch string
	switch {
	case l.Ranks > 0 && size != l.Ranks:
		mismatch = fmt.Sprintf("%s started %d ranks, but the MPI of %s sees %d", l, l.Ranks, origin, size)
	case size < l.GetMinimumSize():
		mismatch = fmt.Sprintf("%s started at least %d ranks, but the MPI of %s sees %d", l, l.GetMinimumSize(), origin,
			size)
	case size == 1 && l.Ranks == 0 && !l.canConnect(flavor):
		mismatch = fmt.Sprintf("%s started this process, but the MPI of %s cannot connect to it", l, origin)
	default:
		return nil
	}
	hint := "name the launcher's own mpicc in SKEIN_MPICC"
	if l.IsSlurm() {
		hint = "pass srun the --mpi option that this MPI supports, or name another mpicc in SKEIN_MPICC"
	}
	return fmt.Errorf("%s, so the two do not belong together; %s, or set SKEIN_MPI=off for a process that is "+
		"not a rank", mismatch, hint)
}

// canConnect reports whether an MPI of the given flavor supports the launcher. Rank 0 needs it, because the world size
// does not distinguish a single-rank job from a mismatch.
func (l Launcher) canConnect(flavor string) bool {
	switch l.kind {
	case prteRun, otherPMIx:
		return flavor == openMPI || isLibraryLoaded("libpmix")
	case hydra:
		return flavor == mpich
	default:
		return true
	}
}

// Task is the process that a launcher started for a rank: this one, or a wrapper among its ancestors.
type Task struct {
	PID int
	// JobID is equal on all ranks of a job, and differs between concurrent jobs. It is empty if the launcher gives
	// none.
	JobID string
}

// FindTask returns the task that this process belongs to.
func (l Launcher) FindTask() Task {
	task, parent := Task{PID: os.Getpid()}, os.Getppid()
	for ; parent > 0 && l.hasSameVariables(parent); parent = readParentPID(parent) {
		task.PID = parent
	}
	var jobID string
	switch l.kind {
	case openMPIRun, prteRun, otherPMIx:
		// Open MPI 4's namespace has only 16 bits that vary, but its transport key is random.
		jobID = cmp.Or(os.Getenv("OMPI_MCA_orte_precondition_transports"), os.Getenv("PMIX_NAMESPACE"))
	case hydra:
		arguments := readProcessStrings(parent, "cmdline")
		if index := slices.Index(arguments, "--control-port"); index >= 0 && index+1 < len(arguments) {
			jobID = arguments[index+1]
		}
	case srun:
		if step := l.GetSlurmStep(); step != "" {
			jobID = fmt.Sprintln(step, os.Getenv("SLURM_CLUSTER_NAME"), os.Getenv("SLURM_RESTART_COUNT"))
		}
	case pals:
		jobID = os.Getenv("PALS_APID")
	default:
	}
	if jobID != "" {
		task.JobID = fmt.Sprintln(l, l.Ranks, jobID)
	}
	return task
}

// GetSlurmStep returns the job step as scancel takes it, or "" unless the launcher is srun.
func (l Launcher) GetSlurmStep() string {
	job, step := getEnvNumber("SLURM_JOB_ID"), getEnvNumber("SLURM_STEP_ID")
	if !l.IsSlurm() || job < 0 || step < 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", job, step)
}

func (l Launcher) hasSameVariables(pid int) bool {
	environment := readProcessStrings(pid, "environ")
	return !slices.ContainsFunc(l.variables, func(name string) bool {
		value, isSet := os.LookupEnv(name)
		return isSet && !slices.Contains(environment, name+"="+value)
	})
}
