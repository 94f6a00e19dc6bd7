kernel void block_sum(global float *sums, global const float *values) {
  local float partial[256];
  uint lane = get_local_id(0);
  partial[lane] = values[get_global_id(0)];
  for (uint half_width = 128; half_width > 0; half_width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < half_width)
      partial[lane] += partial[lane + half_width];
  }
  if (lane == 0)
    sums[get_group_id(0)] = partial[0];
}
