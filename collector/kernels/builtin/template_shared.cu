// The host names a template kernel by its stub, while the device, and the mangled name of the
// static local, must use the kernel's own name.
template <class T> __global__ void mirror(T *data) {
  static __shared__ T staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[63 - threadIdx.x];
}

void launch_mirror(float *data) { mirror<float><<<1, 64>>>(data); }
