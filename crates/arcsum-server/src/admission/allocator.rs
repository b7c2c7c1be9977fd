//! Limits glibc's arenas. It makes up to eight for each core, and none reuses what another has
//! freed, so a daemon with 1 GiB can pass its memory limit while it stays within its budget.

/// This must be called before the daemon starts its threads.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "no safe crate wraps mallopt")]
pub(crate) fn fit_arenas_to(budget: u64) {
    /// An arena may go on holding as much memory as several large folds took.
    const BUDGET_FOR_EACH_ARENA: u64 = 512 << 20;
    let usual = 8 * std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let arenas = (budget / BUDGET_FOR_EACH_ARENA).max(1);
    if arenas < usual {
        // SAFETY: it takes two integers, and sets one of malloc's parameters under malloc's own lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas as i32) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub(crate) fn fit_arenas_to(_: u64) {}
