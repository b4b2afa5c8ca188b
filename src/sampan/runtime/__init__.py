"""What a compiled model needs in order to run: memory, threads, the linker and the cache."""
