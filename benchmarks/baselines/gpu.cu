// Hand-written CUDA baselines. Blocks have 256 threads.
struct Args { float *a, *b, *c; long long n; };

// The fill kernels set the same initial values as Skein's workloads, with one thread per element.
#define FILL(name, count, ...) \
  extern "C" __global__ void name(Args p) { \
    long long n = p.n, i = blockIdx.x * 256ll + threadIdx.x; \
    if (i < count) { __VA_ARGS__; } \
  }
FILL(fill_zeros, n, p.a[i] = 0)
FILL(fill_ramps, n, p.a[i] = p.b[i] = p.c[i] = i % 4)
FILL(fill_cube, n * n * n, p.a[i] = p.b[i] = 1 + (i / n / n + 2 * (i / n % n) + 3 * (i % n)) % 7)
FILL(fill_operands, n * n, p.a[i] = i / n % 5 + i % n % 2, p.b[i] = i % n % 7 - i / n % 2)
FILL(fill_wave, n * n,
     float dy = (float)(i / n) / (float)n - 0.35f, dx = (float)(i % n) / (float)n - 0.4f;
     float h = fmaxf(1 - 200 * (dy * dy + dx * dx), 0);
     p.a[i] = p.b[i] = 1 + h * h * h)

// The sum kernels evaluate term for each of the n elements of a, and add the total to the double at b.
#define SUM(name, term) \
  extern "C" __global__ void name(Args p) { \
    double sum = 0; \
    for (long long i = blockIdx.x * 256ll + threadIdx.x; i < p.n; i += gridDim.x * 256ll) { \
      double value = p.a[i]; \
      sum += term; \
    } \
    atomicAdd((double*)p.b, sum); \
  }
SUM(sum_values, value)
SUM(sum_squares, value * value)
SUM(sum_energy, (value - 1) * (value - 1))

// Each thread updates four rows, and keeps their vertical neighbours in registers.
extern "C" __global__ void wave(Args p) {
  const float* __restrict__ now = p.a;
  float* __restrict__ other = p.b;
  long long n = p.n, x = blockIdx.x * 256 + threadIdx.x, top = blockIdx.y * 4;
  if (x >= n) return;
  float column[6], sides[4][2], previous[4];
  for (int i = 0; i < 6; i++) column[i] = now[min(max(top + i - 1, 0ll), n - 1) * n + x];
  for (int i = 0; i < 4; i++) {
    long long row = min(top + i, n - 1) * n;
    sides[i][0] = now[row + max(x - 1, 0ll)];
    sides[i][1] = now[row + min(x + 1, n - 1)];
    previous[i] = other[row + x];
  }
  for (int i = 0; i < 4 && top + i < n; i++) {
    float centre = column[i + 1], neighbour_sum = column[i] + column[i + 2] + sides[i][0] + sides[i][1];
    other[(top + i) * n + x] = 2 * centre - previous[i] + 0.25f * (neighbour_sum - 4 * centre);
  }
}

// Each thread updates four rows of the interior.
extern "C" __global__ void heat3d(Args p) {
  long long n = p.n, x = blockIdx.x * 256 + threadIdx.x, top = 1 + blockIdx.y * 4;
  long long offset = ((1 + blockIdx.z) * n + top) * n + x;
  if (x < 1 || x >= n - 1) return;
  const float* __restrict__ u = p.a + offset;
  float* __restrict__ next = p.b + offset;
  float values[4];
  for (long long i = 0, c = 0; i < 4; c += top + ++i < n - 1 ? n : 0)
    values[i] = 0.25f * u[c] + 0.125f * (u[c - n * n] + u[c + n * n] + u[c - n] + u[c + n] + u[c - 1] + u[c + 1]);
  for (int i = 0; i < 4 && top + i < n - 1; i++) next[i * n] = values[i];
}

// The element-wise kernels and dot require n to be a multiple of 4. The compiler removes unused loads.
#define LANE(lane, value) { float a = as.lane, b = bs.lane, c = cs.lane; as.lane = value; }
#define ELEMENTWISE(name, value) \
  extern "C" __global__ void name(Args p) { \
    long long i = blockIdx.x * 256ll + threadIdx.x; \
    if (i >= p.n / 4) return; \
    float4 as = ((float4*)p.a)[i], bs = ((float4*)p.b)[i], cs = ((float4*)p.c)[i]; \
    LANE(x, value) LANE(y, value) LANE(z, value) LANE(w, value) \
    ((float4*)p.a)[i] = as; \
  }
ELEMENTWISE(triad, b + 3 * c)
ELEMENTWISE(tiny, a + 1)
ELEMENTWISE(blend, 2 * b + c)
ELEMENTWISE(square, a * a)
ELEMENTWISE(subtract_a, a - b)
ELEMENTWISE(scale_by_b, a * c)

// Stores one partial sum per warp in c.
extern "C" __global__ void dot(Args p) {
  long long thread = blockIdx.x * 256ll + threadIdx.x;
  float sum = 0;
#pragma unroll 4
  for (long long i = thread; i < p.n / 4; i += gridDim.x * 256ll) {
    float4 a = ((const float4*)p.a)[i], b = ((const float4*)p.b)[i];
    sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
  }
  for (int half = 16; half > 0; half /= 2) sum += __shfl_down_sync(0xffffffffu, sum, half);
  if (thread % 32 == 0) p.c[thread / 32] = sum;
}

// Each block computes one 16×16 tile.
extern "C" __global__ void matmul(Args p) {
  __shared__ float a[16][16], b[16][16];
  int n = p.n, y = threadIdx.x / 16, x = threadIdx.x % 16;
  long long row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    a[y][x] = p.a[row * n + t + x], b[y][x] = p.b[(long long)(t + y) * n + column];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += a[y][i] * b[i][x];
    __syncthreads();
  }
  p.c[row * n + column] = sum;
}

// Uses the same loops as product.Plain in examples/matmul, with one thread per element.
extern "C" __global__ void product(Args p) {
  long long n = p.n, y = blockIdx.y * 16 + threadIdx.x / 16, x = blockIdx.x * 16 + threadIdx.x % 16;
  float sum = 0;
  for (long long i = 0; i < n; i++) sum += p.a[y * n + i] * p.b[i * n + x];
  p.c[y * n + x] = sum;
}

// Updates the velocities in c from the bodies in a. It is compiled with fast math.
extern "C" __global__ void kick(Args p) {
  const float4* __restrict__ bodies = (const float4*)p.a;
  int n = p.n, i = blockIdx.x * 256 + threadIdx.x;
  if (i >= n) return;
  float4 self = bodies[i], v = ((float4*)p.c)[i];
  float x = 0, y = 0, z = 0;
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j];
    float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
    float square = dx * dx + dy * dy + dz * dz + 0.01f, weight = other.w / (square * sqrtf(square));
    x += weight * dx, y += weight * dy, z += weight * dz;
  }
  ((float4*)p.c)[i] = make_float4(v.x + 0.001f * x, v.y + 0.001f * y, v.z + 0.001f * z, 0);
}

extern "C" __global__ void drift(Args p) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= p.n) return;
  float4 body = ((float4*)p.a)[i], v = ((float4*)p.c)[i];
  ((float4*)p.a)[i] = make_float4(body.x + 0.001f * v.x, body.y + 0.001f * v.y, body.z + 0.001f * v.z, body.w);
}
