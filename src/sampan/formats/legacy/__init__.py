"""ProgramDesc, the format of Fluid and Paddle 2, translated into PIR ops as it loads."""
