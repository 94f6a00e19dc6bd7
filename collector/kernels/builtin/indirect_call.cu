// A callee that the compiler cannot see forces the full calling convention and a stack.
__global__ void apply(float *data, float (*transform)(float)) {
  data[threadIdx.x] = transform(data[threadIdx.x]);
}
