// Hand-written sparse CUDA baselines. Blocks have 256 threads.
struct Args {
  const int *starts, *columns;
  const double* values;
  double *x, *z, *r, *p, *ap;
  // Each CG step accumulates r·r and p·Ap into two zero-initialized entries of sums.
  double* sums;
  long long rows;
};

__device__ long long get_thread_index() { return blockIdx.x * 256ll + threadIdx.x; }

__device__ double warp_sum(double v) {
  for (int half = 16; half > 0; half /= 2) v += __shfl_down_sync(0xffffffffu, v, half);
  return v;
}

// Adds v of every thread to *sum. All threads of the block must call it.
__device__ void accumulate_block_sum(double* sum, double v) {
  __shared__ double warps[8];
  __syncthreads();
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x < 32) v = warp_sum(threadIdx.x < 8 ? warps[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(sum, v);
}

__device__ double multiply_row(const Args& a, const double* __restrict__ x, long long i, int lane, int lanes) {
  double sum = 0;
  for (int j = a.starts[i] + lane, end = a.starts[i + 1]; j < end; j += lanes)
    sum += __ldg(a.values + j) * x[__ldg(a.columns + j)];
  return sum;
}

// Mesh rows are short, so one thread computes one row.
extern "C" __global__ void product(Args a) {
  if (get_thread_index() < a.rows) a.z[get_thread_index()] = multiply_row(a, a.x, get_thread_index(), 0, 1);
}

extern "C" __global__ void initialize_cg(Args a) {
  long long i = get_thread_index();
  double x = 0;
  if (i < a.rows) x = a.r[i] = a.p[i] = a.x[i], a.z[i] = 0;
  accumulate_block_sum(a.sums, x * x);
}

// CG rows are long, so one warp computes one row.
extern "C" __global__ void multiply(Args a) {
  long long i = get_thread_index() / 32;
  double ap = warp_sum(i < a.rows ? multiply_row(a, a.p, i, threadIdx.x % 32, 32) : 0), pap = 0;
  if (i < a.rows && threadIdx.x % 32 == 0) a.ap[i] = ap, pap = a.p[i] * ap;
  accumulate_block_sum(a.sums + 1, pap);
}

extern "C" __global__ void update_solution(Args a) {
  long long i = get_thread_index();
  double alpha = a.sums[0] / a.sums[1], r = 0;
  if (i < a.rows) a.z[i] += alpha * a.p[i], r = a.r[i] -= alpha * a.ap[i];
  accumulate_block_sum(a.sums + 2, r * r);
}

extern "C" __global__ void update_direction(Args a) {
  long long i = get_thread_index();
  if (i < a.rows) a.p[i] = a.r[i] + a.sums[2] / a.sums[0] * a.p[i];
}

// Accumulates x·z and z·z into the two entries of sums after the last r·r.
extern "C" __global__ void compute_dot_products(Args a) {
  long long i = get_thread_index();
  double x = i < a.rows ? a.x[i] : 0, z = i < a.rows ? a.z[i] : 0;
  accumulate_block_sum(a.sums + 1, x * z);
  accumulate_block_sum(a.sums + 2, z * z);
}

extern "C" __global__ void normalise(Args a) {
  if (get_thread_index() < a.rows) a.x[get_thread_index()] = a.z[get_thread_index()] / sqrt(a.sums[2]);
}
