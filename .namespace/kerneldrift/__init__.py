"""Cross-toolchain regression dashboard for GPU compilers."""
