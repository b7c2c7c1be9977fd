//! glibc gives threads arenas of their own, eight for each core, and none uses what another has
//! freed. With 1 GiB, that took the `overload` benchmark past its limit in spite of the budget.

/// Must come before the daemon starts its threads.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "no safe crate wraps mallopt")]
pub(crate) fn fit_arenas_to(budget: u64) {
    /// An arena may come to keep as much as several large folds took.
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
