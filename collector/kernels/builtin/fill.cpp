void fill(int *values) {
#pragma omp target map(from : values[0 : 64])
  for (int i = 0; i < 64; i++)
    values[i] = i;
}
