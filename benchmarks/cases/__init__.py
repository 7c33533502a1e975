"""The jobs of everything.py, one module a role."""

import search

# This names the processor's BLAS kernels in the environment. SPAMS needs that as faiss does, and
# before it is imported.
search.load_faiss()
