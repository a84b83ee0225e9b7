package cuda

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/skein/skein/backend"
	"github.com/skein/skein/backend/internal/gpu"
	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/kernel"
)

const (
	// minArch is the first compute capability whose kernels can take their arguments by reference.
	minArch = 70
	// minDriverVersion is the first version that accepts emit.MaxParameterBytes of arguments.
	minDriverVersion       = 12010
	lanesPerMultiprocessor = 128

	// One running batch and one queued batch keep a stream busy.
	minInFlightCount = 2
	// The host's cores are idle, so a compilation does not slow the kernels.
	compileDelay = 50 * time.Millisecond
)

// driver implements gpu.Driver for one GPU.
type driver struct {
	device       *gpu.Device
	context      *api.Context
	index        int
	info         backend.Info
	toolchain    Toolchain
	computeQueue *queue
	launcher     launcher
	// graphs is nil if replay is disabled.
	graphs *graphCache
}

// OpenDevice opens the GPU at index. Each call returns a separate device.
func (s *System) OpenDevice(index int) (backend.Device, error) {
	gpuContext, err := s.driver.OpenContext(index)
	if err != nil {
		return nil, err
	}
	d := &driver{context: gpuContext, index: index, toolchain: s.newToolchain(gpuContext.Arch)}
	d.device = gpu.NewDevice(d, gpu.Config{
		MinInFlightCount: minInFlightCount, CompileDelay: compileDelay, NewGraphCache: d.newGraphCache,
	})
	d.launcher.initialise(d.device, gpuContext, s.getAsyncCompiler(gpuContext.Arch))
	d.device.Cleanups.Push(gpuContext.Close)
	d.device.Cleanups.Push(func() error {
		d.launcher.compiler.Wait()
		return nil
	})
	if err := d.acquireResources(); err != nil {
		return nil, errors.Join(err, d.device.Close())
	}
	for _, peer := range s.contexts {
		gpuContext.EnablePeerAccess(peer)
		peer.EnablePeerAccess(gpuContext)
	}
	s.contexts = append(s.contexts, gpuContext)
	return d.device, nil
}

func checkVersions(c *api.Context) error {
	if c.Arch < minArch {
		return fmt.Errorf("%s has compute capability %.1f, and Skein needs 7.0; set SKEIN_DEVICES=cpu",
			c.Name, float64(c.Arch)/10)
	}
	if c.Version < minDriverVersion {
		return fmt.Errorf("the driver supports CUDA %d.%d, and Skein needs 12.1; "+
			"update the driver, or set SKEIN_DEVICES=cpu", c.Version/1000, c.Version%1000/10)
	}
	return nil
}

func (d *driver) acquireResources() error {
	if err := checkVersions(d.context); err != nil {
		return err
	}
	if err := d.device.OpenQueues(d.openQueue); err != nil {
		return err
	}
	freeBytes, err := d.context.QueryFreeBytes()
	if err != nil {
		return err
	}
	d.info = backend.Info{Kind: "cuda", Lanes: d.context.Multiprocessors * lanesPerMultiprocessor, FreeBytes: freeBytes}
	return d.allocateFaultRecord()
}

// allocateFaultRecord puts the record in pinned memory, so that the host reads it without a copy.
func (d *driver) allocateFaultRecord() error {
	record, err := d.context.AllocPinned(gpu.FaultRecordBytes)
	if err != nil {
		return err
	}
	d.device.Cleanups.Push(func() error { return d.context.FreePinned(record) })
	flag, err := d.context.Alloc(gpu.FaultFlagBytes)
	if err != nil {
		return err
	}
	d.device.Cleanups.Push(func() error { return d.context.Free(flag) })
	d.device.Faults = gpu.NewFaultRecord(record, flag)
	return d.context.ZeroMemory(d.computeQueue.stream, flag, gpu.FaultFlagBytes)
}

func (d *driver) Name() string { return fmt.Sprintf("cuda:%d (%s)", d.index, d.context.Name) }

func (d *driver) Info() backend.Info { return d.info }

func (d *driver) Alloc(bytes int) (unsafe.Pointer, error) { return d.context.Alloc(bytes) }

func (d *driver) Free(data unsafe.Pointer, _ int) error { return d.context.Free(data) }

func (d *driver) QueryFreeBytes() (int, error) { return d.context.QueryFreeBytes() }

func (d *driver) Prepare(variant *kernel.Variant) { d.launcher.compiler.StartCompilation(variant) }

func (d *driver) CompileOptimised(ctx context.Context, variant *kernel.Variant) error {
	image, err := d.toolchain.compileVariant(ctx, variant)
	if err == nil {
		d.launcher.optimisedImages.Store(variant, image)
	}
	return err
}

func (d *driver) WaitForKernels() error {
	event, err := d.computeQueue.recordEvent(false)
	for isComplete := false; !isComplete && err == nil; {
		isComplete, err = d.context.QueryEvent(event)
	}
	return err
}
