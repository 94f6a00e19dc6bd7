#if !__has_cpp_attribute(clang::sycl_kernel_entry_point)
#error kerneldrift: unsupported: no sycl_kernel_entry_point
#endif

// The compiler looks this name up to launch a kernel; a SYCL runtime would define it.
template <class Name, class... Arguments> void sycl_kernel_launch(const char *, Arguments...) {}

template <class Name, class Body> [[clang::sycl_kernel_entry_point(Name)]] void single_task(Body body) {
  body();
}

struct Scale;

void scale(float *value, float factor) {
  single_task<Scale>([=] { *value *= factor; });
}
