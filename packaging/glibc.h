// Lets a binary that is built against a new glibc run on an old one. `make dist` includes it in every C file.
//
// glibc 2.32 and 2.34 moved these functions from libdl, libpthread and libresolv into libc, unchanged but under
// new symbol versions. Their first versions are in every release, so those are asked for.
#ifndef __ASSEMBLER__

#if defined(__x86_64__)
#define FIRST "GLIBC_2.2.5"
#define FIRST_DLINFO "GLIBC_2.3.3"
#elif defined(__aarch64__)
#define FIRST "GLIBC_2.17"
#define FIRST_DLINFO FIRST
#endif

#define BIND(name, symbol, version) __asm__(".symver " #name "," #symbol "@" version);
#define MOVED(name) BIND(name, name, FIRST)

MOVED(dlerror)
MOVED(dlopen)
MOVED(dlsym)
MOVED(pthread_attr_getstack)
MOVED(pthread_attr_getstacksize)
MOVED(pthread_create)
MOVED(pthread_getattr_np)
MOVED(pthread_key_create)
MOVED(pthread_setspecific)
MOVED(pthread_sigmask)
BIND(dlinfo, dlinfo, FIRST_DLINFO)
BIND(res_search, __res_search, FIRST)

// The start-up object comes compiled, so the linker sends its call here (--wrap). Called like this, an old glibc
// skips the executable's own constructors, of which a Go program needs none. Those of libraries still run.
int first_start_main(void *, int, char **, void *, void *, void *, void *);
BIND(first_start_main, __libc_start_main, FIRST)

__attribute__((weak)) int __wrap___libc_start_main(void *entry, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack) {
	return first_start_main(entry, argc, argv, init, fini, loader_fini, stack);
}

#endif
