"""Machine code from a plan: a typed builder over llvmlite, the kernels, and the code that drives them."""
