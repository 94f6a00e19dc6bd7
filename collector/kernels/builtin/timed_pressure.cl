// 40 values live across a loop, so that a spill or a loss of occupancy shows.
kernel void run(global float *restrict out, global const float *restrict in, uint rounds) {
  size_t i = get_global_id(0);
  float live[40], sum = 0;
#pragma unroll
  for (int k = 0; k < 40; k++)
    live[k] = in[i + k];
#pragma nounroll
  for (uint round = 0; round < rounds; round++) {
#pragma unroll
    for (int k = 0; k < 40; k++)
      live[k] = 0.25f * live[k] * live[(k + 7) % 40] + 0.75f;
  }
#pragma unroll
  for (int k = 0; k < 40; k++)
    sum += live[k];
  out[i] = sum;
}
