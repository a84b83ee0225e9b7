package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/testenv"
)

const specialCharacterName = "<b>\"a\" & \\N \\\n\x00\xff{|}]]>; rm -rf 数"

// submitAllTaskKinds submits every kind of task, with names that need escaping in report files.
func submitAllTaskKinds(q *skein.Queue) error {
	a := skein.NewBuffer2[int](q, 700, 600).Named(specialCharacterName)
	b := skein.NewBuffer2[int](q, 700, 600).Named(strings.Repeat("long", 9999))
	q.For2(a.Range(), ones{a}, skein.Name(specialCharacterName))
	for range 20 {
		q.For2(a.Range(), wrapped{b, a})
		a, b = b, a
	}
	b.Release()
	q.HostOn(q.Ranks()-1, func(*skein.Task) error { return nil },
		a.Read(skein.Fixed(skein.Rect(skein.Span(0, 9), skein.Span(0, 600)))))
	skein.NewScalar[int](q).Set(1)
	if _, err := a.Fence(skein.ToRank(0)).Wait(); err != nil {
		return err
	}
	_, err := computeSum(q, skein.Buffer1From(q, make([]int, 100)))
	return err
}

func readFile(t *testing.T, parts ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(parts...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// parseMetric returns the number that follows label at the start of a line of text.
func parseMetric(t *testing.T, text, label string) float64 {
	t.Helper()
	match := regexp.MustCompile(`(?m)^ *` + label + ` +([0-9.e+]+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %q in\n%s", label, text)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func TestDryRunMatchesMeasuredMetrics(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		directory := t.TempDir()
		options := []skein.Option{
			skein.WithDevices(strings.Split(b.Devices(2), ",")...), skein.WithLookahead("infinite"),
		}
		runProgram(t, submitAllTaskKinds,
			append(options, skein.WithRanks(4), skein.WithMetricsFile(filepath.Join(directory, "{rank}.prom")))...)
		t.Setenv("SKEIN_CUDA_DRIVER", "/a/dry/run/needs/none")
		for rank := range 4 {
			summary := runAndCaptureLog(t, submitAllTaskKinds, append(options, skein.WithDryRun(rank, 4))...)
			metrics := readFile(t, directory, fmt.Sprint(rank, ".prom"))
			for label, metric := range map[string]string{
				"sent bytes": "skein_sent_bytes_total", "sent messages": "skein_sent_messages_total",
				"peak bytes": "skein_allocated_bytes_peak", "kernel launches": "skein_kernel_launches_total",
			} {
				planned, measured := parseMetric(t, summary, label), parseMetric(t, metrics, metric)
				if planned != measured || planned == 0 {
					t.Errorf("rank %d: %s are planned as %v, and measured as %v", rank, label, planned, measured)
				}
			}
		}
	})
}

func TestDryRunExecutesNoTasksAndScales(t *testing.T) {
	instructions := map[int]float64{}
	for _, nodes := range []int{16, 65536} {
		summary := runAndCaptureLog(t, func(q *skein.Queue) error {
			a, b := skein.NewBuffer2[int](q, 1<<20, 1<<20), skein.NewBuffer2[int](q, 1<<20, 1<<20)
			for range 100 {
				q.For2(a.Range(), clamped{b, a})
				a, b = b, a
			}
			q.HostOn(5, func(*skein.Task) error { panic("a dry run ran a closure") })
			v := skein.Buffer1From(q, []int{1, 2, 3})
			q.For1(skein.Span(0, 1<<20), gather{skein.NewBuffer1[int](q, 1<<20), v, skein.NewBuffer1[int](q, 1<<20)})
			if actual := mustWait(t, v.Fence(skein.Into([]int{7, 7, 7}))); !q.DryRun() || q.Rank() != 5 ||
				!slices.Equal(actual, []int{0, 0, 0}) {
				t.Errorf("rank %d got %v", q.Rank(), actual)
			}
			return nil
		}, skein.WithDryRun(5, nodes))
		instructions[nodes] = parseMetric(t, summary, "instructions")
		if !strings.Contains(summary, "the reads of api.gather depend on data") {
			t.Errorf("no estimate is marked in\n%s", summary)
		}
	}
	if instructions[65536] > 1.2*instructions[16] {
		t.Errorf("the instructions grow with the cluster: %v", instructions)
	}
	expectError(t, skein.Run(func(q *skein.Queue) error {
		_, err := skein.NewBuffer1[int](q, 1<<30).Fence().Wait()
		return err
	}, skein.WithDryRun(0, 2)), "q.DryRun()")
	expectError(t, skein.Run(sumFirst100Indices, skein.WithDryRun(2, 2)), "SKEIN_DRY_RUN_RANK")
	expectError(t, skein.Run(sumFirst100Indices, skein.WithDryRun(0, 2), skein.WithRanks(2)), "one process")
}

func TestGraphsAreDeterministicAndRender(t *testing.T) {
	directories := []string{t.TempDir(), t.TempDir()}
	for i, directory := range directories {
		runProgram(t, submitAllTaskKinds, skein.WithRanks(3), skein.WithDevices("go", "go"),
			skein.WithGraphs(directory), skein.WithMessageDelay(time.Millisecond, uint64(i)))
	}
	for name, parts := range map[string][]string{
		"task.dot":          {"T1 call", "horizon", "epoch", "release", "assign", "style=dashed", "[0,700)×[0,600)"},
		"command.dot":       {"cluster_2", "push", "await", "reduce", "R2C", `color="#2563eb"`},
		"instruction.dot":   {"alloc", "launch", "on device 1", "fence"},
		"instruction.2.dot": {"call", "send", "receive", "fold", "free", "device 0 to host"},
	} {
		text := readFile(t, directories[0], name)
		if text != readFile(t, directories[1], name) {
			t.Errorf("%s differs between runs", name)
		}
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s has no %q", name, part)
			}
		}
		svg := testenv.Output(t, testenv.Command(t, nil, testenv.Program(t, "dot"), "-Tsvg", "-Gnslimit=1",
			filepath.Join(directories[0], name)))
		if !strings.HasPrefix(svg, "<?xml") || !strings.Contains(svg, `&lt;b&gt;&quot;a&quot; &amp; \N`) {
			t.Errorf("%s renders as %.300s", name, svg)
		}
	}

	log := runAndCaptureLog(t, func(q *skein.Queue) error {
		v := skein.NewBuffer1[int](q, 4)
		for range 5000 {
			q.For1(v.Range(), increment{v})
		}
		return nil
	}, skein.WithGraphs(directories[0]))
	if text := readFile(t, directories[0], "task.dot"); !strings.Contains(log, "stop after 2000") ||
		strings.Contains(text, "T2001") || !strings.Contains(text, "later nodes") {
		t.Errorf("a long run's log is %q", log)
	}
}

// dependsOn reports whether the DOT source graph has a path from node predecessor to node successor.
func dependsOn(graph, successor, predecessor string) bool {
	for _, edge := range regexp.MustCompile(`(\w+) -> `+successor+`\b`).FindAllStringSubmatch(graph, -1) {
		if edge[1] == predecessor || dependsOn(graph, edge[1], predecessor) {
			return true
		}
	}
	return false
}

func TestInteriorOverlapsHaloExchange(t *testing.T) {
	directory := t.TempDir()
	runAndCaptureLog(t, func(q *skein.Queue) error {
		a, b := skein.NewBuffer2[int](q, 3000, 100), skein.NewBuffer2[int](q, 3000, 100)
		q.For2(a.Range(), ones{a})
		q.For2(a.Range(), clamped{b, a})
		return nil
	}, skein.WithDryRun(1, 3), skein.WithGraphs(directory))
	graph := readFile(t, directory, "instruction.1.dot")
	findNode := func(label string) string {
		match := regexp.MustCompile(`(\w+) \[label=.*` + regexp.QuoteMeta(label)).FindStringSubmatch(graph)
		if match == nil {
			t.Fatalf("no %q in\n%s", label, graph)
		}
		return match[1]
	}
	interior := findNode("clamped<br/>[1001,1999)")
	top := findNode("clamped<br/>[1000,1001)")
	bottom := findNode("clamped<br/>[1999,2000)")
	above, below := findNode("800 bytes from rank 0"), findNode("800 bytes from rank 2")
	if dependsOn(graph, interior, above) || dependsOn(graph, interior, below) || dependsOn(graph, top, below) ||
		!dependsOn(graph, top, above) || !dependsOn(graph, bottom, below) {
		t.Errorf("only each edge should wait, for its own halo:\n%s", graph)
	}
}

func TestTraceContainsEveryRankAndTrack(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, b testenv.Backend) {
		path := filepath.Join(t.TempDir(), "new", "trace.json")
		log := runAndCaptureLog(t, submitAllTaskKinds, skein.WithRanks(2), skein.WithTrace(path),
			skein.WithKernelProfile())
		var trace struct {
			TraceEvents []struct {
				Ph, Cat  string
				Pid, Tid int
				Ts, Dur  float64
			}
		}
		if err := json.Unmarshal([]byte(readFile(t, path)), &trace); err != nil {
			t.Fatal(err)
		}
		eventCounts, trackEndTimes := map[string]int{}, map[int]float64{}
		for _, e := range trace.TraceEvents {
			eventCounts[fmt.Sprint(e.Pid-1, e.Ph, e.Cat)]++
			if e.Ph == "X" {
				if e.Dur < 0 || e.Ts < trackEndTimes[e.Tid]-1 {
					t.Errorf("%+v overlaps its track's last event", e)
				}
				trackEndTimes[e.Tid] = e.Ts + e.Dur
			}
		}
		trackName := map[bool]string{true: "cores", false: "kernels"}[b == testenv.Go || b == testenv.CPU]
		for _, expected := range []string{
			"0Xscheduler", "1Xscheduler", "1Xexecutor", "0Xdevice 0: " + trackName, "1bmessages", "1emessages",
			"1bhost tasks",
		} {
			if eventCounts[expected] == 0 {
				t.Errorf("no %q among %v", expected, eventCounts)
			}
		}
		if !strings.Contains(log, "kernel=api.wrapped launches=") {
			t.Errorf("the profile is %q", log)
		}
	})
}

func TestMetricsAreServedAndCollected(t *testing.T) {
	// Retry until two consecutive ports are free.
	var port int
	for listeners := []net.Listener{}; len(listeners) < 2; {
		first, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port = first.Addr().(*net.TCPAddr).Port
		if second, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+1)); err == nil {
			listeners = append(listeners, first, second)
			expectError(t, skein.Run(sumFirst100Indices, skein.WithMetricsAddress(strconv.Itoa(port))),
				"SKEIN_METRICS_ADDRESS")
			second.Close()
		}
		first.Close()
	}
	collector, registry := &skein.Collector{}, prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	log := runAndCaptureLog(t, func(q *skein.Queue) error {
		if err := sumFirst100Indices(q); err != nil {
			return err
		}
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", port+q.Rank()))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if !strings.Contains(string(body), "skein_kernel_launches_total 2\n") {
			t.Errorf("rank %d serves %s", q.Rank(), body)
		}
		return err
	}, skein.WithRanks(2), skein.WithMetricsAddress(fmt.Sprint(":", port)), skein.WithCollector(collector),
		skein.WithLogLevel("info"))
	if families, err := registry.Gather(); err != nil || len(families) < 6 || len(families[0].Metric) != 2 ||
		!strings.Contains(log, "http://127.0.0.1:") {
		t.Errorf("collected %v, %v, with the log %s", families, err, log)
	}
}

func TestPerformanceWarningsAreLoggedOnceWithHint(t *testing.T) {
	for hint, step := range map[string]func(q *skein.Queue, v vector, i int){
		"declare a range mapper": func(q *skein.Queue, v vector, i int) {
			if i < 3 {
				q.For1(skein.Span(i, 1000), resample{skein.NewBuffer1[int](q, 1000), v})
			}
		},
		"SKEIN_LOOKAHEAD=infinite": func(q *skein.Queue, v vector, i int) {
			q.For1(skein.Span(0, 1+i%20), count{v})
			q.Flush()
		},
		"several steps between waits": func(q *skein.Queue, v vector, _ int) {
			q.For1(skein.Span(0, 9), increment{v})
			_ = q.Wait()
		},
		"give each task more work": func(q *skein.Queue, v vector, _ int) {
			q.For1(skein.Span(0, 9), increment{v})
			q.Flush()
			time.Sleep(3 * time.Millisecond)
		},
	} {
		log := runAndCaptureLog(t, func(q *skein.Queue) error {
			v := skein.NewBuffer1[int](q, 100_000)
			for i := range 700 {
				step(q, v, i)
			}
			return nil
		}, skein.WithRanks(2), skein.WithDevices("go"))
		if strings.Count(log, hint) != 1 {
			t.Errorf("want %q once in %q", hint, log)
		}
	}
}

func TestCelerityVariablesAreFallbacks(t *testing.T) {
	directory := t.TempDir()
	for name, value := range map[string]string{
		"CELERITY_DRY_RUN_NODES": "3", "CELERITY_PRINT_GRAPHS": "1", "CELERITY_HORIZON_STEP": "1",
		"CELERITY_HORIZON_MAX_PARALLELISM": "8",
		"CELERITY_LOG_LEVEL":               "critical", "CELERITY_LOOKAHEAD": "none",
		"CELERITY_THREAD_PINNING": "from:0",
		"CELERITY_PROFILE_KERNEL": "false",
		"SKEIN_GRAPH_DIR":         directory,
	} {
		t.Setenv(name, value)
	}
	if log := runAndCaptureLog(t, submitAllTaskKinds); !strings.Contains(log, "rank 0 of 3") ||
		!strings.Contains(readFile(t, directory, "task.dot"), "T2 horizon") {
		t.Errorf("the log is %q", log)
	}
	t.Setenv("SKEIN_DRY_RUN_NODES", "0")
	runProgram(t, sumFirst100Indices)
	t.Setenv("CELERITY_LOOKAHEAD", "far")
	expectError(t, skein.Run(sumFirst100Indices), "CELERITY_LOOKAHEAD", "none, auto or infinite")
	t.Setenv("CELERITY_LOOKAHEAD", "")
	expectError(t, skein.Run(sumFirst100Indices, skein.WithThreadPinning("1023")), "may not run on")
}
