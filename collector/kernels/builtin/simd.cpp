void twice(float *values) {
#pragma omp target simd map(tofrom : values[0 : 64])
  for (int i = 0; i < 64; i++)
    values[i] *= 2;
}
