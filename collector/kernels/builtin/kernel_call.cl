// OpenCL lets a kernel call a kernel, which no GPU's kernel convention allows.
typedef struct {
  int2 low, high;
} Box;

kernel void measure(global int *area, Box box) {
  int2 sides = box.high - box.low;
  area[get_global_id(0)] = sides.x * sides.y;
}

kernel void measure_grown(global int *area, Box box, int margin) {
  box.high += margin;
  measure(area, box);
}
