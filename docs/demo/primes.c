/* usage: primes LIMIT. Counts the primes below LIMIT by trial division. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static int is_prime(unsigned n) {
  for (unsigned divisor = 2; divisor * divisor <= n; divisor++)
    if (n % divisor == 0) return 0;
  return n > 1;
}

int main(int argc, char **argv) {
  unsigned limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 100, count = 0;
  for (unsigned n = 0; n < limit; n++) count += is_prime(n);
  printf("%u primes below %u\n", count, limit);
  return 0;
}
