__attribute__((reqd_work_group_size(64, 2, 1)))
kernel void required_size(global uint *out) { out[get_global_id(0)] = get_local_size(0); }

__attribute__((work_group_size_hint(128, 1, 1), vec_type_hint(float4)))
kernel void hinted_size(global uint *out) { out[get_global_id(0)] = get_num_groups(0); }
