// The part of CUDA and HIP that ordinary kernels and their launches need, with no SDK.
#pragma once
#include <stddef.h>

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#if !__has_feature(cuda_noinline_keyword)
#define __noinline__ __attribute__((noinline))
#endif

#ifdef __HIP__
#define __KD_BOUNDS_1(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __KD_BOUNDS_2(threads, waves) \
  __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
#define __KD_THIRD(first, second, third, ...) third
#define __launch_bounds__(...) __KD_THIRD(__VA_ARGS__, __KD_BOUNDS_2, __KD_BOUNDS_1, )(__VA_ARGS__)
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif

#define __KD_FUNCTION static __device__ __forceinline__

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ __forceinline__ dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
      : x(x), y(y), z(z) {}
};

#define __KD_COORDINATES(name, x_value, y_value, z_value)      \
  struct __kd_##name {                                         \
    __declspec(property(get = get_x)) unsigned x;              \
    __declspec(property(get = get_y)) unsigned y;              \
    __declspec(property(get = get_z)) unsigned z;              \
    __KD_FUNCTION unsigned get_x() { return x_value; }         \
    __KD_FUNCTION unsigned get_y() { return y_value; }         \
    __KD_FUNCTION unsigned get_z() { return z_value; }         \
  };
#define __KD_REGISTERS(name, prefix) __KD_COORDINATES(name, prefix##x(), prefix##y(), prefix##z())

#ifdef __HIP__
// The HSA dispatch packet holds the grid size, in threads, as three 32-bit words from byte 12.
#define __KD_BLOCKS(word, axis)                                                         \
  ((const __attribute__((address_space(4))) unsigned *)__builtin_amdgcn_dispatch_ptr()) \
          [word] / __builtin_amdgcn_workgroup_size_##axis()
__KD_REGISTERS(thread, __builtin_amdgcn_workitem_id_)
__KD_REGISTERS(block, __builtin_amdgcn_workgroup_id_)
__KD_REGISTERS(threads, __builtin_amdgcn_workgroup_size_)
__KD_COORDINATES(blocks, __KD_BLOCKS(3, x), __KD_BLOCKS(4, y), __KD_BLOCKS(5, z))

__KD_FUNCTION void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
__KD_FUNCTION void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__KD_FUNCTION void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
#else
__KD_REGISTERS(thread, __nvvm_read_ptx_sreg_tid_)
__KD_REGISTERS(block, __nvvm_read_ptx_sreg_ctaid_)
__KD_REGISTERS(threads, __nvvm_read_ptx_sreg_ntid_)
__KD_REGISTERS(blocks, __nvvm_read_ptx_sreg_nctaid_)

__KD_FUNCTION void __threadfence_block() { __nvvm_membar_cta(); }
__KD_FUNCTION void __threadfence() { __nvvm_membar_gl(); }
#endif

// Temporaries rather than variables, which would add symbols to every kernel.
#define threadIdx (__kd_thread())
#define blockIdx (__kd_block())
#define blockDim (__kd_threads())
#define gridDim (__kd_blocks())

#define __KD_ATOMIC(name, builtin)                                   \
  template <class T, class V> __KD_FUNCTION T name(T *at, V value) { \
    return builtin(at, (T)value, __ATOMIC_RELAXED);                  \
  }
__KD_ATOMIC(atomicAdd, __atomic_fetch_add)
__KD_ATOMIC(atomicSub, __atomic_fetch_sub)
__KD_ATOMIC(atomicMin, __atomic_fetch_min)
__KD_ATOMIC(atomicMax, __atomic_fetch_max)
__KD_ATOMIC(atomicAnd, __atomic_fetch_and)
__KD_ATOMIC(atomicOr, __atomic_fetch_or)
__KD_ATOMIC(atomicXor, __atomic_fetch_xor)
__KD_ATOMIC(atomicExch, __atomic_exchange_n)
template <class T, class V, class W> __KD_FUNCTION T atomicCAS(T *at, V expected, W value) {
  T seen = expected;
  __atomic_compare_exchange_n(at, &seen, (T)value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return seen;
}

// Clang looks these up by name to compile <<<...>>> and the host stubs.
#ifdef __HIP__
typedef struct ihipStream_t *hipStream_t;
extern "C" int __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t);
#else
typedef struct CUstream_st *cudaStream_t;
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = 0);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t);
#endif
