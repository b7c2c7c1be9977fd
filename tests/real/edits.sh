#!/usr/bin/env bash
# usage: [CC=…] edits.sh [EDITS]
# Carries a profile across seeded random edits of random programs. Each must compile with the printed
# flags under -Werror, and GCC must find a profile for just the functions that `check` names. No function
# may be taken for the renamed form of another. Then the same goes through `arcsum cc`. Needs jq.
. "$(dirname "$0")/lib.sh"
start_daemon
cd "$work"
$CC "$real/programs/edited.c" -o edited
levels=(-O2 -O3 -O1 "-O2 -flto" -Os -O0)

# version DIR PROGRAM EDIT
version() {
  rm -rf "$1" && mkdir -p "$1/src" && ./edited "$2" "$3" "$1/src"
  compile "$1/src" "$1/build" "$level $INSTRUMENT"
}

for edit in $(seq "${1:-200}"); do
  program=$(((edit - 1) / 5)) level=${levels[program % ${#levels[@]}]}
  # Each project has a second build, so that pooling is tried too.
  for trained in $([ $((edit % 5)) != 1 ] || echo 0 $((edit + 1000))); do
    version old $program "$trained"
    $CC $level old/build/*.o -lgcov -o old/program
    arcsum -q register "p$program/$trained" old/build >/dev/null
    arcsum -q run "p$program/$trained" -- old/program 2>/dev/null
  done
  version new $program "$edit"
  [ $((edit % 2)) = 0 ] && subject=p$program || subject=p$program/0
  arcsum -q check $subject --for new/build --json >check.json 2>/dev/null
  flags=$(arcsum -q pull $subject --for new/build --into new/build 2>/dev/null)
  compile new/src new/build "$level $flags -Werror -fdump-ipa-profile" || fail "edit $edit does not compile with $flags"
  $CC $level $flags -Werror new/build/*.o -o new/program && new/program || fail "edit $edit does not link and run"
  agree_with_audit check.json new/build || fail "edit $edit: check and audit disagree"
  [[ $flags != *-fno-vpt* ]] || echo "$level" >>without-values
  cat check.json >>all.json

  arcsum -q bundle $subject --output bundle >/dev/null 2>&1
  rm -r new/build
  CC="arcsum cc --profile bundle $CC" compile new/src new/build "$level -Werror -fdump-ipa-profile" ||
    fail "edit $edit does not compile through cc"
  arcsum -q audit new/build --json 2>/dev/null >audit.json
  diff <(jq -rs '.[].functions[] | select(.counts != "guessed") | .symbol' new/build/*.arcsum-cc | sort) \
    <(jq -r '.functions[] | select(.has_profile) | .symbol' audit.json | sort) || fail "edit $edit: cc and GCC disagree"
  cat audit.json >>through-cc.json
done
jq -rs '[.[].functions[] | select(.status == "stale" and .share > 0)] as $changed |
  "\(length) edits compile, and agree with audit; \($changed | map(select(.inferred)) | length) of \($changed | length) changed functions were inferred"' all.json
jq -rs 'def number: capture("^(f|renamed)(?<n>[0-9]+)$").n // .;
  [.[].functions[]] | map(select(.renamed_from)) as $pairs | map(select(.name | startswith("renamed"))) as $renamed |
  ($pairs | map(select((.name | number) != (.renamed_from | number)))) as $wrong |
  "\($renamed | map(select(.status != "new")) | length) of \($renamed | length) renamed functions were found; \($wrong | length) of \($pairs | length) pairs were wrong, beside \(map(select(.name | startswith("other"))) | length) unrelated functions",
  ($wrong[] | "wrong: \(.name) from \(.renamed_from)")' all.json | tee renames
! grep -q -e ^wrong -e '^0 of' renames || fail "renames were missed or mistaken"
jq -rn --slurpfile pulled all.json --slurpfile alone through-cc.json 'def with_profile: [.[].functions[] | select(.has_profile) | .symbol];
  "through cc, \($alone | with_profile | length) functions had a profile, against \($pulled | with_profile | length); \($alone | with_profile | map(select(startswith("other"))) | length) were unrelated"' | tee alone
grep -q '; 0 were' alone || fail "cc gave counts to unrelated functions"
if [ -e without-values ]; then
  ! grep -qv -e -flto without-values || fail "value profiles were turned off"
  echo "$(wc -l <without-values) under -flto had no value profiles, for lack of this compiler's lto-dump"
fi
