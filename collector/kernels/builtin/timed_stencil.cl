// Address arithmetic: five points on a torus whose side is a power of two.
kernel void run(global float *restrict out, global const float *restrict in, uint n) {
  uint x = get_global_id(0), y = get_global_id(1), wrap = n - 1;
  float around = in[y * n + ((x - 1) & wrap)] + in[y * n + ((x + 1) & wrap)] +
                 in[((y - 1) & wrap) * n + x] + in[((y + 1) & wrap) * n + x];
  out[y * n + x] = 0.5f * in[y * n + x] + 0.125f * around;
}
