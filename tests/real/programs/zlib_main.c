/* usage: zlib SEED. Compresses and restores made-up text at several levels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zlib.h"

enum { WORDS = 2000, SIZE = 300000 };
static unsigned char text[SIZE + 16], packed[2 * SIZE], restored[SIZE];

int main(int argc, char **argv) {
  static char words[WORDS][12];
  srand(argc > 1 ? atoi(argv[1]) : 1);
  for (int word = 0; word < WORDS; word++)
    for (int letter = rand() % 9 + 1; letter >= 0; letter--) words[word][letter] = "etaoinshrdlucm"[rand() % 14];
  for (int length = 0; length < SIZE;)
    length += sprintf((char *)text + length, "%s%c", words[rand() % (rand() % WORDS + 1)], rand() % 12 ? ' ' : '\n');
  for (int level = 1; level <= 7; level += 3) {
    uLongf packed_size = sizeof packed, size = SIZE;
    if (compress2(packed, &packed_size, text, SIZE, level) != Z_OK) return 1;
    for (int again = 0; again < 4; again++)
      if (uncompress(restored, &size, packed, packed_size) != Z_OK || memcmp(text, restored, SIZE)) return 1;
  }
  return 0;
}
