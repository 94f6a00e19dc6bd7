// Real calls: aggregates in and out of functions that are not kernels.
typedef struct { float re, im; } Complex;
typedef struct { float cells[20]; } Row;

__attribute__((noinline)) Complex square(Complex z) {
  Complex squared = {z.re * z.re - z.im * z.im, 2 * z.re * z.im};
  return squared;
}

__attribute__((noinline)) Row with_ends(Row row, Complex ends) {
  row.cells[0] = ends.re;
  row.cells[19] = ends.im;
  return row;
}

kernel void call_helpers(global Row *rows, global const Complex *points) {
  size_t i = get_global_id(0);
  rows[i] = with_ends(rows[i], square(points[i]));
}
