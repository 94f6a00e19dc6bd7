// Runs a launch on one processor. Each work item has a stack, and runs until its next barrier.
// It is compiled as C, with no headers. The tables and __kd_enter come from launching.py.
typedef unsigned long size_t;
long read(int, void *, size_t), write(int, const void *, size_t);
int open(const char *, int, ...), creat(const char *, unsigned);
void *calloc(size_t, size_t), _exit(int), perror(const char *);

enum { VARIABLE, BUFFER, SHARED };
enum { READ, WRITE, ATOMIC, KINDS };
enum { SET, GUARDED, UNSET };
enum { STACK = 256 << 10, GUARD = 256, MAX_GROUP = 1024, MAX_ACCESSES = 100000000 };

extern const struct { char *start; size_t size, kind; } __kd_regions[];
extern const int __kd_region_count;
extern const size_t __kd_sizes[2][3];  // Of the launch, and of a group.
void __kd_enter(void);

static char fill;     // What uninitialised memory holds.
static int order;     // Forward, backward, or from the middle.
static int rounding;  // Inexact results stay, go up, go down, or go either way.

static struct Item { void *resume, *barrier; } items[MAX_GROUP];
static char *stacks, *states;  // The latter has one for each byte of the former.
static int has_used_unset;
static void *scheduler;
static size_t group, item;
// A turn is one work item's run up to a barrier, and a phase is a turn for each in the group.
static unsigned turn, first_of_phase, first_of_group;
// For each byte of each region, a turn that made each kind of access to it.
static unsigned (**history)[KINDS];

static void say(const char *text) { write(1, text, __builtin_strlen(text)); }
static void refuse(const char *reason) { say(reason), _exit(3); }
static void require(int is_well) { if (!is_well) perror("host"), _exit(1); }

char __kd_fill_byte(void) { return fill; }

void __kd_trap(unsigned char check) {
  say("it has undefined behaviour: ");
  switch (check) {
    case 0: case 12: case 13: case 21: refuse("signed overflow");
    case 3: refuse("division by zero or overflow");
    case 5: refuse("a float that does not fit its integer");
    case 18: refuse("an index out of bounds");
    case 20: refuse("a shift out of range");
    case 22: refuse("a misaligned access");
    default: refuse("an invalid value or unreachable code");
  }
}

// Only a barrier orders two work items, and nothing orders two groups.
static int is_concurrent(unsigned other) {
  return other && other != turn && (other >= first_of_phase || other < first_of_group);
}

static char *state_of(char *at, size_t size) {
  int is_private = (size_t)(at - (stacks + item * STACK)) < STACK && size <= STACK;
  return is_private ? states + (at - stacks) : 0;
}

void __kd_mark(char *at, size_t size, int state) {
  if (!state_of(at, size)) refuse("it overflows its stack");
  __builtin_memset(state_of(at, size), state, size);
}

// Forbids the bytes after a private array or struct, or allows them again.
void __kd_guard(char *at, size_t size, int is_on) {
  __kd_mark(at + size, GUARD, is_on ? GUARDED : SET);
}

void __kd_unset(size_t size, char *at) {
  __builtin_memset(at, fill, size), __kd_mark(at, size, UNSET);
}

// An optimiser may take any value for what was never set, and so no fill can stand for it.
void __kd_use(char *at, size_t size) {
  char *state = state_of(at, size);
  if (state && state[0] == UNSET && state[size - 1] == UNSET) has_used_unset = 1;
  for (int n = 0; !state && n < __kd_region_count; n++) {
    size_t offset = at - __kd_regions[n].start;
    if (__kd_regions[n].kind != SHARED || offset >= __kd_regions[n].size) continue;
    if (!history[n][offset][WRITE] && !history[n][offset][ATOMIC]) has_used_unset = 1;
  }
}

void __kd_copy(char *to, char *from, size_t size, int may_overlap) {
  size_t apart = to > from ? to - from : from - to;
  if (!may_overlap && apart && apart < size)
    refuse("it has undefined behaviour: a memcpy whose ends overlap");
  if (state_of(to, size) && state_of(from, size))
    __builtin_memmove(state_of(to, size), state_of(from, size), size);
}

void __kd_access(char *at, size_t size, int kind) {
  static size_t count;
  if (++count > MAX_ACCESSES) refuse("it makes more than 100 million accesses");
  if (!size) return;
  char *state = state_of(at, size);
  if (state && state[0] != GUARDED && state[size - 1] != GUARDED) {
    if (kind != READ) __builtin_memset(state, SET, size);
    return;
  }
  for (int n = 0; n < __kd_region_count; n++) {
    size_t offset = at - __kd_regions[n].start, length = __kd_regions[n].size;
    if (offset >= length || size > length - offset) continue;
    for (size_t byte = offset; byte < offset + size; byte++) {
      unsigned *turns = history[n][byte];
      for (int other = 0; other < KINDS; other++)
        if ((other != kind || kind == WRITE) && is_concurrent(turns[other]))
          refuse("it has a data race");
      if (!is_concurrent(turns[kind])) turns[kind] = turn;
    }
    return;
  }
  refuse("it accesses memory out of bounds");
}

// Factors for a vector of half, bfloat, float or double: 1, moved by a few steps.
void *__kd_nudge(int type) {
  static union { short narrow[64]; int single[64]; long wide[64]; } factors;
  static unsigned random = 1;
  for (int lane = 0; lane < 64; lane++) {
    random = random * 1664525 + 1013904223;
    int is_up = rounding == 1 || (rounding == 3 && random >> 31);
    int steps = !rounding ? 0 : is_up ? 1 : -2;  // Those below 1 are half as long.
    if (type < 2) factors.narrow[lane] = (type ? 0x3f80 : 0x3c00) + steps;
    if (type == 2) factors.single[lane] = 0x3f800000 + 4 * steps;
    if (type == 3) factors.wide[lane] = 0x3ff0000000000000 + 4 * steps;
  }
  return &factors;
}

__attribute__((naked)) static void switch_stack(void **save, void *resume) {
  __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
          "mov %rsp, (%rdi); mov %rsi, %rsp;"
          "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

static void wait_at(void *barrier) {
  items[item].barrier = barrier;
  switch_stack(&items[item].resume, scheduler);
}
void __kd_barrier(void) { wait_at(__builtin_return_address(0)); }
static void run_item(void) { __kd_enter(), wait_at(0); }

size_t __kd_local_size(unsigned d) { return d < 3 ? __kd_sizes[1][d] : 1; }
size_t __kd_num_groups(unsigned d) { return d < 3 ? __kd_sizes[0][d] / __kd_sizes[1][d] : 1; }
static size_t volume(size_t size(unsigned), unsigned d) {
  return d ? size(d - 1) * volume(size, d - 1) : 1;
}
size_t __kd_local_id(unsigned d) { return item / volume(__kd_local_size, d) % __kd_local_size(d); }
size_t __kd_group_id(unsigned d) { return group / volume(__kd_num_groups, d) % __kd_num_groups(d); }

static size_t in_order(size_t n, size_t count) {
  return order == 0 ? n : order == 1 ? count - 1 - n : (n + count / 2) % count;
}

static void run_group(size_t count) {
  first_of_group = turn + 1;
  for (int n = 0; n < __kd_region_count; n++) {
    if (__kd_regions[n].kind != SHARED) continue;
    __builtin_memset(__kd_regions[n].start, fill, __kd_regions[n].size);
    __builtin_memset(history[n], 0, __kd_regions[n].size * sizeof **history);
  }
  for (size_t n = 0; n < count; n++) {
    void **top = (void **)(stacks + (n + 1) * STACK);
    top[-2] = run_item;  // switch_stack returns there, after six registers.
    items[n].resume = top - 8;
  }
  do {
    first_of_phase = turn + 1;
    for (size_t n = 0; n < count; n++) {
      item = in_order(n, count), turn++;
      switch_stack(&scheduler, items[item].resume);
    }
    for (size_t n = 1; n < count; n++)
      if (items[n].barrier != items[0].barrier) refuse("its work items miss each other's barriers");
  } while (items[0].barrier);
}

void __kd_main(int chosen_order, int chosen_fill, int chosen_rounding) {
  order = chosen_order, fill = chosen_fill, rounding = chosen_rounding;
  size_t count = volume(__kd_local_size, 3), groups = volume(__kd_num_groups, 3);
  int inputs = open("inputs", 0), outputs = creat("outputs", 0600);
  stacks = calloc(count, STACK), states = calloc(count + 1, STACK);
  history = calloc(__kd_region_count, sizeof *history);
  require(inputs >= 0 && outputs >= 0 && stacks && states && history);
  for (int n = 0; n < __kd_region_count; n++) {
    size_t size = __kd_regions[n].size;
    require((history[n] = calloc(size + 1, sizeof **history)) != 0);
    if (__kd_regions[n].kind == BUFFER) require(read(inputs, __kd_regions[n].start, size) == size);
  }
  for (size_t n = 0; n < groups; n++) group = in_order(n, groups), run_group(count);
  // Said last, since a data race reads such memory too.
  if (has_used_unset) refuse("it reads uninitialised memory");
  for (int n = 0; n < __kd_region_count; n++) {
    size_t size = __kd_regions[n].size;
    if (__kd_regions[n].kind == BUFFER)
      require(write(outputs, __kd_regions[n].start, size) == size);
  }
  _exit(0);
}
