// Hand-written SYCL baselines. Where the direct implementation is slow on some devices, a tuned variant also runs, and
// the faster time is reported.
#include <sycl/sycl.hpp>

#include <chrono>
#include <string_view>
#include <vector>

namespace {

struct Bench {
  sycl::queue q{sycl::property::queue::in_order()};
  size_t n;
  long repeats;
  double seconds = 1e9;

  template <class F> void measure_time(F repeat) {
    std::chrono::steady_clock::time_point start_time;
    for (long count : {2L, repeats}) {
      start_time = std::chrono::steady_clock::now();
      for (long i = 0; i < count; i++) repeat();
      q.wait();
    }
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_time;
    seconds = std::min(seconds, elapsed.count() / repeats);
  }

  float* allocate_ramp() {
    float* a = sycl::malloc_device<float>(n, q);
    q.parallel_for(n, [=](size_t i) { a[i] = i % 4; });
    return a;
  }

  template <class F> double sum_terms(const float* a, size_t count, F term) {
    std::vector<float> values(count);
    q.copy(a, values.data(), count).wait();
    double total = 0;
    for (float v : values) total += term(v);
    return total;
  }

  double run_triad() {
    float *a = allocate_ramp(), *b = allocate_ramp(), *c = allocate_ramp();
    measure_time([&] { q.parallel_for(n, [=](size_t i) { a[i] = b[i] + 3 * c[i]; }); });
    return sum_terms(a, n, [](double v) { return v; });
  }

  double run_dot() {
    constexpr size_t threads = 32, items_per_thread = 256;
    size_t n = this->n, groups = (n + threads * items_per_thread - 1) / (threads * items_per_thread);
    float *a = allocate_ramp(), *b = allocate_ramp(), *sums = sycl::malloc_host<float>(groups, q);
    measure_time([&] {
      auto total = sycl::reduction(sums, sycl::plus<float>(), sycl::property::reduction::initialize_to_identity());
      q.parallel_for(sycl::range<1>(n), total, [=](sycl::id<1> i, auto& total) { total += a[i] * b[i]; });
    });
    // This variant stores one partial sum per work-group.
    measure_time([&] {
      q.parallel_for(sycl::nd_range<1>(groups * threads, threads), [=](sycl::nd_item<1> item) {
        size_t first = item.get_group(0) * threads * items_per_thread + item.get_local_id(0);
        float partial_sum = 0;
        if ((item.get_group(0) + 1) * threads * items_per_thread <= n)
          for (size_t i = 0; i < items_per_thread; i++)
            partial_sum += a[first + i * threads] * b[first + i * threads];
        else
          for (size_t at = first; at < n; at += threads) partial_sum += a[at] * b[at];
        partial_sum = sycl::reduce_over_group(item.get_group(), partial_sum, sycl::plus<float>());
        if (item.get_local_id(0) == 0) sums[item.get_group(0)] = partial_sum;
      });
    });
    return sum_terms(sums, groups, [](double v) { return v; });
  }

  static void update_cell(const float* now, float* other, size_t at, size_t up, size_t down,
                          size_t left, size_t right) {
    other[at] = 2 * now[at] - other[at] + 0.25f * (now[up] + now[down] + now[left] + now[right] - 4 * now[at]);
  }

  static void update_clamped(const float* now, float* other, size_t n, size_t y, size_t x) {
    size_t at = y * n + x;
    update_cell(now, other, at, y > 0 ? at - n : at, y < n - 1 ? at + n : at, at - (x > 0), at + (x < n - 1));
  }

  double run_wave() {
    size_t n = this->n, inner = (n - 2) / 32 * 32;  // a multiple of the vector width
    float *now = sycl::malloc_device<float>(n * n, q), *other = sycl::malloc_device<float>(n * n, q);
    for (bool peel_boundary : {false, true}) {
      q.parallel_for(sycl::range<2>(n, n), [=](sycl::id<2> i) {
        float dy = (float)i[0] / n - 0.35f, dx = (float)i[1] / n - 0.4f;
        float h = sycl::fmax(1 - 200 * (dy * dy + dx * dx), 0.0f);
        now[i[0] * n + i[1]] = other[i[0] * n + i[1]] = 1 + h * h * h;
      });
      measure_time([&] {
        if (peel_boundary) {
          q.parallel_for(sycl::range<2>(n - 2, inner), [=](sycl::id<2> i) {
            size_t at = (i[0] + 1) * n + i[1] + 1;
            update_cell(now, other, at, at - n, at + n, at - 1, at + 1);
          });
          q.parallel_for(sycl::range<2>(n - 2, n - inner),
                         [=](sycl::id<2> i) { update_clamped(now, other, n, i[0] + 1, i[1] ? i[1] + inner : 0); });
          q.parallel_for(sycl::range<2>(2, n),
                         [=](sycl::id<2> i) { update_clamped(now, other, n, i[0] * (n - 1), i[1]); });
        } else {
          q.parallel_for(sycl::range<2>(n, n), [=](sycl::id<2> i) { update_clamped(now, other, n, i[0], i[1]); });
        }
        std::swap(now, other);
      });
    }
    return sum_terms(now, n * n, [](double v) { return (v - 1) * (v - 1); });
  }
};

}  // namespace

// Stores the seconds per repeat in out[0] and a checksum in out[1]. Memory is released at process exit.
extern "C" int run(const char* name, long size, long repeats, double* out) {
  Bench b{.n = (size_t)size, .repeats = repeats};
  std::string_view workload = name;
  out[1] = workload == "wave" ? b.run_wave() : workload == "triad" ? b.run_triad() : b.run_dot();
  out[0] = b.seconds;
  return 0;
}
