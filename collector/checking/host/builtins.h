// What a kernel may use on the host. Anything else fails to compile, and so has no reference.
#ifdef __OPENCL_C_VERSION__
#define __KD_EXTERN
#define __KD_INLINE inline __attribute__((always_inline))
#elif defined(__OPENCL_CPP_VERSION__)
#error "C++ for OpenCL is not supported"
#else
#define __KD_EXTERN extern "C" __attribute__((device))
#define __KD_INLINE static inline __attribute__((device, always_inline))
#endif
__KD_EXTERN unsigned long __kd_local_id(unsigned), __kd_group_id(unsigned);
__KD_EXTERN unsigned long __kd_local_size(unsigned), __kd_num_groups(unsigned);
__KD_EXTERN __attribute__((convergent, nomerge)) void __kd_barrier(void);

#define __KD_AXES(type, prefix, value)              \
  __KD_INLINE type prefix##x(void) { return value(0); } \
  __KD_INLINE type prefix##y(void) { return value(1); } \
  __KD_INLINE type prefix##z(void) { return value(2); }
__KD_AXES(int, __nvvm_read_ptx_sreg_tid_, __kd_local_id)
__KD_AXES(int, __nvvm_read_ptx_sreg_ctaid_, __kd_group_id)
__KD_AXES(int, __nvvm_read_ptx_sreg_ntid_, __kd_local_size)
__KD_AXES(int, __nvvm_read_ptx_sreg_nctaid_, __kd_num_groups)
__KD_AXES(unsigned, __builtin_amdgcn_workitem_id_, __kd_local_id)
__KD_AXES(unsigned, __builtin_amdgcn_workgroup_id_, __kd_group_id)
__KD_AXES(unsigned short, __builtin_amdgcn_workgroup_size_, __kd_local_size)

#ifdef __OPENCL_C_VERSION__
#define get_local_id(d) __kd_local_id(d)
#define get_group_id(d) __kd_group_id(d)
#define get_local_size(d) __kd_local_size(d)
#define get_num_groups(d) __kd_num_groups(d)
__KD_INLINE size_t __kd_global_size(uint d) { return get_num_groups(d) * get_local_size(d); }
__KD_INLINE size_t __kd_global_id(uint d) {
  return get_group_id(d) * get_local_size(d) + get_local_id(d);
}
#define get_global_id(d) __kd_global_id(d)
#define get_global_size(d) __kd_global_size(d)
#define get_global_offset(d) ((size_t)0)
#define barrier(flags) __kd_barrier()
#define work_group_barrier(flags) __kd_barrier()
#define mem_fence(flags) ((void)0)

#define atomic_add(at, x) __atomic_fetch_add(at, x, __ATOMIC_RELAXED)
#define atomic_sub(at, x) __atomic_fetch_sub(at, x, __ATOMIC_RELAXED)
#define atomic_min(at, x) __atomic_fetch_min(at, x, __ATOMIC_RELAXED)
#define atomic_max(at, x) __atomic_fetch_max(at, x, __ATOMIC_RELAXED)
#define atomic_and(at, x) __atomic_fetch_and(at, x, __ATOMIC_RELAXED)
#define atomic_or(at, x) __atomic_fetch_or(at, x, __ATOMIC_RELAXED)
#define atomic_xor(at, x) __atomic_fetch_xor(at, x, __ATOMIC_RELAXED)
#define atomic_xchg(at, x) __atomic_exchange_n(at, x, __ATOMIC_RELAXED)
#define atomic_cmpxchg(at, old, x) __sync_val_compare_and_swap(at, old, x)
#define atomic_inc(at) atomic_add(at, 1)
#define atomic_dec(at) atomic_sub(at, 1)

// Macros serve every type and width, and cost far less to compile than overloads.
#define sqrt(x) __builtin_elementwise_sqrt(x)
#define rsqrt(x) (1 / sqrt(x))
#define exp(x) __builtin_elementwise_exp(x)
#define exp2(x) __builtin_elementwise_exp2(x)
#define log(x) __builtin_elementwise_log(x)
#define log2(x) __builtin_elementwise_log2(x)
#define sin(x) __builtin_elementwise_sin(x)
#define cos(x) __builtin_elementwise_cos(x)
#define tanh(x) __builtin_elementwise_tanh(x)
#define pow(x, y) __builtin_elementwise_pow(x, y)
#define fabs(x) __builtin_elementwise_abs(x)
#define floor(x) __builtin_elementwise_floor(x)
#define ceil(x) __builtin_elementwise_ceil(x)
#define trunc(x) __builtin_elementwise_trunc(x)
#define rint(x) __builtin_elementwise_rint(x)
#define round(x) __builtin_elementwise_round(x)
#define copysign(x, y) __builtin_elementwise_copysign(x, y)
#define fmin(x, y) __builtin_elementwise_min(x, y)
#define fmax(x, y) __builtin_elementwise_max(x, y)
#define min(x, y) __builtin_elementwise_min(x, y)
#define max(x, y) __builtin_elementwise_max(x, y)
#define clamp(x, low, high) min(max(x, low), high)
#define fma(x, y, z) __builtin_elementwise_fma(x, y, z)
#define mad(x, y, z) ((x) * (y) + (z))
#define popcount(x) __builtin_elementwise_popcount(x)

#else
// The device's prelude serves, given the vendors' builtins.
#define __builtin_amdgcn_dispatch_ptr() 0
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_s_barrier()
#define __nvvm_membar_cta()
#define __nvvm_membar_gl()
#if __KD_PRELUDE
#include <offload.h>
__KD_REGISTERS(groups, __nvvm_read_ptx_sreg_nctaid_)
#undef gridDim
#define gridDim (__kd_groups())
// This convention never splits a struct into several parameters.
#undef __global__
#define __global__ __attribute__((global, ms_abi))
#endif
#define __syncthreads() __kd_barrier()
#endif

#if __KD_SDK
#ifndef __HIP__
#define __CUDACC__
#define __KD_VECTORS(name, T)                                               \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                      \
  struct name##3 { T x, y, z; };                                            \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  __KD_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }           \
  __KD_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }   \
  __KD_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__KD_VECTORS(uchar, unsigned char) __KD_VECTORS(short, short) __KD_VECTORS(int, int)
__KD_VECTORS(uint, unsigned) __KD_VECTORS(float, float) __KD_VECTORS(double, double)
#endif
#define __KD_MATH(name, parameters, arguments)                                     \
  __KD_INLINE float name##f parameters(float) { return __builtin_##name##f arguments; } \
  __KD_INLINE float name parameters(float) { return __builtin_##name##f arguments; }    \
  __KD_INLINE double name parameters(double) { return __builtin_##name arguments; }
#define __KD_X(T) (T x)
#define __KD_XY(T) (T x, T y)
#define __KD_XYZ(T) (T x, T y, T z)
#define __KD_1(name) __KD_MATH(name, __KD_X, (x))
#define __KD_2(name) __KD_MATH(name, __KD_XY, (x, y))
__KD_1(sqrt) __KD_1(exp) __KD_1(exp2) __KD_1(log) __KD_1(log2) __KD_1(sin) __KD_1(cos) __KD_1(tanh)
__KD_1(erf) __KD_1(fabs) __KD_1(floor) __KD_1(ceil) __KD_1(trunc) __KD_1(rint) __KD_1(round)
__KD_2(pow) __KD_2(copysign) __KD_2(fmin) __KD_2(fmax) __KD_MATH(fma, __KD_XYZ, (x, y, z))
__KD_INLINE float rsqrtf(float x) { return 1 / sqrtf(x); }
template <class T> __KD_INLINE T min(T x, T y) { return __builtin_elementwise_min(+x, +y); }
template <class T> __KD_INLINE T max(T x, T y) { return __builtin_elementwise_max(+x, +y); }
#endif
