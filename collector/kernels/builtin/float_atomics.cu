// One instruction or a compare-and-swap loop, depending on processor, flags and release.
#if __clang_major__ < 13
#error kerneldrift: unsupported: no floating-point atomic builtins
#endif

__global__ void add_float(float *total, float value) { atomicAdd(total, value); }

__global__ void add_double(double *total, double value) { atomicAdd(total, value); }
