template <class W> using Atomic = sycl::atomic_ref<W, sycl::memory_order::relaxed, sycl::memory_scope::device>;
template <class W> INLINE W ATOMIC_LOAD(W* p) { return Atomic<W>(*p).load(); }
template <class W> INLINE W COMPARE_AND_SWAP(W* p, W old, W value) { return Atomic<W>(*p).compare_exchange_strong(old, value), old; }
template <class W> INLINE void FETCH_ADD(W* p, W value) { Atomic<W>(*p).fetch_add(value); }
