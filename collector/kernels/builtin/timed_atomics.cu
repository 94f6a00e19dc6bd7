// Contended atomics: their scope and address space, and whether they become loops.
extern "C" __global__ void run(unsigned *bins, const unsigned *values) {
  atomicAdd(&bins[values[blockIdx.x * blockDim.x + threadIdx.x]], 1);
}
