//! Has the allocator give large blocks back to the system.

/// Once glibc has freed one large block, it keeps every later one of that size for the thread that used it. A burst of
/// large files would then hold hundreds of megabytes for good. Setting the threshold stops it from rising.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "glibc has no safe way to set this from within the process")]
pub fn return_large_blocks() {
    const LARGE_BYTES: i32 = 1 << 20;
    // SAFETY: `mallopt` takes no pointers, and locks the allocator itself.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES) };
}

/// Other allocators do so unasked.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_large_blocks() {}
