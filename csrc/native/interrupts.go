package native

/*
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static struct sigaction skein_previous_actions[32];
static int skein_signal_pipe;

// skein_forward_signal first restores the previous action, so that a second signal is not intercepted.
static void skein_forward_signal(int s) {
	int saved_errno = errno;
	char signal_number = s;
	sigaction(s, &skein_previous_actions[s], 0);
	while (write(skein_signal_pipe, &signal_number, 1) < 0 && errno == EINTR) {}
	errno = saved_errno;
}

static void skein_install_handler(int s, int pipe) {
	struct sigaction current, action = {.sa_handler = skein_forward_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
	sigaction(s, 0, &current);
	if (current.sa_handler == SIG_IGN || current.sa_handler == skein_forward_signal) return;
	skein_previous_actions[s] = current;
	skein_signal_pipe = pipe;
	sigaction(s, &action, 0);
}

static void skein_uninstall_handler(int s) {
	struct sigaction current;
	sigaction(s, 0, &current);
	if (current.sa_handler == skein_forward_signal) sigaction(s, &skein_previous_actions[s], 0);
}
*/
import "C"

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
)

var interruptSignals = []C.int{C.SIGINT, C.SIGTERM}

// interrupts is guarded by signalMutex.
var interrupts struct {
	// The C handler writes the signal number to the pipe. A zero byte stops dispatchSignals.
	pipeReader, pipeWriter *os.File
	hooks                  map[*func(os.Signal)]bool
	dispatcherDone         chan struct{}
}

// registrationMutex prevents a dispatchSignals goroutine from starting before the previous one has returned.
var registrationMutex sync.Mutex

// RegisterSignalHook calls hook on SIGINT and SIGTERM, until unregister is called. The signal is then
// raised again, once, so it terminates the process or reaches the program's handler. Package
// os/signal cannot do this, because it does not report whether the program has a handler.
func RegisterSignalHook(hook func(os.Signal)) (unregister func(), err error) {
	registrationMutex.Lock()
	defer registrationMutex.Unlock()
	signalMutex.Lock()
	defer signalMutex.Unlock()
	if interrupts.pipeWriter == nil {
		if interrupts.pipeReader, interrupts.pipeWriter, err = os.Pipe(); err != nil {
			return nil, err
		}
		interrupts.hooks = map[*func(os.Signal)]bool{}
	}
	interrupts.hooks[&hook] = true
	if len(interrupts.hooks) == 1 {
		interrupts.dispatcherDone = make(chan struct{})
		go dispatchSignals(interrupts.dispatcherDone)
	}
	updateHandlers()
	return func() { unregisterHook(&hook) }, nil
}

func unregisterHook(hook *func(os.Signal)) {
	registrationMutex.Lock()
	defer registrationMutex.Unlock()
	signalMutex.Lock()
	delete(interrupts.hooks, hook)
	updateHandlers()
	wasLastHook := len(interrupts.hooks) == 0
	signalMutex.Unlock()
	if wasLastHook {
		_, _ = interrupts.pipeWriter.Write([]byte{0}) // the pipe is never closed
		<-interrupts.dispatcherDone
	}
}

// updateHandlers installs the C handler if any hook is registered, and otherwise uninstalls it.
func updateHandlers() {
	for _, signalNumber := range interruptSignals {
		if len(interrupts.hooks) > 0 {
			C.skein_install_handler(signalNumber, C.int(interrupts.pipeWriter.Fd()))
		} else {
			C.skein_uninstall_handler(signalNumber)
		}
	}
}

// dispatchSignals runs the hooks for each signal in the pipe, and then raises that signal again.
func dispatchSignals(done chan struct{}) {
	defer close(done)
	buffer := []byte{0}
	for {
		if _, err := interrupts.pipeReader.Read(buffer); err != nil || buffer[0] == 0 {
			return
		}
		signalNumber := buffer[0]
		signalMutex.Lock()
		hooks := slices.Collect(maps.Keys(interrupts.hooks))
		signalMutex.Unlock()
		var calls sync.WaitGroup
		for _, hook := range hooks {
			calls.Go(func() { (*hook)(syscall.Signal(signalNumber)) })
		}
		calls.Wait()
		signalMutex.Lock()
		C.skein_uninstall_handler(C.int(signalNumber))
		C.raise(C.int(signalNumber))
		updateHandlers()
		signalMutex.Unlock()
	}
}
