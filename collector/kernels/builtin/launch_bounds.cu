__global__ void __launch_bounds__(128) bounded(unsigned *out) { out[threadIdx.x] = blockDim.x; }

__global__ void __launch_bounds__(256, 2) resident(unsigned *out) { out[blockIdx.x] = gridDim.x; }
