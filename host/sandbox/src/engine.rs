//! The Wasm engine, and everything that a guest can import.

use std::time::Duration;

use anyhow::Result;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::bindings::{
    billing, claude_code, commands, decoding, downloads, inbox, mail, notebooks, pictures, progress, reply, settings,
    skills, state, turn, types, websocket,
};
use crate::guest::Guest;
use crate::{filesystem, limits};

/// How often running code yields, and so how soon a timeout or a cancellation takes effect.
const TICK: Duration = Duration::from_millis(20);
/// How many instances can exist at once, besides those for parallel turns. Each slot adds to the start-up time.
const POOL_SLOTS: u32 = 64;
/// A turn needs a slot each for its executor, a tool call and the tool's script. The fourth is for connectors.
const SLOTS_PER_TURN: u32 = 4;
/// How many calls a server runs at once. Further calls wait, so that a burst can't use up the pool's slots.
pub const CALLS_AT_ONCE: usize = POOL_SLOTS as usize / 4;
/// Memory that a slot keeps mapped between calls, which spares small tools most page faults.
const KEEP_RESIDENT_BYTES: usize = 8 << 20;

pub fn engine(parallel_turns: u32) -> Result<Engine> {
    let slots = POOL_SLOTS + SLOTS_PER_TURN * parallel_turns;
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(1 << 20).async_stack_size(4 << 20);
    config.native_unwind_info(false).generate_address_map(false).wasm_backtrace_max_frames(None);

    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots).total_memories(slots).total_stacks(slots);
    pool.total_tables(4 * slots).total_core_instances(64 * slots).table_elements(limits::MAX_TABLE_ELEMENTS);
    pool.max_memories_per_component(8).max_tables_per_component(16).max_core_instances_per_component(256);
    pool.linear_memory_keep_resident(KEEP_RESIDENT_BYTES)
        .table_keep_resident(64 << 10)
        .pagemap_scan(wasmtime::Enabled::Auto);

    // The pool reserves terabytes of address space, which `ulimit -v` and some kernels refuse.
    let pooled = Engine::new(config.clone().allocation_strategy(InstanceAllocationStrategy::Pooling(pool)));
    let engine = pooled.or_else(|_| Engine::new(&config))?;

    let weak = engine.weak();
    std::thread::Builder::new().name("epoch".into()).spawn(move || {
        while let Some(engine) = weak.upgrade() {
            engine.increment_epoch();
            // Holding the engine during the sleep would keep it alive.
            drop(engine);
            std::thread::sleep(TICK);
        }
    })?;
    Ok(engine)
}

/// Links WASI 0.2 and the host's interfaces. WASI preview 1 and 0.3 aren't compiled in, so a guest has no second
/// filesystem that bypasses the gate.
pub fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    filesystem::replace_in(linker.allow_shadowing(true))?;

    type HostData = HasSelf<Guest>;
    types::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    settings::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    state::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    progress::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    notebooks::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    skills::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    commands::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    turn::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    billing::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    claude_code::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    inbox::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    websocket::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    mail::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    downloads::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    pictures::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    decoding::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    reply::add_to_linker::<_, HostData>(&mut linker, |guest| guest)?;
    Ok(linker)
}
