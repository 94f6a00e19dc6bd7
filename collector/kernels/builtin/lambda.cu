// Each side numbers the lambdas for itself, yet both must arrive at one kernel name.
template <class Body> __global__ void for_each(Body body) { body(threadIdx.x); }

void launch_offset(int *data, int by) {
  auto on_host = [=] { return by; };
  int offset = on_host();
  for_each<<<1, 64>>>([=] __device__(unsigned i) { data[i] += offset; });
}
