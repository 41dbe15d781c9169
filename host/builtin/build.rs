//! Hashes the built-in components now, so that no start has to.

use std::{fs, io};

use sha2::{Digest, Sha256};

fn main() -> io::Result<()> {
    for entry in fs::read_dir(".")? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".wasm.zst") {
            println!("cargo::rustc-env=SHA256_OF_{name}={:x}", Sha256::digest(fs::read(entry.path())?));
        }
    }
    Ok(())
}
