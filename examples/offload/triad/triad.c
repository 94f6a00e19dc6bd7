// Times a[i] = b[i] + SCALE * c[i] on an OpenMP device, and checks the result.
//
// Usage: triad [LENGTH [PASSES]]
// The defaults suit the host's own device. A GPU needs a LENGTH of 30 million or more.

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define SCALE 3.0

static void fail(const char *message) {
  fprintf(stderr, "triad: %s\n", message);
  exit(EXIT_FAILURE);
}

static long positive(const char *text) {
  char *end;
  long value = strtol(text, &end, 10);
  if (*end || value < 1)
    fail("usage: triad [LENGTH [PASSES]], with whole numbers above 0");
  return value;
}

// With no usable device, OpenMP quietly runs target regions on the host.
static int runs_on_a_device(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  return !on_host;
}

static void triad(double *a, const double *b, const double *c, long length) {
#pragma omp target teams distribute parallel for
  for (long i = 0; i < length; i++)
    a[i] = b[i] + SCALE * c[i];
}

int main(int count, char **arguments) {
  long length = count > 1 ? positive(arguments[1]) : 1 << 16;
  long passes = count > 2 ? positive(arguments[2]) : 100;
  if (!runs_on_a_device())
    fail("target regions fell back to the host. Check the offload flags and the device's driver");

  double *a = calloc(length, sizeof *a);
  double *b = calloc(length, sizeof *b);
  double *c = calloc(length, sizeof *c);
  if (!a || !b || !c)
    fail("out of memory");
  // Small whole numbers, so that the right result is exact with or without fused multiply-add.
  for (long i = 0; i < length; i++) {
    b[i] = i % 1000 + 1;
    c[i] = i % 7;
  }

  double seconds;
#pragma omp target data map(from : a[0 : length]) map(to : b[0 : length], c[0 : length])
  {
    triad(a, b, c, length); // The first pass starts threads and touches pages.
    double start = omp_get_wtime();
    for (long pass = 0; pass < passes; pass++)
      triad(a, b, c, length);
    seconds = omp_get_wtime() - start;
  }

  for (long i = 0; i < length; i++)
    if (a[i] != i % 1000 + 1 + SCALE * (i % 7))
      fail("the result is wrong");
  printf("Triad %.6f seconds\n", seconds);
  printf("Solution validates\n");
  free(a);
  free(b);
  free(c);
}
