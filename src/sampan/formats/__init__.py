"""Model files: finding them, reading both of Paddle's formats, and writing the current one."""
