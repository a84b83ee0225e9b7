package mpi

import (
	"errors"

	bridge "github.com/skein/skein/csrc/mpi"
)

// Loops repeat identical transfers, so the second occurrence of a transfer creates a persistent request. Persistent and
// ordinary requests match each other, so ranks need no coordination.

const (
	maxCachedTransfers = 1 << 14
	// Open MPI sends shorter messages inline, which is faster than a persistent request.
	minPersistentSendBytes = 512
)

// persistentRequest is the cache entry of a transfer that has occurred before.
type persistentRequest struct {
	// request is NoRequest until the second occurrence. While active is set, communicator.requests contains it.
	request bridge.Request
	active  bool
}

// startTransfer starts transfer and stores its handle in request. It returns the cache entry if the request is
// persistent, and nil otherwise.
func (c *communicator) startTransfer(request *bridge.Request, transfer bridge.Transfer) (*persistentRequest, error) {
	if transfer.Mode == bridge.SendSynchronous || transfer.Mode == bridge.Send &&
		transfer.Bytes < minPersistentSendBytes {
		return nil, c.bridge.Post(&c.comm, request, transfer)
	}
	cached := c.requestCache[transfer]
	if cached == nil || cached.active {
		return nil, errors.Join(c.cacheTransfer(transfer), c.bridge.Post(&c.comm, request, transfer))
	}
	if cached.request == c.session.NoRequest {
		if err := c.bridge.Prepare(&c.comm, &cached.request, transfer); err != nil {
			return nil, err
		}
	}
	if err := c.bridge.Repeat(&cached.request); err != nil {
		return nil, err
	}
	*request = cached.request
	cached.active = true
	return cached, nil
}

func (c *communicator) cacheTransfer(transfer bridge.Transfer) (err error) {
	if len(c.requestCache) >= maxCachedTransfers+len(c.requests) {
		err = c.freeIdleRequests()
	}
	if c.requestCache[transfer] == nil {
		c.requestCache[transfer] = &persistentRequest{request: c.session.NoRequest}
	}
	return err
}

// freeIdleRequests evicts the inactive cache entries and frees their requests.
func (c *communicator) freeIdleRequests() (err error) {
	for transfer, cached := range c.requestCache {
		if cached.active {
			continue
		}
		delete(c.requestCache, transfer)
		if cached.request != c.session.NoRequest {
			err = errors.Join(err, c.bridge.Forget(&cached.request))
		}
	}
	return err
}
