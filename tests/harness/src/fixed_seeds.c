/* Gives every server the same hash chains and skip lists, which otherwise move a count by up to 9%. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

void srand(unsigned seed) { (void)seed; }
void srandom(unsigned seed) { (void)seed; }

void *fopen64(const char *path, const char *mode) {
    void *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen64");
    return real(strcmp(path, "/dev/urandom") == 0 ? "/dev/zero" : path, mode);
}
