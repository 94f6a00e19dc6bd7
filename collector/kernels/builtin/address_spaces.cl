constant int weights[4] = {1, 3, 3, 1};
global int calls_made = 0;

__attribute__((noinline)) int through_generic(const int *anywhere) { return *anywhere; }

kernel void every_space(global int *out, constant int *table, local int *scratch) {
  size_t lane = get_local_id(0);
  int mine = table[lane] * weights[lane & 3];
  scratch[lane] = mine;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[lane] = through_generic(&mine) + through_generic(scratch) + through_generic(out);
  calls_made = 3;
}
