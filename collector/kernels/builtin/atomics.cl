#define RELAXED memory_order_relaxed

kernel void count_global(global atomic_int *total) {
  __opencl_atomic_fetch_add(total, 1, RELAXED, memory_scope_device);
}

kernel void highest_local(local atomic_uint *best, global uint *out) {
  *out = __opencl_atomic_fetch_max(best, (uint)get_local_id(0), RELAXED, memory_scope_work_group);
}

kernel void claim(global atomic_int *owner, global int *won) {
  int nobody = 0;
  *won = __opencl_atomic_compare_exchange_strong(owner, &nobody, 1, RELAXED, RELAXED,
                                                 memory_scope_device);
}
