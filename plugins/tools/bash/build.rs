//! bashkit's limits on nesting assume more stack than the 1 MiB that a component gets by default.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family.contains("wasm")) {
        println!("cargo::rustc-link-arg=-zstack-size={}", 4 << 20);
    }
}
