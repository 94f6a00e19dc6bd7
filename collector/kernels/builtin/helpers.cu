// Real calls: aggregates in and out of functions that are not kernels.
struct Complex { float re, im; };
struct Row { float cells[20]; };

__device__ __noinline__ Complex square(Complex z) {
  return {z.re * z.re - z.im * z.im, 2 * z.re * z.im};
}

__device__ __noinline__ Row with_ends(Row row, Complex ends) {
  row.cells[0] = ends.re;
  row.cells[19] = ends.im;
  return row;
}

__global__ void call_helpers(Row *rows, const Complex *points) {
  rows[threadIdx.x] = with_ends(rows[threadIdx.x], square(points[threadIdx.x]));
}
