//! A statically linked glibc still loads the modules that `/etc/nsswitch.conf` names. Those are built
//! for the machine's own glibc, and can crash it, as `passwd: files systemd` does on Debian 12.

/// Keeps look-ups to the two sources that are built in. Must come before any thread is started.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[expect(unsafe_code, reason = "no crate wraps __nss_configure_lookup")]
pub(crate) fn load_no_modules() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: it is declared as in <nss.h>, and only reads two strings that last for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}

#[cfg(not(all(target_env = "gnu", target_feature = "crt-static")))]
pub(crate) fn load_no_modules() {}
