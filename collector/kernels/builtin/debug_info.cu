// Debug information names what the code alone does not: a variable in each space, and an inlined call.
__constant__ const unsigned shift = 3;

static __device__ __forceinline__ unsigned letter_of(const char *name, unsigned at) {
  unsigned letter = name[at % 5];
  return letter << shift;
}

__global__ void spell(unsigned *out) {
  __shared__ unsigned letters[64];
  letters[threadIdx.x] = letter_of(__func__, threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = letters[63 - threadIdx.x];
}
