// Hand-written sparse baselines: C with OpenMP, or with -DUSE_MPI rows partitioned by entry count. The MPI version
// builds its ghost lists once, and packs the ghost values for each product.
// Usage: sparse FILE product|cg REPEATS SHIFT. Prints the seconds per repeat and a checksum of the result.
#define _GNU_SOURCE
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

static int rank = 0, ranks = 1;

// The rows of this rank. Column indices refer to its owned rows first, and then to its ghosts.
static int first, rows, ghosts, *starts, *columns;
static double* values;

static void* allocate_huge_pages(long bytes) {
  static long skew;
  enum { page = 2 << 20 };
  char* p = mmap(0, bytes + 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(p, bytes + 2 * page, MADV_HUGEPAGE);
  return p + (-(long)p & (page - 1)) + 576 * skew++;
}

// Returns the first row of partition part, when count rows are split into parts partitions with equal entry counts.
static int find_split_row(const int* prefix, int count, int part, int parts) {
  int lo = 0, hi = count;
  while (lo < hi && part < parts) {
    int middle = lo + (hi - lo) / 2;
    if (prefix[middle] < (long)prefix[count] * part / parts) lo = middle + 1;
    else hi = middle;
  }
  return hi;
}

static void* read_at(FILE* file, long offset, long bytes) {
  void* data = allocate_huge_pages(bytes);
  if (!file || fseek(file, offset, SEEK_SET) || fread(data, 1, bytes, file) != bytes) {
    perror("reading the matrix");
    exit(1);
  }
  return data;
}

#ifdef USE_MPI
static int *receive_counts, *receive_offsets, *send_counts, *send_offsets, *send_indices;
static double* packed;

static void plan_ghosts(const int* all_starts, int n) {
  int *local = calloc(n, 4), *list = malloc(4L * n);
  receive_counts = calloc(ranks, 4);
  receive_offsets = calloc(ranks + 1, 4);
  send_counts = calloc(ranks, 4);
  send_offsets = calloc(ranks + 1, 4);
  for (int j = 0; j < starts[rows]; j++) local[columns[j]] = 1;
  for (int peer = 0; peer < ranks; peer++) {
    int lo = find_split_row(all_starts, n, peer, ranks), hi = find_split_row(all_starts, n, peer + 1, ranks);
    for (int c = lo; c < hi; c++) {
      if (peer == rank) {
        local[c] = c - lo;
      } else if (local[c]) {
        list[ghosts] = c - lo;
        local[c] = rows + ghosts++;
        receive_counts[peer]++;
      }
    }
    receive_offsets[peer + 1] = ghosts;
  }
  for (int j = 0; j < starts[rows]; j++) columns[j] = local[columns[j]];
  MPI_Alltoall(receive_counts, 1, MPI_INT, send_counts, 1, MPI_INT, MPI_COMM_WORLD);
  for (int peer = 0; peer < ranks; peer++) send_offsets[peer + 1] = send_offsets[peer] + send_counts[peer];
  send_indices = allocate_huge_pages(4L * send_offsets[ranks]), packed = allocate_huge_pages(8L * send_offsets[ranks]);
  MPI_Alltoallv(list, receive_counts, receive_offsets, MPI_INT,
                send_indices, send_counts, send_offsets, MPI_INT, MPI_COMM_WORLD);
}

static void exchange_ghosts(double* x) {
  MPI_Request requests[2 * ranks];
  int count = 0;
  for (int peer = 0; peer < ranks; peer++)
    if (receive_counts[peer])
      MPI_Irecv(x + rows + receive_offsets[peer], receive_counts[peer], MPI_DOUBLE, peer, 0, MPI_COMM_WORLD,
                &requests[count++]);
  for (int peer = 0; peer < ranks; peer++) {
    for (int j = send_offsets[peer]; j < send_offsets[peer + 1]; j++) packed[j] = x[send_indices[j]];
    if (send_counts[peer])
      MPI_Isend(packed + send_offsets[peer], send_counts[peer], MPI_DOUBLE, peer, 0, MPI_COMM_WORLD,
                &requests[count++]);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static double reduce_sum(double part) {
  MPI_Allreduce(MPI_IN_PLACE, &part, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return part;
}
#else
static void exchange_ghosts(double* x) {
#pragma omp barrier
}

// The partial sums are double-buffered, so each reduction needs only one barrier.
static double reduce_sum(double part) {
  static double slots[2][1024][8];
  static __thread int parity;
  slots[parity ^= 1][omp_get_thread_num()][0] = part;
#pragma omp barrier
  double sum = 0;
  for (int t = 0; t < omp_get_num_threads(); t++) sum += slots[parity][t][0];
  return sum;
}
#endif

// The file contains the row count, the row starts and the column indices as int32, followed by the values.
static void load_matrix(const char* path) {
  FILE* file = fopen(path, "rb");
  long n = *(int*)read_at(file, 0, 4);
  int* all = read_at(file, 4, 4 * (n + 1));
  first = find_split_row(all, n, rank, ranks), rows = find_split_row(all, n, rank + 1, ranks) - first;
  long skipped = all[first], entries = all[first + rows] - skipped;
  columns = read_at(file, 4 * (n + 2 + skipped), 4 * entries);
  values = read_at(file, 4 * (n + 2 + all[n]) + 8 * skipped, 8 * entries);
  starts = allocate_huge_pages(4L * (rows + 1));
  for (int i = 0; i <= rows; i++) starts[i] = all[first + i] - skipped;
#ifdef USE_MPI
  plan_ghosts(all, n);
#endif
}

// Short rows are fastest without vectorization, and long rows with several accumulators. Both loops prefetch.
__attribute__((noinline, optimize("no-tree-vectorize")))
static void multiply_rows(double* restrict y, const double* restrict x, long lo, long hi) {
  const int *restrict start = starts, *restrict column = columns;
  const double* restrict value = values;
  if (start[rows] < 32L * rows) {
    for (long i = lo; i < hi; i++) {
      double sum = 0;
      __builtin_prefetch(value + start[i] + 512), __builtin_prefetch(column + start[i] + 1024);
      for (long j = start[i]; j < start[i + 1]; j++) sum += value[j] * x[column[j]];
      y[i] = sum;
    }
    return;
  }
  for (long i = lo; i < hi; i++) {
    double sum[4] = {0};
    long j = start[i], end = start[i + 1];
    for (; j + 8 <= end; j += 8) {
      __builtin_prefetch(value + j + 512), __builtin_prefetch(column + j + 1024);
      for (int l = 0; l < 8; l++) sum[l % 4] += value[j + l] * x[column[j + l]];
    }
    for (; j < end; j++) sum[0] += value[j] * x[column[j]];
    y[i] = sum[0] + sum[1] + (sum[2] + sum[3]);
  }
}

static double dot(const double* a, const double* b, long lo, long hi) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (long i = lo; i < hi; i++) sum += a[i] * b[i];
  return reduce_sum(sum);
}

// Runs one outer iteration of NAS CG, and returns x·z.
static double run_cg_step(double* restrict x, double* restrict z, double* restrict r, double* restrict p,
                            double* restrict ap, long lo, long hi) {
  for (long i = lo; i < hi; i++) z[i] = 0, r[i] = p[i] = x[i];
  double rr = dot(r, r, lo, hi);
  for (int step = 0; step < 25; step++) {
    exchange_ghosts(p);
    multiply_rows(ap, p, lo, hi);
    double alpha = rr / dot(p, ap, lo, hi), previous_rr = rr;
    for (long i = lo; i < hi; i++) z[i] += alpha * p[i], r[i] -= alpha * ap[i];
    rr = dot(r, r, lo, hi);
    for (long i = lo; i < hi; i++) p[i] = r[i] + rr / previous_rr * p[i];
  }
  double xz = dot(x, z, lo, hi), scale = 1 / sqrt(dot(z, z, lo, hi));
  for (long i = lo; i < hi; i++) x[i] = scale * z[i];
  return xz;
}

int main(int argc, char** argv) {
#ifdef USE_MPI
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  omp_set_num_threads(1);
#endif
  if (argc != 5) return 2;
  load_matrix(argv[1]);
  long cg = argv[2][0] == 'c', repeats = atol(argv[3]);
  double* v[5];
  for (int i = 0; i < 5; i++) v[i] = allocate_huge_pages(8L * (rows + ghosts));
#pragma omp parallel
  {
    int thread = omp_get_thread_num(), threads = omp_get_num_threads();
    long lo = find_split_row(starts, rows, thread, threads);
    long hi = find_split_row(starts, rows, thread + 1, threads);
    double *x = v[0], *y = v[1], *swap, start_time = 0, result = 0;
    for (long i = lo; i < hi; i++) x[i] = cg ? 1 : (first + i) % 4;
    for (long repeat = -2; repeat < repeats; repeat++) {
      if (repeat == 0) {
        reduce_sum(0);
        start_time = omp_get_wtime();
      }
      if (cg) {
        result = atof(argv[4]) + 1 / run_cg_step(x, y, v[2], v[3], v[4], lo, hi);
      } else {
        exchange_ghosts(x);
        multiply_rows(y, x, lo, hi);
        swap = x, x = y, y = swap;
      }
    }
    reduce_sum(0);
    double seconds = (omp_get_wtime() - start_time) / repeats;
    if (!cg) result = dot(x, x, lo, hi);
    if (rank == 0 && thread == 0) printf("%g %.17g\n", seconds, result);
  }
#ifdef USE_MPI
  MPI_Finalize();
#endif
}
