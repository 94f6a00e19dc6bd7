/* Stands in for libcuda and libamdhip64, beneath the vendors' real Python bindings.
   Its one kernel is out[i] = in[i] + step, and takes 1.5 ms on its own clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define INVALID_VALUE 1
#define INVALID_IMAGE 200
#define NOT_FOUND 500
static float clock_ms;
static int flushed;
static int handle;

static int load(void **module, const char *image, int valid) {
  *module = &handle;
  return valid ? 0 : INVALID_IMAGE;
}
static int find(void **function, const char *name) {
  *function = &handle;
  return strcmp(name, "_Z4workPfPKff") ? NOT_FOUND : 0;
}
static int launch(unsigned blocks, unsigned rest, unsigned threads, void **parameters, void **extra) {
  if (rest != 1 || !parameters || extra || !flushed) return INVALID_VALUE;
  float *out = *(float **)parameters[0], *in = *(float **)parameters[1];
  if (blocks * threads != 4096 || *(float *)parameters[2] != 2) return INVALID_VALUE;
  for (unsigned i = 0; i < blocks * threads; i++) out[i] = in[i] + 2;
  clock_ms += 1.5f;
  flushed = 0;
  return 0;
}
static int allocate(void **pointer, size_t size) { return !(*pointer = malloc(size)); }
static int copy(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }
static int flush(size_t size) { return !(flushed = size >= 1 << 20); }
static int record(float *event) { *event = clock_ms; return 0; }

#define BOTH(cuda, hip, parameters, body) \
  int cuda parameters { return body; }    \
  int hip parameters { return body; }

BOTH(cuDriverGetVersion, hipDriverGetVersion, (int *version), (*version = 13000, 0))
BOTH(cuDeviceGetCount, hipGetDeviceCount, (int *count), (*count = 1, 0))
BOTH(cuInit, hipSetDevice, (int zero), zero)
BOTH(cuMemAlloc, hipMalloc, (void **pointer, size_t size), allocate(pointer, size))
BOTH(cuMemcpyHtoD, hipMemcpyHtoD, (void *to, const void *from, size_t size), copy(to, from, size))
BOTH(cuMemcpyDtoH, hipMemcpyDtoH, (void *to, const void *from, size_t size), copy(to, from, size))
BOTH(cuMemsetD8, hipMemsetD8, (void *to, unsigned char value, size_t size), flush(size))
BOTH(cuEventCreate, hipEventCreate, (void **event), allocate(event, sizeof(float)))
BOTH(cuEventRecord, hipEventRecord, (float *event, void *stream), record(event))
BOTH(cuEventSynchronize, hipEventSynchronize, (float *event), 0)
BOTH(cuEventElapsedTime, hipEventElapsedTime, (float *ms, float *a, float *b), (*ms = *b - *a, 0))
BOTH(cuModuleGetFunction, hipModuleGetFunction, (void **f, void *module, const char *name), find(f, name))
BOTH(cuLaunchKernel, hipModuleLaunchKernel,
     (void *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
      unsigned shared, void *stream, void **parameters, void **extra),
     launch(gx, gy * gz * by * bz, bx, parameters, extra))

int cuModuleLoadData(void **module, const char *ptx) { return load(module, ptx, !!strstr(ptx, ".entry")); }
int cuDeviceGet(int *device, int index) { return *device = index; }
int cuDeviceGetName(char *name, int size, int device) { return !strcpy(name, "Stand-in NVIDIA"); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return !(*context = &handle); }
int cuCtxSetCurrent(void *context) { return context != &handle; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { L2_CACHE_SIZE = 38, MAJOR = 75, MINOR = 76 };
  *value = attribute == MAJOR ? 9 : attribute == L2_CACHE_SIZE ? 1 << 20 : 0;
  return 0;
}
int cuGetProcAddress_v2(const char *name, void **found, int version, unsigned long flags, int *status) {
  *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
  return 0;
}

/* A code object must be a linked ELF file. */
int hipModuleLoadData(void **module, const char *elf) {
  return load(module, elf, !memcmp(elf, "\177ELF", 4) && elf[16] == 3);
}
int hipGetDevicePropertiesR0600(char *properties, int device) {
  enum { GCN_ARCH_NAME = 1160 };
  strcpy(properties, "Stand-in AMD");
  strcpy(properties + GCN_ARCH_NAME, "gfx90a:sramecc+:xnack-");
  return 0;
}
