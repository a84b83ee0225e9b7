package job

import (
	"io"
	"os"
	"os/exec"
)

// watchdog is a shell process that runs a script once this process has exited, since Go runs nothing on os.Exit.
type watchdog struct {
	process *exec.Cmd
	input   io.Writer
}

// A line of input stops the watchdog, and the end of its input means that the rank has exited.
// Launchers kill a rank's whole process group, so the watchdogs of the ranks that they kill do nothing.
const watchdogPrologue = "read stop && exit\n"

// start replaces any earlier script. If the shell cannot start, the launcher is left to notice the exit.
// stderr may be nil, and files become the descriptors from 3 on.
func (w *watchdog) start(script string, stderr io.Writer, files []*os.File, arguments ...string) {
	w.stop()
	w.process = exec.Command(
		"/bin/sh",
		append([]string{"-c", watchdogPrologue + script, "skein-watchdog"}, arguments...)...)
	w.process.Stderr, w.process.ExtraFiles = stderr, files
	if input, err := w.process.StdinPipe(); err == nil && w.process.Start() == nil {
		w.input = input
	}
}

func (w *watchdog) stop() {
	if w.input != nil {
		_, _ = io.WriteString(w.input, "\n")
		_, w.input = w.process.Wait(), nil
	}
}
