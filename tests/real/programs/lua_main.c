/* usage: lua SCRIPT SEED [SCALE [THREADS]]. Each thread runs the script in a state of its own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lualib.h"

static const char *script;
static int seed, scale;

static void *run(void *unused) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  int failed = luaL_loadfile(state, script);
  lua_pushinteger(state, seed);
  lua_pushinteger(state, scale);
  if (failed || lua_pcall(state, 2, 0, 0)) {
    fprintf(stderr, "%s failed: %s\n", script, lua_tostring(state, failed ? -3 : -1));
    exit(1);
  }
  lua_close(state);
  return unused;
}

int main(int argc, char **argv) {
  pthread_t threads[16];
  int count = argc > 4 ? atoi(argv[4]) : 0;
  if (argc < 3 || count > 16) return 2;
  script = argv[1], seed = atoi(argv[2]), scale = argc > 3 ? atoi(argv[3]) : 1;
  if (!count) run(NULL);
  for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, run, NULL);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return 0;
}
