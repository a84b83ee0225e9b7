package api

import (
	"bytes"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/collective"
)

// logRecorder is a thread-safe log sink on which a program can block until given patterns are logged.
type logRecorder struct {
	*testing.T
	mutex sync.Mutex
	text  []byte
}

func (l *logRecorder) Write(p []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *logRecorder) waitForPatterns(patterns ...string) {
	startTime := time.Now()
	for _, pattern := range patterns {
		for expression := regexp.MustCompile(pattern); ; time.Sleep(5 * time.Millisecond) {
			l.mutex.Lock()
			text := bytes.Clone(l.text)
			l.mutex.Unlock()
			if expression.Match(text) {
				break
			} else if time.Since(startTime) > time.Minute {
				l.Errorf("there is no %q in\n%s", pattern, text)
				return
			}
		}
	}
}

// Each run resumes and succeeds after its stall report is logged.
func TestStallIsReportedWithoutAborting(t *testing.T) {
	for name, stall := range map[string]func(*skein.Queue, *logRecorder){
		"late rank": func(q *skein.Queue, log *logRecorder) {
			if q.Rank() == 2 {
				log.waitForPatterns(`rank 2 to make call number \d+ \(.*stalls_test.go:\d+\).* rank=0`,
					`waiting for .* rank=1`)
			}
		},
		"late root": func(q *skein.Queue, log *logRecorder) {
			if q.Rank() == 0 {
				log.waitForPatterns(`its own program to make call number 1, which rank \d has made at .*_test.go:\d+.* rank=0`,
					`a message from rank 0 .* rank=[12]`)
			}
		},
		"slow task": func(q *skein.Queue, log *logRecorder) {
			q.Collective(func(_ *skein.Task, c *collective.Comm) error { // @slow task
				if c.Rank() == 1 {
					log.waitForPatterns(`reader to return \(.*`+findMarkedLine(t, "slow task")+`\).* rank=1`,
						`a message from rank \d in a collective task.* rank=0`)
				}
				return collective.Barrier(c)
			}, skein.Name("reader"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			log := &logRecorder{T: t}
			runProgram(t, func(q *skein.Queue) error {
				stall(q, log)
				v := skein.NewBuffer1[int](q, 100)
				q.For1(v.Range(), count{v})
				_, err := v.Fence().Wait()
				return err
			}, skein.WithRanks(3), skein.WithStallReport(20*time.Millisecond), skein.WithLogOutput(log))
		})
	}
}

func TestIdleProgramReportsNoStall(t *testing.T) {
	if log := runAndCaptureLog(t, func(*skein.Queue) error {
		time.Sleep(time.Second)
		return nil
	}, skein.WithStallReport(400*time.Millisecond)); log != "" {
		t.Errorf("the log is %q", log)
	}
}
