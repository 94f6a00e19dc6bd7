// One kernel for each class of argument that an ABI treats apart.
struct View { float *data; int length; };
struct Padded { char tag; double weight; short count; };
struct Large { int values[24]; };
struct Empty {};

__global__ void take_view(View view) { view.data[view.length - 1] = 1; }
__global__ void take_padded(double *out, Padded p) { *out = p.weight * p.count + p.tag; }
__global__ void take_large(int *out, Large l) { *out = l.values[threadIdx.x % 24]; }
__global__ void take_narrow(int *out, Empty, bool flag, short s) { *out = flag ? s : 0; }
