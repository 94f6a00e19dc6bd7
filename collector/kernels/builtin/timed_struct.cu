// A struct by value whose method takes its address, which can copy it to local memory.
struct Polynomial {
  float coefficient[8];

  __device__ __forceinline__ float at(float x) const {
    float value = 0;
    for (int k = 0; k < 8; k++)
      value = value * x + coefficient[k];
    return value;
  }
};

extern "C" __global__ void run(float *__restrict__ out, const float *__restrict__ in, Polynomial p) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = p.at(in[i]);
}
