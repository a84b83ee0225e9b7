// A C interface to the SYCL calls that Skein makes. A function that fails returns 1, and
// stores a malloc'd error message in its first argument.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#define FUNCTION(name, ...) extern "C" int skein_##name(char** message, __VA_ARGS__) try
#define CATCH_EXCEPTION catch (const std::exception& e) { return *message = strdup(e.what()), 1; }

// The Go package has structs with the same layouts.
struct Properties {
  char name[256];
  int64_t platform, preferred, lanes, bytes, group_size, usm, denormals, system_memory;
};
struct PitchedPointer { char* data; size_t row, plane; };
struct StridedCopy { PitchedPointer dst, src; size_t planes, rows, bytes; };
struct Grid { size_t blocks[3], threads[3]; };
typedef void Entry(sycl::handler*, const sycl::nd_range<3>*, const void* args, long long id);

namespace {

// Devices with the platform and type of the default device come first.
struct DeviceList {
  std::vector<sycl::device> devices = sycl::device::get_devices();
  int preferred = 0;

  DeviceList() {
    if (devices.empty()) return;
    sycl::device default_device(sycl::default_selector_v);
    auto is_preferred = [&](const sycl::device& d) {
      return d.get_platform() == default_device.get_platform() && d.is_gpu() == default_device.is_gpu();
    };
    preferred = std::stable_partition(devices.begin(), devices.end(), is_preferred) - devices.begin();
  }
};

const DeviceList& get_device_list() {
  static const DeviceList* list = new DeviceList;
  return *list;
}

void rethrow(sycl::exception_list errors) {
  for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
}

}  // namespace

// Standard SYCL has no strided copy. A null src.data fills dst with zeros.
template <class Word> struct SkeinCopy {
  PitchedPointer dst, src;
  size_t first_plane, first_row;

  void operator()(sycl::id<3> index) const {
    size_t z = first_plane + index[0], y = first_row + index[1];
    ((Word*)(dst.data + z * dst.plane + y * dst.row))[index[2]] =
        src.data ? ((Word*)(src.data + z * src.plane + y * src.row))[index[2]] : 0;
  }

  static void submit(sycl::queue& queue, sycl::event& event, const StridedCopy& s) {
    constexpr size_t max_extent = 65535;  // the limit of the outer axes on NVIDIA GPUs
    for (size_t z = 0; z < s.planes; z += max_extent)
      for (size_t y = 0; y < s.rows; y += max_extent)
        event = queue.parallel_for(
            sycl::range<3>(std::min(max_extent, s.planes - z), std::min(max_extent, s.rows - y),
                           s.bytes / sizeof(Word)),
            SkeinCopy{s.dst, s.src, z, y});
  }
};

struct SkeinMarker { void operator()() const {} };

// Kernels share C++ objects with the bridge, so they need the same compiler.
extern "C" int skein_get_compiler_version(char* version, size_t capacity) {
  return snprintf(version, capacity, "%s", __VERSION__);
}

FUNCTION(count_devices, int64_t* count) { return *count = get_device_list().devices.size(), 0; } CATCH_EXCEPTION

FUNCTION(describe_device, int index, Properties* p) {
  namespace info = sycl::info::device;
  const auto& all = get_device_list().devices;
  const sycl::device& d = all.at(index);
  snprintf(p->name, sizeof p->name, "%s, %s", d.get_info<info::name>().c_str(),
           d.get_platform().get_info<sycl::info::platform::name>().c_str());
  auto has_same_platform = [&](const sycl::device& other) { return other.get_platform() == d.get_platform(); };
  p->platform = std::find_if(all.begin(), all.end(), has_same_platform) - all.begin();
  p->preferred = index < get_device_list().preferred;
  size_t width = d.get_info<info::native_vector_width_float>();
  if (d.is_gpu())
    for (size_t size : d.get_info<info::sub_group_sizes>()) width = std::max(width, size);
  p->lanes = d.get_info<info::max_compute_units>() * width;
  p->bytes = d.get_info<info::global_mem_size>();
  p->group_size = d.get_info<info::max_work_group_size>();
  p->usm = d.has(sycl::aspect::usm_device_allocations) && d.has(sycl::aspect::usm_host_allocations);
  auto floats = d.get_info<info::single_fp_config>();
  p->denormals = std::count(floats.begin(), floats.end(), sycl::info::fp_config::denorm);
  p->system_memory = d.has(sycl::aspect::usm_system_allocations);
  return 0;
} CATCH_EXCEPTION

// The context covers all devices of the platform of the device at index.
FUNCTION(new_context, int index, sycl::context** context) {
  return *context = new sycl::context(get_device_list().devices.at(index).get_platform().get_devices(), rethrow), 0;
} CATCH_EXCEPTION

// A negative index selects host memory. *data is null if memory is exhausted.
FUNCTION(alloc, sycl::context* context, int index, size_t bytes, void** data) {
  constexpr size_t alignment = 64;
  *data = index < 0 ? sycl::aligned_alloc_host(alignment, bytes, *context)
                    : sycl::aligned_alloc_device(alignment, bytes, get_device_list().devices.at(index), *context);
  return 0;
} CATCH_EXCEPTION

FUNCTION(free, sycl::context* context, void* data) { return sycl::free(data, *context), 0; } CATCH_EXCEPTION

FUNCTION(owns_pointer, sycl::context* context, void* data, int64_t* is_owned) {
  return *is_owned = sycl::get_pointer_type(data, *context) != sycl::usm::alloc::unknown, 0;
} CATCH_EXCEPTION

FUNCTION(new_queue, sycl::context* context, int index, int is_profiling, sycl::queue** queue) {
  using namespace sycl::property::queue;
  auto properties =
      is_profiling ? sycl::property_list{in_order(), enable_profiling()} : sycl::property_list{in_order()};
  return *queue = new sycl::queue(*context, get_device_list().devices.at(index), rethrow, properties), 0;
} CATCH_EXCEPTION

FUNCTION(delete_queue, sycl::queue* queue) {
  return std::unique_ptr<sycl::queue>(queue)->wait_and_throw(), 0;
} CATCH_EXCEPTION

// Each enqueue function overwrites its event argument.
FUNCTION(new_event, sycl::event** event) { return *event = new sycl::event, 0; } CATCH_EXCEPTION

FUNCTION(delete_event, sycl::event* event) { return delete event, 0; } CATCH_EXCEPTION

FUNCTION(wait, sycl::event* event) { return event->wait_and_throw(), 0; } CATCH_EXCEPTION

FUNCTION(query_timestamps, sycl::event* event, uint64_t* times) {
  namespace info = sycl::info::event_profiling;
  times[0] = event->get_profiling_info<info::command_submit>();
  times[1] = event->get_profiling_info<info::command_start>();
  times[2] = event->get_profiling_info<info::command_end>();
  return 0;
} CATCH_EXCEPTION

FUNCTION(enqueue_marker, sycl::queue* queue, sycl::event* event) {
  return *event = queue->single_task(SkeinMarker{}), 0;
} CATCH_EXCEPTION

FUNCTION(copy, sycl::queue* queue, sycl::event* event, void* dst, const void* src, size_t bytes) {
  return *event = src ? queue->memcpy(dst, src, bytes) : queue->memset(dst, 0, bytes), 0;
} CATCH_EXCEPTION

FUNCTION(copy_strided, sycl::queue* queue, sycl::event* event, const StridedCopy* s) {
  size_t bits = s->bytes | (size_t)s->dst.data | s->dst.row | (size_t)s->src.data | s->src.row;
  (bits % 4 == 0 ? SkeinCopy<uint32_t>::submit : SkeinCopy<uint8_t>::submit)(*queue, *event, *s);
  return 0;
} CATCH_EXCEPTION

FUNCTION(launch, sycl::queue* queue, sycl::event* event, Entry* entry, const Grid* g, const void* args, long long id) {
  sycl::range<3> threads(g->threads[0], g->threads[1], g->threads[2]);
  sycl::nd_range<3> range(sycl::range<3>(g->blocks[0], g->blocks[1], g->blocks[2]) * threads, threads);
  return *event = queue->submit([&](sycl::handler& handler) { entry(&handler, &range, args, id); }), 0;
} CATCH_EXCEPTION
