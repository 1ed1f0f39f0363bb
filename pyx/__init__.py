"""Compiled kernels. They work on arrays, release the GIL and do no I/O."""
