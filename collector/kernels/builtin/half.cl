// 16-bit floats as arguments, in registers and across a call.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__attribute__((noinline)) half2 blend(half2 a, half2 b, half weight) { return a + (b - a) * weight; }

kernel void blend_pairs(global half2 *data, half2 toward) {
  size_t i = get_global_id(0);
  data[i] = blend(data[i], toward, toward.x);
}
