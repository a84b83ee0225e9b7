#define ATOMIC_LOAD(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define COMPARE_AND_SWAP(p, old, value) __sync_val_compare_and_swap(p, old, value)
#define FETCH_ADD(p, value) __atomic_fetch_add(p, value, __ATOMIC_RELAXED)
