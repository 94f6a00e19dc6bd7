// Bound by memory: wide loads and few instructions between them.
kernel void run(global float *restrict out, global const float *restrict a,
                global const float *restrict b, float scale) {
  size_t i = get_global_id(0);
  out[i] = a[i] + scale * b[i];
}
