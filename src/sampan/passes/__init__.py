"""Rewrites of primitives that hold on any machine."""
