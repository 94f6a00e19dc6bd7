// Shared memory and barriers: each group sums 1024 values.
kernel void run(global float *sums, global const float *values) {
  local float partial[256];
  uint lane = get_local_id(0);
  global const float *mine = values + 1024 * get_group_id(0) + lane;
  partial[lane] = mine[0] + mine[256] + mine[512] + mine[768];
  for (uint width = 128; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < width)
      partial[lane] += partial[lane + width];
  }
  if (lane == 0)
    sums[get_group_id(0)] = partial[0];
}
