# What a compiler's own gcov counts, and what arcsum does, in one form: a sorted line for each function
# and for each line of source, added up across objects. Needs jq.

# gcov_counts GCOV DIR: DIR has the notes and data. GCC 7 and 8 and llvm-cov only say whether a branch was taken.
gcov_counts() (
  cd "$2"
  options=$($1 --help)
  # One object at a time, since gcov takes a function that several have for a group of functions.
  if [[ $options == *--json-format* ]]; then
    for notes in *.gcno; do $1 -b --json-format --stdout $(grep -o -- --conditions <<<"$options") "$notes" 2>/dev/null; done | jq -rs '
      def plain: reduce (split("/")[] | select(. != ".")) as $name ([]; if $name == ".." then .[:-1] else . + [$name] end) | join("/");
      def at_least_0: if . < 0 then 0 else . end;
      def unseen(side): map(. // empty | .[side]) | reduce .[1:][] as $list (.[0]; . - (. - $list));
      [.[] | .current_working_directory as $cwd | .files[] | .file |= (if startswith("/") then . else "\($cwd)/\(.)" end | plain)] |
      group_by(.file)[] | .[0].file as $file |
      ([.[].functions[]] | group_by(.name)[] | "\($file) \(.[0].name) \(map(.execution_count) | add)"),
      ([.[].lines[]] | group_by(.line_number)[] | "\($file):\(.[0].line_number) \(map(.count | at_least_0) | add)" +
        " \(map(.branches | map(.count | at_least_0)) | transpose | map(add))" +
        ([.[] | .conditions // [] | group_by(.count)[]] | group_by(.[0].count) | map(transpose[] | " \(unseen("not_covered_true"))\(unseen("not_covered_false"))") | join("")))'
  else
    out=$(mktemp -d) && cp ./*.gc[nd][oa] "$out" && cd "$out"
    for notes in *.gcno; do $1 -b -i "$notes" >/dev/null 2>&1 && find . -name "*.gcov" -exec cat {} \; -delete; done | awk -F '[:,]' '
      $1 == "file" { file = $2; while (sub(/\/[^\/]+\/\.\.\//, "/", file)); }
      $1 == "function" { calls[file " " $NF] += $(NF - 1) }
      $1 == "lcount" { line = file ":" $2; count[line] += $3; branch = 0 }
      $1 == "branch" { taken[line, ++branch] += $3 == "taken"; if (branch > branches[line]) branches[line] = branch }
      END {
        for (name in calls) printf "%s %.0f\n", name, calls[name]
        for (line in count) {
          list = ""
          for (n = 1; n <= branches[line]; n++) list = list (n > 1 ? "," : "") (taken[line, n] ? "true" : "false")
          printf "%s %.0f [%s]\n", line, count[line], list
        }
      }'
    rm -r "$out"
  fi | LC_ALL=C sort
)

# The same from `arcsum coverage --json` on standard input. With an argument, branches are only taken or not.
arcsum_counts() {
  jq -r --arg roughly "${1:-}" '
    def unseen(mask): [range(.terms) as $term | select((mask / pow(2; $term) | floor) % 2 == 0) | $term];
    .files[] | .path as $file | (.functions[] | "\($file) \(.symbol) \(.count)"),
    (.lines[] | "\($file):\(.line) \(.count) \(.branches // [] | map(if $roughly == "" then .count else .count > 0 end))" +
      (.conditions // [] | sort_by(.terms) | map(" \(unseen(.seen_true))\(unseen(.seen_false))") | join("")))' | LC_ALL=C sort
}
