/* SPELLING comes from the command line. A compiler that ignores it emits an ordinary function. */
__attribute__((SPELLING)) void store_one(int *out) { *out = 1; }
