/// Unguessable, for ids, nonces and suffixes.
pub fn hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system provides randomness");
    hex::encode(random)
}
