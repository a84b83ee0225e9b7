
INLINE void run(const Args* args, i64 id) {
  Fault fault = {NO_CHECK};
  if (UNLIKELY(run_thread(args, &fault)) && fault.check != NO_CHECK && Flag(*args->failed).exchange(1) == 0)
    *args->fault = {fault.check, fault.index, fault.length, id};
}
}; // struct Thread

#if REDUCTIONS
#define LOCAL_WORDS (THREADS + LANES)
#elif HAS_GROUP_MEMORY
#define LOCAL_WORDS ((sizeof(Thread::GroupMemory) + 7) / 8)
#endif

// The arguments are in the device's memory. As a parameter, they would be copied for each thread.
struct Kernel {
  const Thread::Args* args;
  long long id;
#ifdef LOCAL_WORDS
  sycl::local_accessor<unsigned long long> local;
#endif

  void operator()(sycl::nd_item<3> item) const {
    auto narrow = [](auto position) { return Thread::Position{(unsigned)position[0], (unsigned)position[1], (unsigned)position[2]}; };
    Thread thread{narrow(item.get_group().get_group_id()), narrow(item.get_local_id()), narrow(item.get_local_range()), item.get_group(), nullptr};
#ifdef LOCAL_WORDS
    thread.local_words = &local[0];
#endif
    // No id is negative. Unless a kernel uses sub-groups, Intel's driver for CPUs
    // also makes a scalar version of it, and there reorders sums of floats.
    if (id < 0) *args->failed = item.get_sub_group().get_local_linear_id();
    thread.run(args, id);
  }
};

extern "C" void skein_kernel(sycl::handler* handler, const sycl::nd_range<3>* range, const void* args, long long id) {
#ifdef LOCAL_WORDS
  handler->parallel_for(*range, Kernel{(const Thread::Args*)args, id, {sycl::range<1>(LOCAL_WORDS), *handler}});
#else
  handler->parallel_for(*range, Kernel{(const Thread::Args*)args, id});
#endif
}
