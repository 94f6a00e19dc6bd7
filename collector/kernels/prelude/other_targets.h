// offload.h for a target that lacks the vendor's builtins, such as SPIR-V. It asks for the
// coordinates through OpenCL's functions, which is how SPIR-V's consumers know them.
#pragma once
#include <stddef.h>

#if defined(__HIP__) ? !__has_builtin(__builtin_amdgcn_workitem_id_x) \
                     : !__has_builtin(__nvvm_read_ptx_sreg_tid_x)
#define __KD_FOREIGN
#define __KD_OPENCL __attribute__((device, convergent))
__KD_OPENCL size_t get_local_id(unsigned), get_group_id(unsigned);
__KD_OPENCL size_t get_local_size(unsigned), get_num_groups(unsigned);
__KD_OPENCL void barrier(unsigned), mem_fence(unsigned);

#define __builtin_amdgcn_workitem_id_x() get_local_id(0)
#define __builtin_amdgcn_workitem_id_y() get_local_id(1)
#define __builtin_amdgcn_workitem_id_z() get_local_id(2)
#define __builtin_amdgcn_workgroup_id_x() get_group_id(0)
#define __builtin_amdgcn_workgroup_id_y() get_group_id(1)
#define __builtin_amdgcn_workgroup_id_z() get_group_id(2)
#define __builtin_amdgcn_workgroup_size_x() get_local_size(0)
#define __builtin_amdgcn_workgroup_size_y() get_local_size(1)
#define __builtin_amdgcn_workgroup_size_z() get_local_size(2)
#define __builtin_amdgcn_dispatch_ptr() 0
#define __builtin_amdgcn_fence(order, scope) mem_fence(3)
#define __builtin_amdgcn_s_barrier() barrier(3)

#define __nvvm_read_ptx_sreg_tid_x() get_local_id(0)
#define __nvvm_read_ptx_sreg_tid_y() get_local_id(1)
#define __nvvm_read_ptx_sreg_tid_z() get_local_id(2)
#define __nvvm_read_ptx_sreg_ctaid_x() get_group_id(0)
#define __nvvm_read_ptx_sreg_ctaid_y() get_group_id(1)
#define __nvvm_read_ptx_sreg_ctaid_z() get_group_id(2)
#define __nvvm_read_ptx_sreg_ntid_x() get_local_size(0)
#define __nvvm_read_ptx_sreg_ntid_y() get_local_size(1)
#define __nvvm_read_ptx_sreg_ntid_z() get_local_size(2)
#define __nvvm_read_ptx_sreg_nctaid_x() get_num_groups(0)
#define __nvvm_read_ptx_sreg_nctaid_y() get_num_groups(1)
#define __nvvm_read_ptx_sreg_nctaid_z() get_num_groups(2)
#define __nvvm_membar_cta() mem_fence(3)
#define __nvvm_membar_gl() mem_fence(3)
#ifdef __HIP__
#define __syncthreads __kd_syncthreads  // NVPTX has a builtin of that name.
#else
#define __syncthreads() barrier(3)
#endif
#endif

#include "offload.h"

#ifdef __KD_FOREIGN
// There is no dispatch packet to read the grid from.
__KD_COORDINATES(groups, get_num_groups(0), get_num_groups(1), get_num_groups(2))
#undef gridDim
#define gridDim (__kd_groups())
#endif
