// The task graph of metg.go on StarPU, or with -DUSE_MPI on one rank per core.
// Usage: metg NAME SIZE REPEATS. Prints the seconds per step at each level, and the value of the first task.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, width;

static double run_spin_loop(double left, double centre, double right, int i, long iterations) {
  double v = (left + centre + right) / 3 + (i + 1);
  for (long n = 0; n < iterations && v > 0; n++) v = v * 0.999999 + 1e-6;
  return v;
}

#ifdef USE_MPI
#include <mpi.h>

static double value;

static void initialize_runtime(void) {
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &width);
}

static void wait_for_all(void) { MPI_Barrier(MPI_COMM_WORLD); }

static double finalize_runtime(void) {
  MPI_Finalize();
  return value;
}

static void run_step(long iterations) {
  double sides[2] = {value, value};
  MPI_Request requests[4];
  for (int side = 0; side < 2; side++) {
    int peer = rank + 2 * side - 1;
    if (peer < 0 || peer == width) peer = MPI_PROC_NULL;
    MPI_Irecv(&sides[side], 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[side]);
    MPI_Isend(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[2 + side]);
  }
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  value = run_spin_loop(sides[0], value, sides[1], rank, iterations);
}

#else
#include <starpu.h>

static struct { _Alignas(128) double value; starpu_data_handle_t handle; } *now, *next, *swap;
static long current_iterations;

static void run_task(void* data[], void* index) {
#define AT(n) (*(double*)STARPU_VARIABLE_GET_PTR(data[n]))
  AT(3) = run_spin_loop(AT(0), AT(1), AT(2), (long)index, current_iterations);
}

static struct starpu_codelet codelet = {
    .cpu_funcs = {run_task}, .nbuffers = 4, .modes = {STARPU_R, STARPU_R, STARPU_R, STARPU_W}};

static void initialize_runtime(void) {
  if (starpu_init(0)) exit(1);
  width = starpu_cpu_worker_get_count();
  now = aligned_alloc(128, 2 * width * sizeof *now), next = now + width;
  for (int i = 0; i < 2 * width; i++) {
    now[i].value = 0;
    starpu_variable_data_register(&now[i].handle, STARPU_MAIN_RAM, (uintptr_t)&now[i].value, sizeof(double));
  }
}

static void wait_for_all(void) { starpu_task_wait_for_all(); }

static double finalize_runtime(void) {
  for (int i = 0; i < width; i++) starpu_data_unregister(now[i].handle), starpu_data_unregister(next[i].handle);
  starpu_shutdown();
  return now[0].value;
}

// iterations changes only after wait_for_all, so no running task reads current_iterations.
static void run_step(long iterations) {
  if (current_iterations != iterations) current_iterations = iterations;
  for (long i = 0; i < width; i++) {
    struct starpu_task* t = starpu_task_create();
    t->cl = &codelet, t->cl_arg = (void*)i;
    t->handles[0] = now[i - (i > 0)].handle, t->handles[1] = now[i].handle;
    t->handles[2] = now[i + (i < width - 1)].handle, t->handles[3] = next[i].handle;
    if (starpu_task_submit(t)) exit(1);
  }
  swap = now, now = next, next = swap;
}
#endif

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  initialize_runtime();
  for (int level = -1; level < LEVEL_COUNT; level++) {
    int halvings = level < 0 ? 0 : level;
    long steps = atol(argv[3]) << (halvings < 6 ? halvings : 6), iterations = atol(argv[2]) >> halvings;
    double start_time = omp_get_wtime();
    for (long i = 0; i < steps; i++) run_step(iterations);
    wait_for_all();
    if (rank == 0 && level >= 0) printf("%g ", (omp_get_wtime() - start_time) / steps);
  }
  double first = finalize_runtime();
  if (rank == 0) printf("%.17g\n", first);
}
