// The cost of a real call: which registers carry arguments, and which must be saved.
__attribute__((noinline)) float newton_step(float guess, float square) {
  return 0.5f * (guess + square / guess);
}

kernel void run(global float *restrict out, global const float *restrict in) {
  size_t i = get_global_id(0);
  float guess = 1;
  for (int k = 0; k < 6; k++)
    guess = newton_step(guess, in[i]);
  out[i] = guess;
}
