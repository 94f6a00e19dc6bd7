// Shared memory that is sized at launch, and barriers: each thread brings four values.
extern "C" __global__ void run(float *sums, const float *values) {
  extern __shared__ float partial[];
  unsigned lane = threadIdx.x, lanes = blockDim.x;
  const float *mine = values + 4 * lanes * blockIdx.x + lane;
  partial[lane] = mine[0] + mine[lanes] + mine[2 * lanes] + mine[3 * lanes];
  for (unsigned width = lanes / 2; width > 0; width /= 2) {
    __syncthreads();
    if (lane < width)
      partial[lane] += partial[lane + width];
  }
  if (lane == 0)
    sums[blockIdx.x] = partial[0];
}
