"""Wire formats, as ctypes structures with the names of their specifications."""
