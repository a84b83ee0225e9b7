// What generated CUDA needs in order to run on the host, one thread after another.
#include <math.h>
#include <string.h>
#include <ucontext.h>
#define __shared__ static
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)

static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;

template <class To, class From> static To reinterpret(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
#define __float_as_uint reinterpret<unsigned, float>
#define __uint_as_float reinterpret<float, unsigned>
#define __double_as_longlong reinterpret<long long, double>
#define __longlong_as_double reinterpret<double, long long>
#define __popcll __builtin_popcountll
static int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
static unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
template <class T> static T atomicCAS(T* p, T expected, T value) { return __sync_val_compare_and_swap(p, expected, value); }
template <class T> static void atomicAdd(T* p, T value) { *p += value; }
static void __threadfence_system() {}

// Threads run from the last to the first, so the higher lane has already been here.
static unsigned offered[32][1 << 17], shuffles;
static unsigned __shfl_down_sync(unsigned, unsigned value, unsigned distance) {
  unsigned lane = threadIdx.x % 32, turn = shuffles++;
  offered[lane][turn] = value;
  return offered[lane + distance < 32 ? lane + distance : lane][turn];
}

// With barriers, each thread has its own stack, and runs until the next one.
static ucontext_t scheduler, threads[256];
static bool ended[256];
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

static int __syncthreads_or(int vote) {
  static int votes[256];
  votes[threadIdx.x] = vote;
  __syncthreads();
  for (unsigned i = 0; i < blockDim.x; i++) vote |= votes[i];
  return __syncthreads(), vote != 0;
}

static void run_block(void (*thread)(), bool barriers) {
  static char stacks[256][1 << 17];
  static void (*body)();
  body = thread;
  for (unsigned i = 0; barriers && i < blockDim.x; i++) {
    getcontext(&threads[i]);
    threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]}, threads[i].uc_link = &scheduler, ended[i] = false;
    makecontext(&threads[i], [] { body(), ended[threadIdx.x] = true; }, 0);
  }
  for (unsigned waiting = 1; waiting;) {
    waiting = 0;
    for (threadIdx.y = blockDim.y; threadIdx.y--;)
      for (threadIdx.x = blockDim.x; threadIdx.x--;)
        if (!barriers) shuffles = 0, thread();
        else swapcontext(&scheduler, &threads[threadIdx.x]), waiting += !ended[threadIdx.x];
    // A barrier that only some of a block's threads reach is undefined.
    if (waiting % blockDim.x) __builtin_trap();
  }
}

template <class T> T parameter_of(void (*)(T));

#define EXPORT_LAUNCH(barriers) \
  typedef decltype(parameter_of(skein_kernel)) Parameter; \
  extern "C" const unsigned long argument_bytes = sizeof(Parameter); \
  extern "C" void run_grid(const void* arguments, const unsigned* blocks, const unsigned* threads) { \
    static const Parameter* args; \
    args = (const Parameter*)arguments, blockDim = {threads[0], threads[1], threads[2]}; \
    gridDim = {blocks[0], blocks[1], blocks[2]}; \
    for (blockIdx.z = blocks[2]; blockIdx.z--;) for (blockIdx.y = blocks[1]; blockIdx.y--;) \
      for (blockIdx.x = blocks[0]; blockIdx.x--;) run_block([] { skein_kernel(*args); }, barriers); \
  }
