// Division, and a NaN-aware maximum: their expansion depends on the IEEE and denormal modes.
__global__ void clamp_ratio(float *out, const float *top, const float *bottom) {
  unsigned i = threadIdx.x;
  out[i] = __builtin_fmaxf(top[i] / bottom[i], out[i]);
}
