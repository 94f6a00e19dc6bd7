// One kernel for each class of argument that an ABI treats apart.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef struct { float only; } Single;
typedef struct { char tag; double weight; short count; } Padded;
typedef struct { int values[24]; } Large;
typedef union { int bits; float real; } Either;

kernel void take_single(global float *out, Single s) { *out = s.only; }
kernel void take_padded(global double *out, Padded p) { *out = p.weight * p.count + p.tag; }
kernel void take_large(global int *out, Large l) { *out = l.values[0] + l.values[23]; }
kernel void take_union(global int *out, Either e) { *out = e.bits; }
kernel void take_narrow(global float *out, char c, ushort s, float3 v) { *out = c + s + v.z; }
