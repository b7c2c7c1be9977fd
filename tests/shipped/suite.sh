#!/usr/bin/env bash
# Runs every end-to-end test with the x86-64 binary that ships, whose C libraries are built otherwise
# than cargo's. Needs the tools that .ci/run installs.
. "$(dirname "$0")/lib.sh"
# Some tests run it as another user.
chmod 755 "$work"
cd "$top"
echo "the test of public files is left out: it needs files that are not in the checkout"
ARCSUM_TEST_BINARY=$ARCSUM tests/with-postgres cargo test --workspace --test e2e -- --include-ignored --skip public_files
