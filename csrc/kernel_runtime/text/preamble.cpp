#include <sycl/sycl.hpp>

// All that follows is within this struct, since SYCL has no global that tells a
// thread its position. The members have CUDA's names, which generated code uses.
struct Thread {
struct Position { unsigned z, y, x; };
Position blockIdx, threadIdx, blockDim;
sycl::group<3> block_group;
unsigned long long* local_words;

#define INLINE inline __attribute__((always_inline))
#define ZERO(T) T{}
#define PURE_FUNCTION INLINE
#define UNROLL(factor) PRAGMA(unroll factor)
#define UNROLL_COMPLETELY PRAGMA(unroll)
#define VECTORIZE(factor) UNROLL_COMPLETELY
using Flag = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device, sycl::access::address_space::global_space>;
#define LOAD_FLAG(address) Flag(*(address)).load()
#define DECLARE_GROUP_MEMORY
#define GROUP_MEMORY (*(GroupMemory*)local_words)
#define leading_zeros(x) sycl::clz((uint64_t)(x))
#define ones_count(x) sycl::popcount((uint64_t)(x))
#define float32bits(x) sycl::bit_cast<u32>((f32)(x))
#define float32frombits(x) sycl::bit_cast<f32>((u32)(x))
#define float64bits(x) sycl::bit_cast<u64>((f64)(x))
#define float64frombits(x) sycl::bit_cast<f64>((u64)(x))
#define ROUNDED(product) (product)
#define __syncthreads() sycl::group_barrier(block_group)
#define __syncthreads_or(vote) sycl::any_of_group(block_group, (vote) != 0)

// Intel's driver for CPUs takes a root never to be NaN, and drops later tests for that.
template <class T> INLINE T square_root(T x) {
  using Limits = std::numeric_limits<T>;
  return FAST_MATH || (x > 0 && x <= Limits::max()) ? sycl::sqrt(x) : x < 0 ? Limits::quiet_NaN() : x;
}

// AdaptiveCpp has no sycl::mul_hi.
INLINE uint64_t multiply_high(uint64_t x, uint64_t y) {
  uint64_t x_low = (uint32_t)x, x_high = x >> 32, y_low = (uint32_t)y, y_high = y >> 32;
  uint64_t first_cross = x_high * y_low + (x_low * y_low >> 32), second_cross = x_low * y_high + (uint32_t)first_cross;
  return x_high * y_high + (first_cross >> 32) + (second_cross >> 32);
}

// An identity function that the compiler cannot remove, because it does not know that mask is zero.
template <class T> INLINE T hide_recurrence(T x, uint64_t mask) {
  if constexpr (std::is_integral_v<T>) return x ^ (T)mask;
  else if constexpr (sizeof(T) == 4) return sycl::bit_cast<T>(sycl::bit_cast<uint32_t>(x) ^ (uint32_t)mask);
  else return sycl::bit_cast<T>(sycl::bit_cast<uint64_t>(x) ^ mask);
}

// Copies the value of the lane that is distance lanes higher, through local memory: no sub-group size is on all devices.
template <class T> INLINE void shuffle_down(T* target, const T* value, int distance) {
  unsigned long long words[(sizeof(T) + 7) / 8] = {};
  __builtin_memcpy(words, value, sizeof(T));
  size_t thread_number = threadIdx.y * blockDim.x + threadIdx.x;
  for (auto& word : words) {
    local_words[thread_number] = word;
    __syncthreads();
    word = local_words[thread_number + distance];
    __syncthreads();
  }
  __builtin_memcpy(target, words, sizeof(T));
}
