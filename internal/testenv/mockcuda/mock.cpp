// A CUDA driver with two GPUs, and an NVRTC, for machines that have neither.
//
// It is as unhelpful as the documentation allows: new memory holds garbage, and
// a stream runs only while one of its events is queried, and then not always.
// Wrong contexts, addresses and launch sizes, and leaks, are errors.
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <mutex>
#include <string>
#include <vector>

struct CUctx_st { int retained, held; };
struct CUstream_st { CUcontext context; std::deque<std::function<void()>> queue; CUgraph capture; };
struct CUgraph_st { CUcontext context; std::deque<std::function<void()>> launches; };
struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st { CUcontext context; CUstream stream; int outstanding; bool timed; std::chrono::steady_clock::time_point reached; };
struct CUfunc_st { CUcontext context; size_t bytes; void (*run)(const void*, const unsigned*, const unsigned*); };
struct CUmod_st { CUfunc_st function; void* library; };
struct _nvrtcProgram { std::string source, log, image; };

namespace {

constexpr size_t capacity = 1ul << 30;
std::mutex mutex;
CUctx_st contexts[10];
thread_local CUcontext current;
struct Block { size_t bytes; CUcontext context; };
std::map<uintptr_t, Block> blocks;  // device memory
unsigned seed = 1;

#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define ENTER std::lock_guard<std::mutex> lock(mutex); REQUIRE(current && current->retained, INVALID_CONTEXT)
#define ENTER_WITH(object) ENTER; REQUIRE(object && object->context == current, INVALID_HANDLE)

// owner returns the context with all of some bytes, or null for host memory.
CUcontext owner(uintptr_t start, size_t bytes) {
  auto after = blocks.upper_bound(start);
  if (after == blocks.begin()) return nullptr;
  auto& [base, block] = *--after;
  if (start >= base + block.bytes) return nullptr;
  if (start + bytes > base + block.bytes) abort();
  return block.context;
}

// MOCK_CUDA_VISIBLE_DEVICES acts as CUDA_VISIBLE_DEVICES does, with one digit for each GPU and no commas.
std::string get_visible_devices() {
  const char* digits = getenv("MOCK_CUDA_VISIBLE_DEVICES");
  return digits ? digits : "01";
}

CUresult hold(int count) { return current->held += count, CUDA_SUCCESS; }

template <class Copy> CUresult copy_3d(const Copy& c, CUstream stream, CUcontext from, CUcontext to) {
  bool src_host = c.srcMemoryType == CU_MEMORYTYPE_HOST, dst_host = c.dstMemoryType == CU_MEMORYTYPE_HOST;
  char* src = src_host ? (char*)c.srcHost : (char*)c.srcDevice;
  char* dst = dst_host ? (char*)c.dstHost : (char*)c.dstDevice;
  auto span = [&](size_t pitch, size_t height) { return ((c.Depth - 1) * height + c.Height - 1) * pitch + c.WidthInBytes; };
  REQUIRE(c.WidthInBytes <= c.srcPitch && c.WidthInBytes <= c.dstPitch && c.Height <= c.srcHeight && c.Height <= c.dstHeight, INVALID_VALUE);
  REQUIRE(!(c.srcXInBytes | c.srcY | c.srcZ | c.srcLOD | c.dstXInBytes | c.dstY | c.dstZ | c.dstLOD), INVALID_VALUE);
  REQUIRE(owner((uintptr_t)src, span(c.srcPitch, c.srcHeight)) == (src_host ? nullptr : from), INVALID_VALUE);
  REQUIRE(owner((uintptr_t)dst, span(c.dstPitch, c.dstHeight)) == (dst_host ? nullptr : to), INVALID_VALUE);
  stream->queue.push_back([=] {
    for (size_t z = 0; z < c.Depth; z++)
      for (size_t y = 0; y < c.Height; y++)
        memcpy(dst + (z * c.dstHeight + y) * c.dstPitch, src + (z * c.srcHeight + y) * c.srcPitch, c.WidthInBytes);
  });
  return CUDA_SUCCESS;
}

std::string temporary_file(const std::string& contents) {
  char path[] = "/tmp/mockcudaXXXXXX";
  close(mkstemp(path));
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string take_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  unlink(path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = get_visible_devices().size(), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int index) { return *device = index, index < get_visible_devices().size() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) { return memset(uuid, get_visible_devices().at(device), sizeof *uuid), CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int length, CUdevice) { return strncpy(name, "mock", length), CUDA_SUCCESS; }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice a, CUdevice b) { return *can = a != b, CUDA_SUCCESS; }
CUresult cuCtxEnablePeerAccess(CUcontext, unsigned) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char** text) {
  return *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused by the mock", CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return *value = 1, CUDA_SUCCESS;
  REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, INVALID_VALUE);
  return *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  std::lock_guard<std::mutex> lock(mutex);
  return (*context = &contexts[device])->retained++, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  std::lock_guard<std::mutex> lock(mutex);
  REQUIRE(--contexts[device].retained > 0 || contexts[device].held == 0, ILLEGAL_STATE);
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) { return *free = *total = capacity, CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr* data, size_t bytes) {
  ENTER;
  REQUIRE(bytes > 0, INVALID_VALUE);
  REQUIRE(bytes <= capacity, OUT_OF_MEMORY);
  *data = (CUdeviceptr)memset(malloc(bytes), 0xa5, bytes);
  blocks[*data] = {bytes, current};
  return hold(1);
}

CUresult cuMemFree(CUdeviceptr data) {
  ENTER;
  REQUIRE(owner(data, 1) == current && blocks.erase(data), INVALID_VALUE);
  return free((void*)data), hold(-1);
}

CUresult cuMemHostAlloc(void** data, size_t bytes, unsigned flags) {
  ENTER;
  REQUIRE(flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP), INVALID_VALUE);
  return *data = memset(malloc(bytes), 0x5a, bytes), hold(1);
}

CUresult cuMemFreeHost(void* data) { ENTER; return free(data), hold(-1); }

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  return *stream = new CUstream_st{current}, hold(1);
}

CUresult cuStreamDestroy(CUstream stream) { ENTER_WITH(stream); return delete stream, hold(-1); }

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER;
  REQUIRE(flags == CU_EVENT_DISABLE_TIMING || flags == CU_EVENT_DEFAULT, INVALID_VALUE);
  return *event = new CUevent_st{current, nullptr, 0, flags == CU_EVENT_DEFAULT}, hold(1);
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent from, CUevent to) {
  ENTER_WITH(from);
  REQUIRE(from->timed && to->timed && from->stream && to->stream, INVALID_HANDLE);
  REQUIRE(!from->outstanding && !to->outstanding, NOT_READY);
  return *milliseconds = std::chrono::duration<float, std::milli>(to->reached - from->reached).count(), CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { ENTER_WITH(event); return delete event, hold(-1); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER_WITH(stream);
  REQUIRE(event->context == current, INVALID_HANDLE);
  REQUIRE(!stream->capture, CAPTURED_EVENT);
  event->stream = stream, event->outstanding++;
  stream->queue.push_back([=] { event->outstanding--, event->reached = std::chrono::steady_clock::now(); });
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  ENTER_WITH(event);
  while (event->outstanding && !event->stream->queue.empty() && rand_r(&seed) % 2) {
    event->stream->queue.front()();
    event->stream->queue.pop_front();
  }
  return event->outstanding ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
  ENTER_WITH(stream);
  CUcontext to = owner(dst, bytes), from = owner(src, bytes);
  REQUIRE(to == current || from == current, INVALID_VALUE);
  auto next = blocks.upper_bound(src);
  if (next == blocks.begin() || src >= std::prev(next)->first + std::prev(next)->second.bytes) {
    // The driver has read pageable memory by the time that it returns.
    stream->queue.push_back([=, staged = std::string((char*)src, bytes)] { staged.copy((char*)dst, bytes); });
  } else {
    stream->queue.push_back([=] { memcpy((void*)dst, (void*)src, bytes); });
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* c, CUstream stream) {
  ENTER_WITH(stream);
  REQUIRE(!c->reserved0 && !c->reserved1, INVALID_VALUE);
  return copy_3d(*c, stream, current, current);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* c, CUstream stream) {
  ENTER_WITH(stream);
  return copy_3d(*c, stream, c->srcContext, c->dstContext);
}

CUresult cuMemsetD2D8Async(CUdeviceptr dst, size_t pitch, unsigned char value, size_t width, size_t height, CUstream stream) {
  ENTER_WITH(stream);
  REQUIRE(width <= pitch && owner(dst, (height - 1) * pitch + width) == current, INVALID_VALUE);
  stream->queue.push_back([=] { for (size_t y = 0; y < height; y++) memset((char*)dst + y * pitch, value, width); });
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream) {
  return cuMemsetD2D8Async(dst, bytes, value, bytes, 1, stream);
}

// An image is its length, and a shared library.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER;
  std::string path = temporary_file({(const char*)image + sizeof(size_t), *(const size_t*)image});
  void* library = dlopen(path.c_str(), RTLD_NOW);
  unlink(path.c_str());
  REQUIRE(library, INVALID_IMAGE);
  *module = new CUmod_st{{current, *(size_t*)dlsym(library, "argument_bytes"), (decltype(CUfunc_st::run))dlsym(library, "run_grid")}, library};
  return hold(1);
}

CUresult cuModuleUnload(CUmodule module) { ENTER; return dlclose(module->library), delete module, hold(-1); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  REQUIRE(dlsym(module->library, name), NOT_FOUND);
  return *function = &module->function, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void** parameters, void** extra) {
  ENTER_WITH(stream);
  REQUIRE(f->context == current, INVALID_HANDLE);
  REQUIRE(f->bytes <= 32764, INVALID_VALUE);
  REQUIRE(gx && gx < 1u << 31 && gy && gy <= 65535 && gz && gz <= 65535 && bx * by <= 256 && bz == 1 && !shared && !extra, INVALID_VALUE);
  std::vector<char> arguments((char*)parameters[0], (char*)parameters[0] + f->bytes);
  (stream->capture ? stream->capture->launches : stream->queue).push_back([=] {
    unsigned grid[] = {gx, gy, gz}, block[] = {bx, by, bz};
    f->run(arguments.data(), grid, block);
  });
  return CUDA_SUCCESS;
}

// Goroutines change threads, which only the relaxed mode allows.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ENTER_WITH(stream);
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_RELAXED && !stream->capture, ILLEGAL_STATE);
  return stream->capture = new CUgraph_st{current}, hold(1);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER_WITH(stream);
  REQUIRE(stream->capture, ILLEGAL_STATE);
  return *graph = stream->capture, stream->capture = nullptr, CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  ENTER_WITH(graph);
  REQUIRE(!flags, INVALID_VALUE);
  return *executable = new CUgraphExec_st{*graph}, hold(1);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER_WITH(stream);
  REQUIRE(executable->context == current && !stream->capture, INVALID_VALUE);
  stream->queue.insert(stream->queue.end(), executable->launches.begin(), executable->launches.end());
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { ENTER_WITH(graph); return delete graph, hold(-1); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { ENTER_WITH(executable); return delete executable, hold(-1); }

#define REAL(name) ((decltype(&name))dlsym(dlopen(getenv("MOCK_CUDA_NVRTC"), RTLD_NOW), #name))

nvrtcResult nvrtcCreateProgram(nvrtcProgram* p, const char* source, const char*, int, const char* const*, const char* const*) {
  return *p = new _nvrtcProgram{source}, NVRTC_SUCCESS;
}

// The real NVRTC must accept the source. Then it is compiled again, for the host.
nvrtcResult nvrtcCompileProgram(nvrtcProgram p, int count, const char* const* options) {
  nvrtcProgram real;
  size_t bytes = 0;
  REAL(nvrtcCreateProgram)(&real, p->source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  nvrtcResult result = REAL(nvrtcCompileProgram)(real, count, options);
  REAL(nvrtcGetProgramLogSize)(real, &bytes);
  p->log.resize(bytes);
  REAL(nvrtcGetProgramLog)(real, p->log.data());
  REAL(nvrtcDestroyProgram)(&real);
  if (result != NVRTC_SUCCESS) return result;

  const char* launch = "\n#if defined(TEAM) || defined(PASS)\nEXPORT_LAUNCH(true)\n#else\nEXPORT_LAUNCH(false)\n#endif\n";
  std::string source = temporary_file(device_header + p->source + launch), output = temporary_file("");
  int status = system(("g++ -O1 -w -ffp-contract=off -fno-builtin -fno-strict-aliasing -shared -fPIC -x c++ " + source + " -o " + output).c_str());
  unlink(source.c_str());
  p->image = take_file(output);
  bytes = p->image.size();
  p->image.insert(0, (const char*)&bytes, sizeof bytes);
  return status ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* p) { return delete *p, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram p, size_t* bytes) { return *bytes = p->log.size(), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram p, char* log) { return p->log.copy(log, p->log.size()), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram p, size_t* bytes) { return *bytes = p->image.size(), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char* image) { return p->image.copy(image, p->image.size()), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram p, size_t* bytes) { return nvrtcGetCUBINSize(p, bytes); }
nvrtcResult nvrtcGetPTX(nvrtcProgram p, char* image) { return nvrtcGetCUBIN(p, image); }
nvrtcResult nvrtcVersion(int* major, int* minor) { return REAL(nvrtcVersion)(major, minor); }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }
nvrtcResult nvrtcGetSupportedArchs(int* archs) { return REAL(nvrtcGetSupportedArchs)(archs); }
