// Opaque argument types, which a runtime recognises by their spelling and metadata.
kernel void copy_pixel(read_only image2d_t from, write_only image2d_t to, sampler_t how, int2 at) {
  write_imagef(to, at, read_imagef(from, how, at));
}
