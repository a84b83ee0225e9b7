template <class W> INLINE W ATOMIC_LOAD(W* p) { return *(volatile W*)p; }
#define COMPARE_AND_SWAP(p, old, value) atomicCAS(p, old, value)
#define FETCH_ADD(p, value) atomicAdd(p, value)
// The GPU's float32 addition flushes denormals, which cannot matter beside a value this large.
#define CAN_FETCH_ADD_f32(value) (fabsf(value) >= 0x1p-100f)
#define CAN_FETCH_ADD_f64(value) 1
