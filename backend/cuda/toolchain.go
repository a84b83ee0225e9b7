package cuda

import (
	"context"
	"fmt"
	"os"
	"sync"

	api "github.com/skein/skein/csrc/cuda"
	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/compiler/emit"
	"github.com/skein/skein/internal/kernel"
)

// ListCompilerOptions returns NVRTC's options. Unless fastMath is set, they preserve Go's
// rounding: no fused multiply-add, IEEE division and square root, and denormals.
func ListCompilerOptions(fastMath bool) []string {
	// NVRTC would otherwise raise the stack limit of the whole process, which child processes inherit.
	options := []string{"--std=c++17", "--disable-warnings", "--modify-stack-limit=false"}
	if fastMath {
		return append(options, "--use_fast_math")
	}
	return append(options, "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false")
}

// Toolchain compiles kernels into a cache.
type Toolchain struct {
	Cache cache.Cache
	// Compiler loads NVRTC on its first call, which happens only on a cache miss.
	Compiler func() (*api.NVRTC, error)
	// Arch is the GPU's compute capability, and Major the newest CUDA major version whose code its driver loads.
	Arch, Major int
}

// NewToolchain returns the toolchain for a GPU with compute capability arch, under a driver of driverVersion.
func NewToolchain(c cache.Cache, nvrtcPath string, driverVersion, arch int) Toolchain {
	compiler := sync.OnceValues(func() (*api.NVRTC, error) { return api.OpenNVRTC(nvrtcPath, driverVersion, arch) })
	return Toolchain{Cache: c, Compiler: compiler, Arch: arch, Major: driverVersion / 1000}
}

// compileVariant returns the module image of variant.
func (t Toolchain) compileVariant(ctx context.Context, variant *kernel.Variant) ([]byte, error) {
	program, err := emit.NewProgram(variant, emit.CUDA)
	if err != nil {
		return nil, err
	}
	path, err := t.buildProgram(ctx, program)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Build returns the path of the module image of program.
func (t Toolchain) Build(program emit.Program) (string, error) {
	return t.buildProgram(context.Background(), program)
}

// buildProgram is Build with cancellation. It also accepts an image that was cached for an older major version.
func (t Toolchain) buildProgram(ctx context.Context, program emit.Program) (string, error) {
	options := ListCompilerOptions(program.FastMath)
	makeKey := func(major int) []string {
		return append([]string{program.CUDA, fmt.Sprint(major), fmt.Sprint(t.Arch)}, options...)
	}
	for major := api.OldestCUDA; major < t.Major; major++ {
		if path, err := t.Cache.Get(makeKey(major), ".cubin", nil); err == nil {
			return path, nil
		}
	}
	path, err := t.Cache.WithContext(ctx).Get(makeKey(t.Major), ".cubin", func(path string) error {
		image, err := t.runNVRTC(ctx, program.CUDA, options)
		if err != nil {
			return err
		}
		return os.WriteFile(path, image, 0o600)
	})
	if err != nil {
		return "", fmt.Errorf("compiling kernel %s: %w", program.Name, err)
	}
	return path, nil
}

// runNVRTC compiles source. NVRTC cannot be cancelled, so if ctx is done
// first, it finishes in the background and its result is discarded.
func (t Toolchain) runNVRTC(ctx context.Context, source string, options []string) ([]byte, error) {
	compiler, err := t.Compiler()
	if err != nil {
		return nil, err
	}
	var image []byte
	result := make(chan error, 1)
	go func() {
		var err error
		image, err = compiler.Compile(source, t.Arch, options)
		result <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-result:
		return image, err
	}
}
