// Bound by memory: whether generic pointers become global ones, and read-only loads.
extern "C" __global__ void run(float *__restrict__ out, const float *__restrict__ a,
                               const float *__restrict__ b, float scale) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[i] + scale * b[i];
}
