// 48 values live across a loop: registers, occupancy and spills.
kernel void many_live(global float *data, int rounds) {
  global float *mine = data + 48 * get_global_id(0);
  float live[48];
#pragma unroll
  for (int i = 0; i < 48; i++)
    live[i] = mine[i];
#pragma nounroll
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < 48; i++)
      live[i] = live[i] * live[(i + 7) % 48] + 1.0f;
  }
#pragma unroll
  for (int i = 0; i < 48; i++)
    mine[i] = live[i];
}

// A private array indexed at run time: registers or scratch, as the compiler chooses.
kernel void private_lookup(global int *data) {
  int table[24];
  for (int i = 0; i < 24; i++)
    table[i] = data[i];
  size_t item = get_global_id(0);
  data[item] = table[(uint)data[item] % 24];
}
