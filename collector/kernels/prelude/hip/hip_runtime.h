// Lets sources written for ROCm compile unchanged; offload.h is already included.
