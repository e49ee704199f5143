/* Preloaded, it takes the place of sinf, and breaks the candidates of one tuning job as FAULT says. The first
 * library that calls it holds the default schedules. FAULT_MARK names a file that says the job has been. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

float sinf(float x) {
  static void* by_default;
  static enum { UNDECIDED, BROKEN, SOUND } state;
  Dl_info caller;
  dladdr(__builtin_return_address(0), &caller);
  if (!by_default) by_default = caller.dli_fbase;
  if (caller.dli_fbase == by_default) return (float)sin(x);
  if (state == UNDECIDED) state = open(getenv("FAULT_MARK"), O_CREAT | O_EXCL, 0600) >= 0 ? BROKEN : SOUND;
  if (state == SOUND) return (float)sin(x);
  if (strcmp(getenv("FAULT"), "crash") == 0) raise(SIGSEGV);
  while (strcmp(getenv("FAULT"), "hang") == 0) sleep(1);
  return -x;
}
