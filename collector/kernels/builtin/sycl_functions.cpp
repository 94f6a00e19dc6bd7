// Device code outside a kernel: SYCL's default address space and the ordinary convention.
#if __has_cpp_attribute(clang::sycl_external)
[[clang::sycl_external]]
#endif
int add_through_generic(int *anywhere, __attribute__((opencl_global)) int *in_global) {
  return *anywhere + *in_global;
}
