// The MPI calls that Skein makes, with an interface that is the same for every
// MPI. A communicator or a request takes at most one word of the caller's memory.
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

_Static_assert(sizeof(MPI_Comm) <= 8 && sizeof(MPI_Request) <= 8, "handles fit in a word");

#define TRY(call) do { int status = call; if (status != MPI_SUCCESS) return status; } while (0)

// Threads are 0, 1 for one at a time, or 2 for any number. Owned is 0 if the
// application has started MPI, and -1 if it has also ended it.
int skein_start(int multiple, int* threads, int* owned, MPI_Comm* world, MPI_Request* none) {
  int level, started, ended;
  *none = MPI_REQUEST_NULL;
  TRY(MPI_Initialized(&started));
  TRY(MPI_Finalized(&ended));
  if ((*owned = ended ? -1 : !started) < 0) return MPI_SUCCESS;
  TRY(started ? MPI_Query_thread(&level) : MPI_Init_thread(0, 0, multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED, &level));
  *threads = (level >= MPI_THREAD_SERIALIZED) + (level >= MPI_THREAD_MULTIPLE);
  // MPICH reports errors of requests to the handler of MPI_COMM_WORLD, and MPI 4
  // those with no communicator to that of MPI_COMM_SELF.
  if (*owned) TRY(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  if (*owned) TRY(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  TRY(MPI_Comm_dup(MPI_COMM_WORLD, world));
  return MPI_Comm_set_errhandler(*world, MPI_ERRORS_RETURN);
}

int skein_finish(void) { return MPI_Finalize(); }

int skein_library(char* text, int* length) {
  _Static_assert(MPI_MAX_LIBRARY_VERSION_STRING <= 8192, "the caller's buffer is large enough");
  return MPI_Get_library_version(text, length);
}

// skein_lend makes a communicator for a library. Calls with different tags may overlap.
int skein_lend(MPI_Comm* comm, int tag, MPI_Comm* copy, int* fortran) {
  MPI_Group all;
  TRY(MPI_Comm_group(*comm, &all));
  TRY(MPI_Comm_create_group(*comm, all, tag, copy));
  // A library expects MPI's default, and so checks no status.
  TRY(MPI_Comm_set_errhandler(*copy, MPI_ERRORS_ARE_FATAL));
  *fortran = MPI_Comm_c2f(*copy);
  return MPI_Group_free(&all);
}

int skein_describe(int status, char* text, int* length) {
  _Static_assert(MPI_MAX_ERROR_STRING <= 4096, "the caller's buffer is large enough");
  return MPI_Error_string(status, text, length);
}

int skein_tag_bound(int* bound) {
  int *value, found;
  TRY(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &found));
  *bound = found ? *value : 32767;
  return MPI_SUCCESS;
}

// The standard has no such query, so MPICH's family and Open MPI each have their own.
int skein_accepts_cuda(int* accepts) {
  *accepts = 0;
#if defined(MPIX_GPU_SUPPORT_CUDA)
  TRY(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, accepts));
#elif defined(OMPI_HAVE_MPI_EXT_CUDA)
  *accepts = MPIX_Query_cuda_support();
#endif
  return MPI_SUCCESS;
}

#ifdef OPEN_MPI
// No public call names the PML in use. This is the start of mca_base_component_t in MCA 2.1.
extern struct {
  int mca_version[3];
  char project[16];
  int project_version[3];
  char type[32];
  int type_version[3];
  char name[64];
} mca_pml_base_selected_component __attribute__((weak));
#endif

// skein_implementation gives Open MPI's major version, and its PML in 64 bytes. It leaves what is unknown unchanged.
int skein_implementation(int* version, char* pml) {
#ifdef OPEN_MPI
  __typeof__(mca_pml_base_selected_component)* selected = &mca_pml_base_selected_component;
  *version = OMPI_MAJOR_VERSION;
  if (selected && selected->mca_version[0] == 2 && selected->mca_version[1] == 1 && !strcmp(selected->type, "pml"))
    memcpy(pml, selected->name, sizeof selected->name);
#endif
  return MPI_SUCCESS;
}

int skein_place(MPI_Comm* comm, int* rank, int* size) {
  TRY(MPI_Comm_rank(*comm, rank));
  return MPI_Comm_size(*comm, size);
}

int skein_split_by_host(MPI_Comm* comm, MPI_Comm* host) { return MPI_Comm_split_type(*comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, host); }

int skein_duplicate(MPI_Comm* comm, MPI_Comm* copy, MPI_Request* request) { return MPI_Comm_idup(*comm, copy, request); }

int skein_free(MPI_Comm* comm) { return MPI_Comm_free(comm); }

int skein_unite(MPI_Comm* comm, int* words, int count, MPI_Request* request) { return MPI_Iallreduce(MPI_IN_PLACE, words, count, MPI_INT, MPI_BOR, *comm, request); }

// Mode 0 receives, from anyone if peer is negative. Mode 1 sends, and mode 2 sends and
// completes only once the peer has begun to receive. A persistent request is not started.
int skein_post(MPI_Comm* comm, MPI_Request* request, int persistent, int mode, void* data, int bytes, int peer, int tag) {
  *request = MPI_REQUEST_NULL;  // which stays if the call fails
  if (mode == 0) return (persistent ? MPI_Recv_init : MPI_Irecv)(data, bytes, MPI_BYTE, peer < 0 ? MPI_ANY_SOURCE : peer, tag, *comm, request);
  if (mode == 1) return (persistent ? MPI_Send_init : MPI_Isend)(data, bytes, MPI_BYTE, peer, tag, *comm, request);
  return (persistent ? MPI_Ssend_init : MPI_Issend)(data, bytes, MPI_BYTE, peer, tag, *comm, request);
}

int skein_repeat(MPI_Request* request) { return MPI_Start(request); }

int skein_forget(MPI_Request* request) { return MPI_Request_free(request); }

typedef union {
  MPI_Request request;
  uint64_t word;
} Slot;

// The finished slots follow their count. A message that is too long counts as
// received: the ranks have diverged, and Skein will say where.
int skein_test(Slot* slots, int* count, int length) {
  static MPI_Status* statuses;
  static MPI_Request* requests;
  static int room;
  if (length > room) {
    statuses = realloc(statuses, 2 * length * sizeof *statuses), requests = realloc(requests, 2 * length * sizeof *requests);
    if (!(room = statuses && requests ? 2 * length : 0)) return MPI_ERR_NO_MEM;
  }
  for (int i = 0; i < length; i++) requests[i] = slots[i].request;
  int result = MPI_Testsome(length, requests, count, count + 1, statuses), kind;
  for (int i = 0; i < length; i++) slots[i].request = requests[i];
  if (result == MPI_SUCCESS && *count == MPI_UNDEFINED) *count = 0;
  if (result == MPI_SUCCESS || MPI_Error_class(result, &kind) != MPI_SUCCESS || kind != MPI_ERR_IN_STATUS) return result;
  for (int i = 0; i < *count; i++)
    if (MPI_Error_class(statuses[i].MPI_ERROR, &kind) == MPI_SUCCESS && kind != MPI_SUCCESS && kind != MPI_ERR_TRUNCATE)
      return statuses[i].MPI_ERROR;
  return MPI_SUCCESS;
}

int skein_cancel(MPI_Request* request) { return MPI_Cancel(request); }

// skein_probe gives the size, sender and tag of a message that has no receive,
// or a size of -1.
int skein_probe(MPI_Comm* comm, int* bytes, int* peer, int* tag) {
  int found;
  MPI_Status message;
  *bytes = -1;
  TRY(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, *comm, &found, &message));
  if (!found) return MPI_SUCCESS;
  *peer = message.MPI_SOURCE, *tag = message.MPI_TAG;
  return MPI_Get_count(&message, MPI_BYTE, bytes);
}
