/* OpenCL C work-item functions for targets that would otherwise need a device library.
   The global offset is always zero. SPIR and CPU runtimes resolve these calls themselves. */
#if defined(__AMDGCN__) || defined(__NVPTX__)

/* Not "static": before OpenCL C 1.2 that is an error. Every use is inlined, so none is emitted. */
#define __KD_FUNCTION inline __attribute__((always_inline))
#define __KD_PICK(prefix, d, beyond) \
  (d == 0 ? prefix##x() : d == 1 ? prefix##y() : d == 2 ? prefix##z() : beyond)

#ifdef __AMDGCN__
__KD_FUNCTION size_t __kd_local_id(uint d) { return __KD_PICK(__builtin_amdgcn_workitem_id_, d, 0); }
__KD_FUNCTION size_t __kd_group_id(uint d) { return __KD_PICK(__builtin_amdgcn_workgroup_id_, d, 0); }
__KD_FUNCTION size_t __kd_local_size(uint d) {
  return __KD_PICK(__builtin_amdgcn_workgroup_size_, d, 1);
}
/* The HSA dispatch packet holds the grid size as three 32-bit words from byte 12. */
__KD_FUNCTION size_t __kd_global_size(uint d) {
  return d < 3 ? ((__constant uint *)__builtin_amdgcn_dispatch_ptr())[3 + d] : 1;
}
__KD_FUNCTION size_t __kd_num_groups(uint d) {
  return (__kd_global_size(d) + __kd_local_size(d) - 1) / __kd_local_size(d);
}
__KD_FUNCTION void __kd_fence(uint flags) { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }
__KD_FUNCTION void __kd_barrier(uint flags) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#else
__KD_FUNCTION size_t __kd_local_id(uint d) { return __KD_PICK(__nvvm_read_ptx_sreg_tid_, d, 0); }
__KD_FUNCTION size_t __kd_group_id(uint d) { return __KD_PICK(__nvvm_read_ptx_sreg_ctaid_, d, 0); }
__KD_FUNCTION size_t __kd_local_size(uint d) { return __KD_PICK(__nvvm_read_ptx_sreg_ntid_, d, 1); }
__KD_FUNCTION size_t __kd_num_groups(uint d) { return __KD_PICK(__nvvm_read_ptx_sreg_nctaid_, d, 1); }
__KD_FUNCTION size_t __kd_global_size(uint d) { return __kd_num_groups(d) * __kd_local_size(d); }
__KD_FUNCTION void __kd_fence(uint flags) { __nvvm_membar_cta(); }
__KD_FUNCTION void __kd_barrier(uint flags) { __syncthreads(); }
#endif

__KD_FUNCTION size_t __kd_global_id(uint d) {
  return __kd_group_id(d) * __kd_local_size(d) + __kd_local_id(d);
}

/* Macros, because the compiler has already declared the real names as external overloads. */
#define get_global_id(d) __kd_global_id(d)
#define get_global_size(d) __kd_global_size(d)
#define get_global_offset(d) ((size_t)0)
#define get_local_id(d) __kd_local_id(d)
#define get_local_size(d) __kd_local_size(d)
#define get_group_id(d) __kd_group_id(d)
#define get_num_groups(d) __kd_num_groups(d)
#define barrier(flags) __kd_barrier(flags)
#define work_group_barrier(flags) __kd_barrier(flags)
#define mem_fence(flags) __kd_fence(flags)
#define read_mem_fence(flags) __kd_fence(flags)
#define write_mem_fence(flags) __kd_fence(flags)

#endif
