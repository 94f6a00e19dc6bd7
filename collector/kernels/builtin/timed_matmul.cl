// Unrolling and scheduling around shared memory: a square product in tiles of 16.
kernel void run(global float *c, global const float *a, global const float *b, uint n) {
  local float left[256], right[256];
  uint x = get_local_id(0), y = get_local_id(1);
  uint column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint start = 0; start < n; start += 16) {
    left[16 * y + x] = a[row * n + start + x];
    right[16 * y + x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < 16; k++)
      sum += left[16 * y + k] * right[16 * k + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
