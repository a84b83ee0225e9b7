// Hand-written baselines: C with OpenMP, and with -DUSE_MPI a wave partitioned by rows.
// Usage: cpu WORKLOAD SIZE REPEATS. Prints the seconds per repeat and a checksum of the result.
#define _GNU_SOURCE
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

static int rank = 0, ranks = 1;

// Allocates n floats in huge pages. Each array gets a different page offset, to avoid cache aliasing.
static float* allocate_array(long n) {
  static long offset;
  long bytes = (n * 4 + (4 << 20)) & -(2L << 20);
  char* p = aligned_alloc(2 << 20, bytes);
  madvise(p, bytes, MADV_HUGEPAGE);
  return (float*)(p + 576 * offset++);
}

static float* allocate_ramp(long n) {
  float* a = allocate_array(n);
#pragma omp parallel for
  for (long i = 0; i < n; i++) a[i] = i % 4;
  return a;
}

static double sum_elements(const float* a, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += a[i];
  return sum;
}

static double sum_squared_deviations(double centre, const float* a, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += (a[i] - centre) * (a[i] - centre);
  return sum;
}

// Runs the body twice as a warm-up, then stores its mean duration over repeats in *seconds.
#define TIMED(repeats, ...) \
  double start_time = 0; \
  for (long repeat = -2; repeat < repeats; repeat++) { \
    if (repeat == 0) start_time = omp_get_wtime(); \
    __VA_ARGS__ \
  } \
  *seconds = (omp_get_wtime() - start_time) / repeats;

static inline void update_wave_row(float* restrict other, const float* restrict up, const float* restrict row,
                            const float* restrict down, long n) {
#define CELL(x, left, right) \
  other[x] = 2 * row[x] - other[x] + 0.25f * (up[x] + down[x] + row[left] + row[right] - 4 * row[x])
  CELL(0, 0, 1);
  for (long x = 1; x < n - 1; x++) CELL(x, x - 1, x + 1);
  CELL(n - 1, n - 2, n - 1);
}

static double run_wave(long n, long repeats, double* seconds) {
  long first = n * rank / ranks, rows = n * (rank + 1) / ranks - first;
  float *now = allocate_array((rows + 2) * n) + n, *other = allocate_array((rows + 2) * n) + n, *swap;
#pragma omp parallel for
  for (long y = 0; y < rows; y++)
    for (long x = 0; x < n; x++) {
      float dy = (float)(first + y) / n - 0.35f, dx = (float)x / n - 0.4f, h = 1 - 200 * (dy * dy + dx * dx);
      now[y * n + x] = other[y * n + x] = h > 0 ? 1 + h * h * h : 1;
    }
#define ROW(y) \
  update_wave_row(other + (y) * n, now + ((y) - (first + (y) > 0)) * n, now + (y) * n, \
           now + ((y) + (first + (y) < n - 1)) * n, n)
#ifdef USE_MPI
  int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
  TIMED(repeats, {
    MPI_Request r[4];
    MPI_Irecv(now - n, n, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &r[0]);
    MPI_Irecv(now + rows * n, n, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &r[1]);
    MPI_Isend(now, n, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &r[2]);
    MPI_Isend(now + (rows - 1) * n, n, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &r[3]);
    for (long y = 1; y < rows - 1; y++) ROW(y);
    MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
    ROW(0);
    ROW(rows - 1);
    swap = now, now = other, other = swap;
  })
#else
  TIMED(repeats, {
    _Pragma("omp parallel for") for (long y = 0; y < rows; y++) ROW(y);
    swap = now, now = other, other = swap;
  })
#endif
  double sum = sum_squared_deviations(1, now, rows * n);
#ifdef USE_MPI
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
  return sum;
}

static double run_triad(long n, long repeats, double* seconds) {
  float *restrict a = allocate_ramp(n), *restrict b = allocate_ramp(n), *restrict c = allocate_ramp(n);
  TIMED(repeats, _Pragma("omp parallel for simd") for (long i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];)
  return sum_elements(a, n);
}

static double run_dot(long n, long repeats, double* seconds) {
  enum { block = 4096, lanes = 64 };
  float *a = allocate_ramp(n), *b = allocate_ramp(n);
  double sum = 0;
  TIMED(repeats, {
    sum = 0;
    _Pragma("omp parallel for reduction(+ : sum)") for (long start = 0; start < n; start += block) {
      float lane[lanes] = {0}, total = 0;
      long i = start, end = start + block < n ? start + block : n;
      for (; i + lanes <= end; i += lanes)
        for (int l = 0; l < lanes; l++) lane[l] += a[i + l] * b[i + l];
      _Pragma("omp simd reduction(+ : total)") for (int l = 0; l < lanes; l++) total += lane[l];
      for (; i < end; i++) total += a[i] * b[i];
      sum += total;
    }
  })
  return sum;
}

static void set_operands(float* A, float* B, long n) {
  for (long i = 0; i < n * n; i++) A[i] = i / n % 5 + i % n % 2, B[i] = i % n % 7 - i / n % 2;
}

// Uses the same tiles and order of operations as examples/matmul.
static double run_matmul(long n, long repeats, double* seconds) {
  enum { T = 16 };
  float *restrict A = allocate_array(n * n), *restrict B = allocate_array(n * n), *restrict C = allocate_array(n * n);
  set_operands(A, B, n);
  TIMED(repeats, _Pragma("omp parallel for collapse(2)")
      for (long top = 0; top < n; top += T) for (long left = 0; left < n; left += T) {
    float a[T][T], b[T][T], c[T][T] = {0};
    for (long t = 0; t < n; t += T) {
      for (int y = 0; y < T; y++)
        for (int x = 0; x < T; x++) a[y][x] = A[(top + y) * n + t + x], b[y][x] = B[(t + y) * n + left + x];
      for (int y = 0; y < T; y++)
        _Pragma("omp simd") for (int x = 0; x < T; x++) {
          float sum = c[y][x];
          _Pragma("GCC unroll 16") for (int i = 0; i < T; i++) sum += a[y][i] * b[i][x];
          c[y][x] = sum;
        }
    }
    for (int y = 0; y < T; y++) memcpy(&C[(top + y) * n + left], c[y], sizeof c[y]);
  })
  return sum_squared_deviations(1, C, n * n);
}

// Uses the same loops as product.Plain in examples/matmul.
static double run_product(long n, long repeats, double* seconds) {
  float *restrict A = allocate_array(n * n), *restrict B = allocate_array(n * n), *restrict C = allocate_array(n * n);
  set_operands(A, B, n);
  TIMED(repeats, _Pragma("omp parallel for") for (long y = 0; y < n; y++) for (long x = 0; x < n; x++) {
    float sum = 0;
    for (long i = 0; i < n; i++) sum += A[y * n + i] * B[i * n + x];
    C[y * n + x] = sum;
  })
  return sum_squared_deviations(1, C, n * n);
}

static inline void update_heat_row(float* restrict next, const float* restrict u, long n) {
  for (long x = 1; x < n - 1; x++)
    next[x] = 0.25f * u[x] + 0.125f * (u[x - n * n] + u[x + n * n] + u[x - n] + u[x + n] + u[x - 1] + u[x + 1]);
}

// Blocks the rows, so that one block of three consecutive planes stays in the cache.
static double run_heat3d(long n, long repeats, double* seconds) {
  enum { block_rows = 64 };
  float *now = allocate_array(n * n * n), *next = allocate_array(n * n * n), *swap;
#pragma omp parallel for
  for (long i = 0; i < n * n * n; i++) now[i] = next[i] = 1 + (i / n / n + 2 * (i / n % n) + 3 * (i % n)) % 7;
  TIMED(repeats, {
    _Pragma("omp parallel") for (long top = 1; top < n - 1; top += block_rows) {
      _Pragma("omp for nowait") for (long z = 1; z < n - 1; z++)
        for (long y = top; y < top + block_rows && y < n - 1; y++)
          update_heat_row(next + (z * n + y) * n, now + (z * n + y) * n, n);
    }
    swap = now, now = next, next = swap;
  })
  return sum_squared_deviations(0, now, n * n * n);
}

static double run_chain(long n, long repeats, double* seconds) {
  float *restrict out = allocate_ramp(n), *restrict a = allocate_ramp(n), *restrict b = allocate_ramp(n);
#define PASS(value) _Pragma("omp parallel for simd") for (long i = 0; i < n; i++) out[i] = value;
  TIMED(repeats, PASS(2 * a[i] + b[i]) PASS(out[i] * out[i]) PASS(out[i] - a[i]) PASS(out[i] * b[i]))
  return sum_elements(out, n);
}

typedef struct { float x, y, z, mass; } Body;

__attribute__((optimize("fp-contract=fast")))
static void update_velocities(const Body* bodies, Body* velocities, long n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) {
    Body self = bodies[i];
    float x = 0, y = 0, z = 0;
#pragma omp simd reduction(+ : x, y, z)
    for (long j = 0; j < n; j++) {
      float dx = bodies[j].x - self.x, dy = bodies[j].y - self.y, dz = bodies[j].z - self.z;
      float square = dx * dx + dy * dy + dz * dz + 0.01f;
      float weight = bodies[j].mass / (square * __builtin_sqrtf(square));
      x += weight * dx, y += weight * dy, z += weight * dz;
    }
    velocities[i].x += 0.001f * x, velocities[i].y += 0.001f * y, velocities[i].z += 0.001f * z;
  }
}

// The initial bodies differ from those of examples/nbody, so there is no result to compare.
static double run_nbody(long n, long repeats, double* seconds) {
  Body *b = (Body*)allocate_array(4 * n), *v = calloc(n, sizeof *v);
  for (long i = 0; i < n; i++) b[i] = (Body){drand48(), drand48(), drand48(), 1.0f / n};
  TIMED(repeats, {
    update_velocities(b, v, n);
    for (long i = 0; i < n; i++) b[i].x += 0.001f * v[i].x, b[i].y += 0.001f * v[i].y, b[i].z += 0.001f * v[i].z;
  })
  return 0;
}

int main(int argc, char** argv) {
#ifdef USE_MPI
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
  if (argc != 4) return 2;
  double seconds;
#define SELECT(name) !strcmp(argv[1], #name) ? run_##name
  double (*run_workload)(long, long, double*) = SELECT(wave) : SELECT(triad) : SELECT(matmul) : SELECT(nbody) :
                                                SELECT(product) : SELECT(heat3d) : SELECT(chain) : run_dot;
  double result = run_workload(atol(argv[2]), atol(argv[3]), &seconds);
  if (rank == 0) printf(strcmp(argv[1], "nbody") ? "%g %.17g\n" : "%g none\n", seconds, result);
#ifdef USE_MPI
  MPI_Finalize();
#endif
}
