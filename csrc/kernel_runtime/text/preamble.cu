#define INLINE static __device__ __forceinline__
#define ZERO(T) T{}
#define PURE_FUNCTION INLINE
#define UNROLL(factor) PRAGMA(unroll factor)
#define UNROLL_COMPLETELY PRAGMA(unroll)
#define VECTORIZE(factor) UNROLL_COMPLETELY
#define LOAD_FLAG(address) (*(address))
#define DECLARE_GROUP_MEMORY __shared__ GroupMemory group_memory;
#define GROUP_MEMORY group_memory
#define leading_zeros(x) __clzll((i64)(x))
#define ones_count(x) __popcll(x)
#define multiply_high(x, y) __umul64hi(x, y)
#define float32bits(x) __float_as_uint(x)
#define float32frombits(x) __uint_as_float(x)
#define float64bits(x) ((u64)__double_as_longlong(x))
#define float64frombits(x) __longlong_as_double((i64)(x))
#define ROUNDED(product) (product)

// Copies the value of the lane that is distance lanes higher. A large value
// goes word by word in a loop, so that it needs no temporary on the stack.
template <class T> INLINE void shuffle_down(T* target, const T* value, int distance) {
  if constexpr (sizeof(T) < 256) {
    union { T value; unsigned words[(sizeof(T) + 3) / 4]; } u;
    u.value = *value;
    for (unsigned& word : u.words) word = __shfl_down_sync(0xffffffffu, word, distance);
    *target = u.value;
  } else {
#pragma unroll 1
    for (unsigned offset = 0; offset < sizeof(T); offset += 4) {
      unsigned word = 0;
      for (unsigned i = 0; i < 4 && offset + i < sizeof(T); i++) ((char*)&word)[i] = ((const char*)value)[offset + i];
      word = __shfl_down_sync(0xffffffffu, word, distance);
      for (unsigned i = 0; i < 4 && offset + i < sizeof(T); i++) ((char*)target)[offset + i] = ((char*)&word)[i];
    }
  }
}

#define BLOCK_NUMBER ((u64)(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x)
#define THREAD_NUMBER (BLOCK_NUMBER * THREADS + threadIdx.y * blockDim.x + threadIdx.x)
#define SCRATCH_VARIABLE(T, args, offset) (*(T*)((args)->scratch + THREAD_NUMBER * SCRATCH_BYTES + offset))
