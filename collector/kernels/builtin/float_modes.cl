// Division, and a NaN-aware maximum: their expansion depends on the IEEE and denormal modes.
kernel void clamp_ratio(global float *out, global const float *top, global const float *bottom) {
  size_t i = get_global_id(0);
  out[i] = __builtin_fmaxf(top[i] / bottom[i], out[i]);
}
