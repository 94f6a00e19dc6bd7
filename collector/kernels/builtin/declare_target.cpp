#pragma omp declare target
int launches;
__attribute__((noinline)) int next_launch() { return ++launches; }
#pragma omp end declare target

void stamp(int *slot) {
#pragma omp target map(from : slot[0 : 1])
  *slot = next_launch();
}
