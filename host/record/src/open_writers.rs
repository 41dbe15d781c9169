//! Detects whether any program has a file open for writing. If the file were replaced, that program's later writes
//! would be lost.

use std::os::fd::AsFd;

/// Also returns false if the system can't tell, as for another user's file. `file` must be open read-only.
#[cfg(target_os = "linux")]
pub fn has_writer(file: impl AsFd) -> bool {
    use std::os::fd::AsRawFd;

    /// From `fcntl.h`; the `libc` crate lacks it.
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: the descriptor is borrowed for the whole call, and each of these commands takes one `int`.
    #[expect(unsafe_code, reason = "only a lease tells this, and no safe wrapper offers leases")]
    let control = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_fd().as_raw_fd(), command, value) } == 0;
    // A writer that opens the file during the lease signals us. SIGIO would end the process, and SIGURG does nothing.
    if !control(F_SETSIG, libc::SIGURG) {
        return false;
    }
    // The kernel grants a read lease only if nobody has the file open for writing.
    if control(libc::F_SETLEASE, libc::F_RDLCK) {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return false;
    }
    // NFS returns the same error whenever its server hasn't delegated the file to this machine.
    std::io::Error::last_os_error().kind() == std::io::ErrorKind::WouldBlock && !is_on_a_network(file)
}

#[cfg(target_os = "linux")]
fn is_on_a_network(file: impl AsFd) -> bool {
    const NFS_CIFS_AND_SMB2: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    rustix::fs::fstatfs(file).is_ok_and(|disk| NFS_CIFS_AND_SMB2.contains(&(disk.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn has_writer(_: impl AsFd) -> bool {
    false
}
