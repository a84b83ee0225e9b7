package devices

import (
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/skein/skein/runtime/config"
)

// inventory is what a rank knows of its devices before it exchanges requests with the other ranks of its host.
type inventory struct {
	selection Selection
	// drivers and requests have an entry for each selected kind of GPU.
	drivers  map[string]*driver
	requests map[string]gpuRequest
}

// discoverDevices resolves a nil selection to the default, and loads the drivers.
func discoverDevices(s *config.Settings, selection Selection, log zerolog.Logger) (found inventory, err error) {
	found = inventory{selection, map[string]*driver{}, map[string]gpuRequest{}}
	if selection == nil {
		found.selectDefault(s, log)
	}
	for _, p := range providers {
		if p.loadDriver == nil || !found.selection.usesProvider(p) {
			continue
		}
		if found.drivers[p.kind] == nil {
			if found.drivers[p.kind], err = p.loadDriver(s); err != nil {
				return found, fmt.Errorf("SKEIN_DEVICES asks for %s, which is not available here: %w%s",
					p.kind, err, p.remedy)
			}
		}
		if found.requests[p.kind], err = newGPURequest(p, found.drivers[p.kind], found.selection); err != nil {
			return found, err
		}
	}
	return found, nil
}

// selectDefault selects the GPUs of the first usable default provider, or else the CPU.
// A user's selector is offered both.
func (found *inventory) selectDefault(s *config.Settings, log zerolog.Logger) {
	for _, p := range providers {
		if !p.isDefault {
			continue
		}
		gpus, err := p.loadDriver(s)
		if err != nil {
			log.Debug().Err(err).Msgf("%s is not available", p.kind)
			continue
		}
		if err := gpus.checkCompiler(); err != nil {
			log.Warn().Msgf("running on the CPU, though there is a GPU: %v", err)
			continue
		}
		found.drivers[p.kind] = gpus
		found.selection = Selection{{p, rankShare}}
		break
	}
	if found.selection == nil || s.Selector != nil {
		found.selection = append(found.selection, entry{fallbackProvider, rankShare})
	}
}

// newGPURequest converts the entries of selection that belong to p into GPU IDs.
func newGPURequest(p *provider, gpus *driver, selection Selection) (request gpuRequest, err error) {
	if request.Visible, err = gpus.ListIDs(); err != nil {
		return request, err
	}
	for _, e := range selection {
		switch {
		case e.provider != p || e.index == rankShare:
		case e.index >= len(request.Visible):
			return request, fmt.Errorf("SKEIN_DEVICES asks for %s:%d, but this host's last GPU is %[1]s:%[3]d",
				p.kind, e.index, len(request.Visible)-1)
		case !slices.Contains(request.Candidates, request.Visible[e.index]):
			request.Candidates = append(request.Candidates, request.Visible[e.index])
		}
	}
	if slices.Contains(selection, entry{p, rankShare}) {
		request.Candidates = request.Visible[:max(gpus.sharedCount, 1)]
	}
	return request, nil
}
