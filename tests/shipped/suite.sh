#!/usr/bin/env bash
# Runs the end-to-end tests with the x86-64 binary that ships, whose C libraries are built otherwise
# than cargo's. Needs the tools that .ci/run installs.
. "$(dirname "$0")/lib.sh"
# Some tests run it as another user.
chmod 755 "$work"
cd "$top"
left_out=(
  # It needs files that are not in the checkout.
  public_files
  # These put faults into arcsum with LD_PRELOAD, which a static program does not read.
  model::
  a_debugger_or_a_ban_on_tracing
  a_command_that_takes_longer_than_the_interval_to_start
  the_spool_is_sent_where_locks_do_not_work
  without_watchpoints_a_loss_is_reported
)
echo "left out: ${left_out[*]}"
ARCSUM_TEST_BINARY=$ARCSUM tests/with-postgres cargo test --workspace --test e2e -- --include-ignored "${left_out[@]/#/--skip=}"
