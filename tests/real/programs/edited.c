/* usage: edited PROGRAM EDIT DIRECTORY
   Writes a random program of three files into DIRECTORY. PROGRAM seeds the program, and EDIT some
   changes to it: statements that come, go or change, and functions that appear or move. 0 is none.
   Function fN may be renamed to renamedN, or give its place to an unrelated one, otherN_EDIT. */
#include <stdio.h>
#include <stdlib.h>

enum { FILES = 3, FUNCTIONS = 15, STATEMENTS = 9 };

static char names[FUNCTIONS][32];

static unsigned next(unsigned *state) { return (*state = *state * 1664525 + 1013904223) >> 12; }

/* It may call the functions before `function`, so the program ends. */
static void statement(FILE *out, unsigned seed, int function, int depth) {
  unsigned kind = next(&seed) % (depth > 1 ? 9 : 14), a = next(&seed) % 13 + 2, b = next(&seed) % 5;
  int callee = function ? next(&seed) % function : -1;
  switch (callee < 0 && (kind == 4 || kind == 5) ? 0 : kind) {
    case 0: fprintf(out, "sink += x * %u;\n", a); return;
    case 1: fprintf(out, "sink += x / (y %% %u + 1);\n", b + 1); return;
    case 2: fprintf(out, "sink += x %% (y + %u);\n", a); return;
    case 3: fprintf(out, "memcpy(to, from, y %% %u + 8);\n", b + 1); return;
    case 4: fprintf(out, "if (x %% %u == 0)\nsink += %s(x / 2, y + 1);\n", a, names[callee]); return;
    case 5: fprintf(out, "if (y %% %u == 0)\nsink += table[x %% 5 ? 0 : %d](y, x);\n", a, callee); return;
    case 6: fprintf(out, "if (y == %u0000000)\nabort();\n", a); return;
    case 7: fprintf(out, "if (x %% %u1 == %u)\nreturn helper(y);\n", a, b); return;
    case 8: fprintf(out, "if (x %% %u3 == 1 && y > %u) goto out;\n", a, b); return;
    case 9: fprintf(out, "for (unsigned i = 0; i < x %% %u; i++) {\n", b + 2); break;
    case 10: fprintf(out, "switch (y %% %u) {\ncase 0: sink++; break;\ncase 2: sink ^= x;\ncase 5:\n", a); break;
    case 11: fprintf(out, "if (y %% %u > %u) sink--;\nelse {\n", a, b); break;
    default: fprintf(out, "if (x %% %u > %u || y == 3) {\n", a, b);
  }
  for (unsigned left = next(&seed) % 2 + 1; left > 0; left--) statement(out, next(&seed), function, depth + 1);
  fprintf(out, "}\n");
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  unsigned program = atoi(argv[1]) * 7919, edit = atoi(argv[2]) * 104729, is_edited = edit != 0;
  for (int function = 0; function < FUNCTIONS; function++) {
    unsigned fate = is_edited ? next(&edit) % 10 : 2;
    if (fate == 0) snprintf(names[function], sizeof *names, "other%d_%d", function, atoi(argv[2]));
    else snprintf(names[function], sizeof *names, fate == 1 ? "renamed%d" : "f%d", function);
  }
  FILE *files[FILES];
  for (int file = 0; file < FILES; file++) {
    char path[4096];
    snprintf(path, sizeof path, "%s/part%d.c", argv[3], file);
    FILE *out = files[file] = fopen(path, "w");
    if (!out) return 1;
    fprintf(out, "#include <stdlib.h>\n#include <string.h>\nextern volatile unsigned sink;\nextern char to[], from[];\n");
    fprintf(out, "typedef unsigned function(unsigned, unsigned);\nextern function *table[];\n");
    for (int function = 0; function < FUNCTIONS; function++) fprintf(out, "function %s;\n", names[function]);
    fprintf(out, "static __attribute__((noinline)) unsigned helper(unsigned x) { if (x %% %d) sink++; return x; }\n", file + 2);
    if (is_edited && next(&edit) % 4 == 0) fprintf(out, "\nunsigned added%d(unsigned x) { return x > 3 ? 9 / x : 0; }\n", file);
  }
  for (int function = 0; function < FUNCTIONS; function++) {
    int moves = is_edited && next(&edit) % 20 == 0, changes = is_edited && next(&edit) % 4 == 0;
    FILE *out = files[(function + moves) % FILES];
    fprintf(out, "unsigned %s(unsigned x, unsigned y) {\n", names[function]);
    int is_other = names[function][0] == 'o';
    for (unsigned left = next(&program) % STATEMENTS + 1; left > 0; left--) {
      unsigned own = next(&program), change = is_other ? 2 : changes ? next(&edit) % 12 : 12;
      if (change < 3) statement(out, next(&edit), function, 0);
      if (change != 2 && change != 3) statement(out, own, function, 0);
    }
    fprintf(out, "out: return x + y;\n}\n");
  }
  fprintf(files[0], "volatile unsigned sink;\nchar to[64], from[64];\nfunction *table[] = {");
  for (int function = 0; function < FUNCTIONS; function++) fprintf(files[0], "%s, ", names[function]);
  fprintf(files[0], "};\nint main(void) {\nfor (unsigned i = 0; i < 3000; i++) table[i %% %d](i * 31 %% 1009, i / 7);\n}\n", FUNCTIONS - 1);
  for (int file = 0; file < FILES; file++) fclose(files[file]);
}
