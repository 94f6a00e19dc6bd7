// A struct by value, which a change of convention can copy to scratch memory.
typedef struct {
  float coefficient[8];
} Polynomial;

kernel void run(global float *restrict out, global const float *restrict in, Polynomial p) {
  size_t i = get_global_id(0);
  float value = 0;
  for (int k = 0; k < 8; k++)
    value = value * in[i] + p.coefficient[k];
  out[i] = value;
}
