__global__ void count(unsigned long long *total) { atomicAdd(total, 1); }

__global__ void claim(int *owner, int *previous) { *previous = atomicCAS(owner, 0, threadIdx.x); }

__global__ void highest(int *out) {
  __shared__ int best;
  best = 0;
  __syncthreads();
  atomicMax(&best, out[threadIdx.x]);
  __syncthreads();
  *out = best;
}
