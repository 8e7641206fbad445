"""Compilation, threads, time and memory: what the numerical code asks of the machine."""
