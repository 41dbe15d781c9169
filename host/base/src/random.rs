//! Random text for ids, nonces and suffixes.

/// Returns this many cryptographically random bytes, in hexadecimal.
pub fn hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system provides randomness");
    hex::encode(random)
}
