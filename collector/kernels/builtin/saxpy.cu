__global__ void saxpy(float *y, const float *__restrict__ x, float a, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

void launch_saxpy(float *y, const float *x, float a, unsigned n) {
  saxpy<<<(n + 255) / 256, 256>>>(y, x, a, n);
}
