// Lets sources written for the CUDA SDK compile unchanged; offload.h is already included.
