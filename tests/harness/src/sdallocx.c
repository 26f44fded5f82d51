/* Debian's Valkey frees with jemalloc's sdallocx, which must not be given a block from libc. */
#include <stdlib.h>

void sdallocx(void *block, size_t size, int flags) { free(block); }
