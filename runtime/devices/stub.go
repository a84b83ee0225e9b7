package devices

import (
	"cmp"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/host"
)

// stub is a device of a dry run, which executes nothing.
type stub struct {
	host.Device
	provider *provider
}

func (d *stub) Name() string          { return d.provider.kind + " (dry run)" }
func (d *stub) Info() backend.Info    { return backend.Info{Kind: d.provider.kind, Lanes: 1} }
func (d *stub) HostAddressable() bool { return d.provider.loadDriver == nil }

// addStubs adds a stub for each entry of selection, repeated or truncated to SKEIN_DRY_RUN_DEVICES.
func (set *Set) addStubs(selection Selection) {
	if selection == nil {
		selection = Selection{{fallbackProvider, rankShare}}
	}
	for i := range cmp.Or(set.settings.DryRunDeviceCount, len(selection)) {
		set.Devices = append(set.Devices, &stub{provider: selection[i%len(selection)].provider})
	}
}
