/* Stands in for libcuda and libamdhip64, beneath the vendors' real Python bindings, and refuses what
   their references say the real ones refuse. It runs no binary: it knows a few kernels by name.

   $STAND_IN_VERSION is the version of CUDA, and $STAND_IN_LACKS a function that it does not have. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101,
  INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NO_BINARY_FOR_GPU = 209, INVALID_PTX = 218,
  UNSUPPORTED_PTX_VERSION = 222, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600,
  ILLEGAL_ADDRESS = 700, LAUNCH_FAILURE = 719,
};
enum { CUDA, HIP };
enum { STATIC_SHARED = 100, RESERVED_SHARED = 1024, CUDA_SHARED = 227 << 10, HIP_SHARED = 64 << 10 };
/* What AMD's compiler allows an OpenCL kernel that states no size of group. */
enum { HIP_LAUNCH_BOUND = 256 };
static const size_t MEMORY = 16ul << 30, CACHE = 1 << 20;

typedef struct { const char *start; size_t size; } Span;
typedef struct { char name[64]; int most_dynamic; } Function;
typedef struct { float ms; int recorded, reached; } Event;

static Span allocations[256];
static int started, has_context, sticky_error, flushed;
static float clock_ms;

static int version(void) {
  return getenv("STAND_IN_VERSION") ? atoi(getenv("STAND_IN_VERSION")) : 13990;
}
static int state(int api) {
  if (api == CUDA && !has_context) return started ? INVALID_CONTEXT : NOT_INITIALIZED;
  return sticky_error;
}
static int is_allocated(const void *address, size_t size) {
  for (Span *span = allocations; span < allocations + 256; span++)
    if (span->start <= (char *)address && (char *)address + size <= span->start + span->size) return 1;
  return 0;
}

static int allocate(int api, void **pointer, size_t size) {
  if (!size) return *pointer = 0, api == CUDA ? INVALID_VALUE : 0;
  for (Span *span = allocations; span < allocations + 256 && size <= MEMORY; span++)
    if (!span->start) return *span = (Span){*pointer = malloc(size), size}, 0;
  return OUT_OF_MEMORY;
}
static int release(void *pointer) {
  for (Span *span = allocations; span < allocations + 256; span++)
    if (span->start == pointer) return free(pointer), *span = (Span){0}, 0;
  return INVALID_VALUE;
}
static int copy(const void *on_device, void *to, const void *from, size_t size) {
  return is_allocated(on_device, size) ? !memcpy(to, from, size) : INVALID_VALUE;
}
static int flush(void *start, size_t size) {
  flushed = size >= 2 * CACHE;
  return is_allocated(start, size) ? 0 : INVALID_VALUE;
}
static int elapsed(float *ms, Event *start, Event *stop) {
  if (!start->recorded || !stop->recorded) return INVALID_HANDLE;
  return stop->reached ? (*ms = stop->ms - start->ms, 0) : NOT_READY;
}

static int keep(Span **module, const char *image, size_t size) {
  *module = malloc(sizeof(Span));
  **module = (Span){memcpy(malloc(size), image, size), size};
  return 0;
}
static int find(Function **function, Span *module, const char *name) {
  if (!memmem(module->start, module->size, name, strlen(name))) return NOT_FOUND;
  *function = calloc(1, sizeof(Function));
  (*function)->most_dynamic = (48 << 10) - STATIC_SHARED;
  return !strncpy((*function)->name, name, 63);
}

#define ARGUMENT(type, n) (*(type *)parameters[n])
/* Each takes 1.5 ms on the driver's own clock, or 1 ms if its data were still in the cache. */
static void execute(int api, const char *name, size_t items, unsigned shared, void **parameters) {
  float *out = ARGUMENT(float *, 0);
  if (!strcmp(name, "_Z4workPfPKff")) {
    for (size_t i = 0; i < items; i++) out[i] = ARGUMENT(float *, 1)[i] + ARGUMENT(float, 2);
  } else if (!strcmp(name, "run") && is_allocated(out, 4 * items)) { /* timed_stream.cu */
    float *a = ARGUMENT(float *, 1), *b = ARGUMENT(float *, 2), scale = ARGUMENT(float, 3);
    for (size_t i = 0; i < items; i++) out[i] = a[i] + scale * b[i];
    clock_ms += items >> 20; /* Shows the size. */
  } else if (!strncmp(name, "locals", 6)) { /* Reports its shared memory. */
    ((unsigned *)out)[0] = shared;
    for (int n = 1; n <= name[6] - '0'; n++) ((unsigned *)out)[n] = ARGUMENT(unsigned, n);
  } else if (!strcmp(name, "upset")) { /* The driver's own crash. */
    abort();
  } else if (api == HIP) {
    fprintf(stderr, "Memory access fault by GPU node-1 on address %p.\n", (void *)out);
    abort();
  } else {
    sticky_error = ILLEGAL_ADDRESS;
  }
  clock_ms += flushed ? 1.5f : 1;
  flushed = 0;
}
static int launch(int api, Function *function, const unsigned *grid, const unsigned *block,
                  unsigned shared, void **parameters, void **extra) {
  size_t threads = (size_t)block[0] * block[1] * block[2];
  size_t items = threads * grid[0] * grid[1] * grid[2];
  if (!items || threads > 1024 || !parameters || extra) return INVALID_VALUE;
  if (api == CUDA && (block[2] > 64 || grid[1] > 65535 || grid[2] > 65535)) return INVALID_VALUE;
  if (shared > (api == CUDA ? function->most_dynamic : HIP_SHARED)) return INVALID_VALUE;
  if (api == HIP && threads > HIP_LAUNCH_BOUND) return LAUNCH_FAILURE;
  execute(api, function->name, items, shared, parameters);
  return 0;
}

#define BOTH(cuda, hip, parameters, body)                                   \
  int cuda parameters { int api = CUDA; return state(api) ?: (body); }      \
  int hip parameters { int api = HIP; return state(api) ?: (body); }

BOTH(cuMemAlloc, hipMalloc, (void **pointer, size_t size), allocate(api, pointer, size))
BOTH(cuMemFree, hipFree, (void *pointer), release(pointer))
BOTH(cuMemcpyHtoD, hipMemcpyHtoD, (void *to, void *from, size_t size), copy(to, to, from, size))
BOTH(cuMemcpyDtoH, hipMemcpyDtoH, (void *to, void *from, size_t size), copy(from, to, from, size))
BOTH(cuMemsetD8, hipMemsetD8, (void *to, unsigned char value, size_t size), flush(to, size))
BOTH(cuEventCreate, hipEventCreate, (Event **event), !(*event = calloc(1, sizeof(Event))))
BOTH(cuEventRecord, hipEventRecord, (Event *event, void *stream), (*event = (Event){clock_ms, 1}, 0))
BOTH(cuEventSynchronize, hipEventSynchronize, (Event *event), !(event->reached = 1))
BOTH(cuEventElapsedTime, hipEventElapsedTime, (float *ms, Event *a, Event *b), elapsed(ms, a, b))
BOTH(cuModuleGetFunction, hipModuleGetFunction, (Function **f, Span *module, const char *name),
     find(f, module, name))
BOTH(cuFuncGetAttribute, hipFuncGetAttribute, (int *value, int attribute, Function *f),
     (*value = STATIC_SHARED, attribute == 1 ? 0 : INVALID_VALUE))
BOTH(cuLaunchKernel, hipModuleLaunchKernel,
     (Function *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
      unsigned shared, void *stream, void **parameters, void **extra),
     launch(api, f, (unsigned[]){gx, gy, gz}, (unsigned[]){bx, by, bz}, shared, parameters, extra))

int cuDriverGetVersion(int *found) { return *found = version(), 0; }
int cuInit(unsigned flags) { return flags ? INVALID_VALUE : !(started = 1); }
int cuDeviceGetCount(int *count) { return started ? !(*count = 1) : NOT_INITIALIZED; }
int cuDeviceGet(int *device, int index) {
  return !started ? NOT_INITIALIZED : index ? INVALID_DEVICE : (*device = 0);
}
int cuDeviceGetName(char *name, int size, int device) { return !strncpy(name, "Stand-in NVIDIA", size); }
int cuDeviceTotalMem(size_t *bytes, int device) { return !(*bytes = MEMORY); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return !(*context = &has_context); }
int cuCtxSetCurrent(void *context) { return (has_context = context == &has_context) ? 0 : INVALID_CONTEXT; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { L2_CACHE_SIZE = 38, MAJOR = 75, MINOR = 76, SHARED_OPTIN = 97, RESERVED = 111 };
  switch (attribute) {
  case L2_CACHE_SIZE: return *value = CACHE, 0;
  case MAJOR: return *value = 9, 0;
  case MINOR: return *value = 0, 0;
  case SHARED_OPTIN: return *value = CUDA_SHARED, 0;
  case RESERVED: return *value = RESERVED_SHARED, 0;
  default: return INVALID_VALUE;
  }
}
int cuFuncSetAttribute(Function *function, int attribute, int value) {
  enum { MAX_DYNAMIC_SHARED = 8 };
  if (attribute != MAX_DYNAMIC_SHARED || value + STATIC_SHARED > CUDA_SHARED) return INVALID_VALUE;
  return function->most_dynamic = value, 0;
}
int cuModuleLoadData(Span **module, const char *ptx) {
  int major, minor;
  const char *stated = strstr(ptx, ".version");
  if (state(CUDA)) return state(CUDA);
  if (!stated || sscanf(stated, ".version %d.%d", &major, &minor) != 2) return INVALID_IMAGE;
  /* CUDA 12.4 reads PTX 8.4, and 13.0 reads 9.0. */
  if (1000 * (major + 4) + 10 * minor > version()) return UNSUPPORTED_PTX_VERSION;
  if (strstr(ptx, ".extern .func")) return INVALID_PTX;
  return strstr(ptx, ".ptr .shared") ? INVALID_IMAGE : keep(module, ptx, strlen(ptx));
}
/* A binding asks for each function as of the version that last changed it. */
int cuGetProcAddress_v2(const char *name, void **found, int wanted, uint64_t flags, int *status) {
  *found = 0;
  if (wanted > version()) return INVALID_VALUE;
  if (!getenv("STAND_IN_LACKS") || strcmp(name, getenv("STAND_IN_LACKS")))
    *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
  return 0;
}

int hipDriverGetVersion(int *found) { return *found = 70000000, 0; }
int hipGetDeviceCount(int *count) { return !(*count = 1); }
int hipSetDevice(int index) { return index ? INVALID_DEVICE : 0; }
/* A code object must be a linked ELF file, for this very processor. */
int hipModuleLoadData(Span **module, const Elf64_Ehdr *elf) {
  enum { GFX90A = 0x3f };
  if (memcmp(elf, ELFMAG, SELFMAG) || elf->e_type != ET_DYN) return INVALID_IMAGE;
  if ((elf->e_flags & 0xff) != GFX90A) return NO_BINARY_FOR_GPU;
  return keep(module, (const char *)elf, elf->e_shoff);
}
int hipGetDevicePropertiesR0600(char *properties, int device) {
  enum { TOTAL_GLOBAL_MEM = 288, SHARED_MEM_PER_BLOCK = 296, GCN_ARCH_NAME = 1160 };
  strcpy(properties, "Stand-in AMD");
  *(size_t *)(properties + TOTAL_GLOBAL_MEM) = MEMORY;
  *(size_t *)(properties + SHARED_MEM_PER_BLOCK) = HIP_SHARED;
  strcpy(properties + GCN_ARCH_NAME, "gfx90a:sramecc+:xnack-");
  return device ? INVALID_DEVICE : 0;
}
