__device__ int launches;
__constant__ float coefficients[4] = {1, 3, 3, 1};
extern __shared__ float staged[];

__global__ void use_globals(float *out) {
  staged[threadIdx.x] = coefficients[threadIdx.x & 3];
  __syncthreads();
  out[threadIdx.x] = staged[0] + launches++;
}
