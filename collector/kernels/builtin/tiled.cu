// Shared memory and unrolling together set the registers and the occupancy.
constexpr int TILE = 16;

__global__ void __launch_bounds__(TILE * TILE)
    multiply(float *product, const float *left, const float *right, int size) {
  __shared__ float left_tile[TILE][TILE], right_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < size; start += TILE) {
    left_tile[y][x] = left[row * size + start + x];
    right_tile[y][x] = right[(start + y) * size + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++)
      sum += left_tile[y][k] * right_tile[k][x];
    __syncthreads();
  }
  product[row * size + column] = sum;
}
