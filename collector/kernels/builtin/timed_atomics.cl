// Contended atomics: their ordering and scope, and whether they become loops.
kernel void run(global uint *bins, global const uint *values) {
  __sync_fetch_and_add(&bins[values[get_global_id(0)]], 1);
}
