// Unrolling and scheduling around shared memory: a square product in tiles of 16.
extern "C" __global__ void __launch_bounds__(256)
    run(float *c, const float *a, const float *b, unsigned n) {
  __shared__ float left[16][16], right[16][16];
  unsigned x = threadIdx.x, y = threadIdx.y;
  unsigned column = 16 * blockIdx.x + x, row = 16 * blockIdx.y + y;
  float sum = 0;
  for (unsigned start = 0; start < n; start += 16) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (unsigned k = 0; k < 16; k++)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}
