"""Choices for one target: algorithms, fusion, tiles, chains and memory."""
