"""How inner loops are compiled: once, with the result kept on disk, and free to run in several threads."""

import numba

compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
