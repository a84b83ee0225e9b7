
#if ARGS_IN_MEMORY
extern "C" __global__ void __launch_bounds__(THREADS) skein_kernel(const Args* __restrict__ address) {
  const Args& args = *address;
#else
extern "C" __global__ void __launch_bounds__(THREADS) skein_kernel(const __grid_constant__ Args args) {
#endif
  Fault fault = {NO_CHECK};
  if (run_thread(&args, &fault) && fault.check != NO_CHECK && atomicCAS(args.failed, 0, 1) == 0) {
    volatile Fault* report = args.fault;
    report->check = fault.check;
    report->index = fault.index;
    report->length = fault.length;
    __threadfence_system();
    report->id = args.id;
  }
}
