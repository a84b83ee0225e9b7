package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testenv"
)

// hosts lists addresses that are reserved for documentation. They are routable only to each other.
var hosts = []string{"192.0.2.1", "192.0.2.2"}

// network is the prefix of the names of network namespaces, one for each host.
type network string

func newNetwork(t *testing.T) network {
	n := network(fmt.Sprint("skein-", os.Getpid(), "-"))
	runIP := func(format string, args ...any) {
		testenv.Output(t, testenv.Command(t, nil, strings.Fields("ip "+fmt.Sprintf(format, args...))...))
	}
	for _, host := range hosts {
		if output, err := exec.Command("ip", "netns", "add", string(n)+host).CombinedOutput(); err != nil {
			t.Skipf("cannot create a network namespace, which takes iproute2 and root: %v: %s", err, output)
		}
		t.Cleanup(func() { testenv.Output(t, exec.Command("ip", "netns", "delete", string(n)+host)) })
	}
	runIP("link add wire netns %s%s type veth peer name wire netns %[1]s%[3]s", n, hosts[0], hosts[1])
	for _, host := range hosts {
		runIP("-n %s%s address add %[2]s/24 dev wire", n, host)
		runIP("-n %s%s link set wire up", n, host)
		runIP("-n %s%s link set lo up", n, host)
	}
	return n
}

// newJob returns an MPI job with one rank per host. A script replaces ssh: it enters the host's network namespace and
// sets the hostname.
func (n network) newJob(t *testing.T, m testenv.MPI, arguments ...string) *exec.Cmd {
	scriptPath := filepath.Join(t.TempDir(), "enter")
	script := fmt.Sprintf("#!/bin/sh\nhost=$1; shift\nexec ip netns exec %s$host unshare --uts sh -c \"hostname host${host##*.}; $*\"\n", n)
	if err := os.WriteFile(scriptPath, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	flags := map[testenv.MPI][]string{
		testenv.OpenMPI: {"--mca", "plm_rsh_agent", scriptPath, "--mca", "pml", "ob1", "--mca", "btl", "tcp,self",
			"--bind-to", "none", "--host"},
		testenv.MPICH: {"-launcher", "rsh", "-launcher-exec", scriptPath, "-iface", "wire", "-genv", "UCX_TLS",
			"tcp,self", "-hosts"},
	}[m]
	job := m.Launch(t, len(hosts), nil, append(append(flags, strings.Join(hosts, ",")), arguments...)...)
	job.Path, job.Args = testenv.Program(t, "ip"),
		append([]string{"ip", "netns", "exec", string(n) + hosts[0]}, job.Args...)
	return job
}

func (n network) readReceivedBytes(t *testing.T) int {
	text := testenv.Output(t, testenv.Command(t, nil, "ip", "netns", "exec", string(n)+hosts[0], "cat",
		"/sys/class/net/wire/statistics/rx_bytes"))
	bytes, _ := strconv.Atoi(strings.TrimSpace(text))
	return bytes
}

func TestRanksOnSeparateHosts(t *testing.T) {
	n, wave, endings := newNetwork(t), testenv.Build(t, testenv.GetExamplePath("wave")), testenv.Build(t, "testdata/endings")
	arguments := []string{wave, "-n", "1000", "-steps", "20"}
	expected := checksumPattern.FindString(testenv.Output(t, testenv.Command(t, nil, arguments...)))
	testenv.EachMPI(t, func(t *testing.T, m testenv.MPI) {
		initialBytes := n.readReceivedBytes(t)
		if output := testenv.Output(t, n.newJob(t, m, arguments...)); expected == "" ||
			checksumPattern.FindString(output) != expected {
			t.Errorf("got\n%swant %q", output, expected)
		}
		if bytes, halfOfField := n.readReceivedBytes(t)-initialBytes, 4*1000*1000/2; bytes < halfOfField {
			t.Errorf("only %d bytes crossed the network", bytes)
		}
		expectFailure(t, n.newJob(t, m, endings, "kill"), "rank 1 has died")
	})
}

// Without Skein's workaround, MPICH 4.0 hangs at shutdown in about one third of these jobs.
func TestJobsOverTCPTerminate(t *testing.T) {
	heat := testenv.Build(t, testenv.GetExamplePath("heat"))
	for iteration := range 12 {
		job := testenv.MPICH.Launch(t, 2+iteration%2,
			[]string{"UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "MPIR_CVAR_NOLOCAL=1"}, heat)
		if output := testenv.Output(t, job); !strings.Contains(output, "total heat 40000") {
			t.Fatalf("got %q", output)
		}
	}
}
