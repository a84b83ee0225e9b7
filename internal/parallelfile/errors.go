package parallelfile

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/skein/skein/collective"
)

// remoteError is another rank's error. It unwraps to the errno of that error, if it has one.
type remoteError struct {
	message string
	errno   syscall.Errno
}

func (e *remoteError) Error() string { return e.message }

func (e *remoteError) Unwrap() error {
	if e.errno == 0 {
		return nil
	}
	return e.errno
}

// agreeOnError returns, on every rank, the localErr of the lowest rank that has one. It is a barrier.
func agreeOnError(c *collective.Comm, localErr error) error {
	type status struct {
		rank  int
		errno syscall.Errno
	}
	local, message := status{rank: c.Ranks()}, []byte(nil)
	if localErr != nil {
		local.rank = c.Rank()
		local.errno, _ = errors.AsType[syscall.Errno](localErr)
		if c.Ranks() > 1 {
			localErr = fmt.Errorf("on rank %d: %w", c.Rank(), localErr)
		}
		message = []byte(localErr.Error())
	}
	reduced, err := collective.AllReduce(c, []status{local}, func(a, b status) status {
		if b.rank < a.rank {
			return b
		}
		return a
	})
	if err != nil || reduced[0].rank == c.Ranks() {
		return err
	}
	first := reduced[0]
	message, err = collective.Bcast(c, first.rank, message)
	if err == nil {
		// A rank that returns an error ends the task on all ranks, so each needs the message before that.
		err = collective.Barrier(c)
	}
	if first.rank == c.Rank() {
		return localErr
	} else if message == nil {
		return err
	}
	return &remoteError{string(message), first.errno}
}

// broadcastError is agreeOnError for an error that only rank 0 can have. Without one, it is no barrier.
func broadcastError(c *collective.Comm, localErr error) error {
	failed, err := collective.Bcast(c, 0, []bool{localErr != nil})
	if err != nil || !failed[0] {
		return err
	}
	return agreeOnError(c, localErr)
}
