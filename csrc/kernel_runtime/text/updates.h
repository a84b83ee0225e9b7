
// Defines atomic_NAME from combine_NAME. It swaps the word of type W that holds the element.
#define ATOMIC(NAME, T, W, TO_BITS, FROM_BITS) \
  INLINE void atomic_##NAME(T* p, T value) { \
    int byte_offset = sizeof(T) < sizeof(W) ? (u64)p % sizeof(W) : 0, shift = 8 * byte_offset; \
    W *word = (W*)((char*)p - byte_offset), mask = ~(W)0 >> 8 * (sizeof(W) - sizeof(T)) << shift; \
    for (W old = ATOMIC_LOAD(word);;) { \
      W combined = (old & ~mask) | ((W)TO_BITS(combine_##NAME(FROM_BITS(old >> shift), value)) << shift & mask); \
      W observed = combined == old ? old : COMPARE_AND_SWAP(word, old, combined); \
      if (observed == old) return; \
      old = observed; \
    } \
  }
