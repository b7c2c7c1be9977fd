/* usage: race ROUNDS PROGRAM… -- ARGUMENT…
   Runs the programs in turns, with a new seed each round in the place of the argument SEED. Prints,
   for each, the median of the first one's CPU time over its own, and that median's 95% interval. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double cpu_time(char **command) {
  struct rusage used;
  int status;
  if (fork() == 0) {
    dup2(open("/dev/null", O_WRONLY), 1);
    execv(command[0], command);
    _exit(127);
  }
  if (wait4(-1, &status, 0, &used) < 0 || status) exit(fprintf(stderr, "%s failed\n", command[0]) > 0);
  return used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  int rounds = atoi(argv[1]), count = 0;
  char **programs = argv + 2, seed[16];
  while (strcmp(programs[count], "--")) count++;
  char **command = programs + count;
  for (char **word = command; *word; word++)
    if (!strcmp(*word, "SEED")) *word = seed;
  double(*times)[rounds] = malloc(count * sizeof *times), ratios[rounds];
  for (int round = 0; round < rounds; round++) {
    /* Training uses the seeds below 100. */
    sprintf(seed, "%d", 100 + round);
    for (int turn = 0; turn < count; turn++) {
      int which = (round + turn) % count;
      command[0] = programs[which];
      times[which][round] = cpu_time(command);
    }
  }
  int spread = fmin(ceil(0.98 * sqrt(rounds)), (rounds - 1) / 2);
  for (int which = 0; which < count; which++) {
    for (int round = 0; round < rounds; round++) ratios[round] = times[0][round] / times[which][round];
    qsort(ratios, rounds, sizeof *ratios, ascending);
    printf("%.3f %.3f %.3f\n", ratios[rounds / 2], ratios[rounds / 2 - spread], ratios[rounds / 2 + spread]);
  }
}
