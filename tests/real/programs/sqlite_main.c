/* usage: sqlite SEED. Fills and queries a database in memory. */
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static const char *const QUERIES[] = {
    "SELECT kind, count(*), avg(price) FROM item GROUP BY kind HAVING count(*) > %d %% 5",
    "SELECT a.name FROM item a JOIN item b ON a.id = b.price %% 97 WHERE b.kind = %d %% 7 ORDER BY 1",
    "UPDATE item SET price = price * 3 / 2, name = upper(name) WHERE id %% (%d %% 9 + 2) = 0",
    "SELECT sum(price) OVER (PARTITION BY kind ORDER BY id) FROM item WHERE name LIKE '%%%d%%'",
    "SELECT json_group_array(json_object('n', name)) FROM item WHERE price > %d * 10",
    "DELETE FROM item WHERE id IN (SELECT id FROM item ORDER BY price DESC LIMIT %d)",
};

static void execute(sqlite3 *db, const char *pattern, int number) {
  char *sql = sqlite3_mprintf(pattern, number), *error;
  if (sqlite3_exec(db, sql, NULL, NULL, &error)) exit(fprintf(stderr, "%s\n", error) > 0);
  sqlite3_free(sql);
}

int main(int argc, char **argv) {
  sqlite3 *db;
  int seed = argc > 1 ? atoi(argv[1]) : 1;
  srand(seed);
  sqlite3_open(":memory:", &db);
  execute(db, "CREATE TABLE item(id INTEGER PRIMARY KEY, kind, name, price); CREATE INDEX k ON item(kind)", 0);
  execute(db,
          "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "
          "INSERT INTO item SELECT i, i %% 7, 'item ' || hex(i * i), i * 31 %% 1009 FROM n",
          300 + rand() % 2000);
  for (int i = 0; i < 8; i++) execute(db, QUERIES[rand() % 6], seed + i);
  return sqlite3_close(db);
}
