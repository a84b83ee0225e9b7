// SYCL has no Bessel functions. These are good to about 1e-15 of their amplitude.
struct Bessel { f64 j0, j1, y0, y1, jn; };

// Hankel's expansions, for x from 25 on.
static Bessel bessel_far(f64 x) {
  f64 p[2] = {1, 1}, q[2] = {0, 0};
  for (int order = 0; order < 2; order++) {
    f64 term = 1;
    for (int k = 1; k < 22; k++) {
      term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8.0 * k) / x;
      (k & 1 ? q : p)[order] += k & 2 ? -term : term;
    }
  }
  f64 scale = 0.56418958354775628695 / sycl::sqrt(x);
  f64 c = scale * (sycl::cos(x) + sycl::sin(x)), s = scale * (sycl::sin(x) - sycl::cos(x));
  return {p[0] * c - q[0] * s, p[1] * s + q[1] * c, p[0] * s + q[0] * c, q[1] * s - p[1] * c, 0};
}

// Miller's downward recurrence for J, with Neumann's series for Y.
static Bessel bessel_near(int n, f64 x) {
  const f64 two_over_pi = 0.63661977236758134308, logarithm = sycl::log(x) - 0.11593151565841244881; // log(x/2) + γ
  if (x < 1e-9) return {1, x / 2, two_over_pi * logarithm, -two_over_pi / x, sycl::pown(x / 2, n) / sycl::tgamma(n + 1.0)};
  f64 top = sycl::fmax((f64)n, x), above = 0, here = 1, result = 0, norm = 0, even = 0, odd = 0;
  for (i64 i = (i64)(top + 20 + 12 * sycl::cbrt(top)); i > 0; i--) {
    f64 k = (f64)((i + 1) / 2), alternating = (i + 1) & 2 ? -here : here;
    if (i == n) result = here;
    if (i & 1) odd += alternating * (1 / k + (i > 1 ? 1 / (k - 1) : 0));
    else norm += 2 * here, even += alternating / k;
    f64 below = 2 * (f64)i / x * here - above, shrink = sycl::fabs(below) > 0x1p300 ? 0x1p-300 : 1;
    above = here * shrink, here = below * shrink, result *= shrink, norm *= shrink, even *= shrink, odd *= shrink;
  }
  norm += here;
  f64 zeroth = here / norm, first = above / norm;
  return {zeroth, first, two_over_pi * (logarithm * zeroth - 2 * even / norm),
          two_over_pi * (logarithm * first - zeroth / x + odd / norm), n == 0 ? zeroth : result / norm};
}

static f64 bessel_upward(f64 value, f64 next, int n, f64 x) {
  for (int i = 1; i <= n && sycl::isfinite(value); i++) {
    f64 after = 2.0 * i / x * next - value;
    value = next, next = after;
  }
  return value;
}

__attribute__((noinline)) static f64 bessel_jn(int n, f64 x) {
  f64 size = sycl::fabs(x), sign = x < 0 && n & 1 ? -1 : 1;
  if (!sycl::isfinite(x)) return x != x ? x : 0;
  if (size < 25 || size <= n) return sign * bessel_near(n, size).jn;
  Bessel b = bessel_far(size);
  return sign * bessel_upward(b.j0, b.j1, n, size);
}

__attribute__((noinline)) static f64 bessel_yn(int n, f64 x) {
  if (!(x > 0)) return sycl::log(x); // -Inf at zero, else NaN
  if (sycl::isinf(x)) return 0;
  Bessel b = x < 25 ? bessel_near(0, x) : bessel_far(x);
  return bessel_upward(b.y0, b.y1, n, x);
}

static f64 bessel_j0(f64 x) { return bessel_jn(0, x); }
static f64 bessel_j1(f64 x) { return bessel_jn(1, x); }
static f64 bessel_y0(f64 x) { return bessel_yn(0, x); }
static f64 bessel_y1(f64 x) { return bessel_yn(1, x); }

