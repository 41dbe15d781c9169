//! Makes a component of a WASI preview 1 module, with the Bytecode Alliance's adapter.
//!
//! The adapter runs inside the sandbox, and reaches files through the same `wasi:filesystem` as any component. What is
//! stored and pinned is the module itself, so its digest is the one that its author published.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as FOR_PROGRAMS,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as FOR_LIBRARIES,
};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use super::visit_top_level;

/// Returns a component as it is, and adapts a module.
pub fn as_component(wasm: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>, String> {
    if !Parser::is_core_wasm(&wasm) {
        return Ok(wasm);
    }
    let (mut is_program, mut has_wit) = (false, false);
    visit_top_level(&wasm, |payload| match payload {
        Payload::ExportSection(section) => {
            section.into_iter().try_for_each(|export| export.map(|it| is_program |= it.name == "_start"))
        }
        Payload::CustomSection(section) => {
            has_wit |= section.name().starts_with("component-type");
            Ok(())
        }
        _ => Ok(()),
    })?;
    if !is_program && !has_wit {
        return Err("it is a core module with no `_start` and no WIT, so nothing in it can be called; build it as a \
                    program for wasm32-wasip1, or as a component"
            .into());
    }
    let adapt = || {
        let adapter = if is_program { FOR_PROGRAMS } else { FOR_LIBRARIES };
        ComponentEncoder::default().module(&wasm)?.adapter(PREVIEW_1, adapter)?.validate(true).encode()
    };
    // The encoder asserts some things about its input, which may come from anyone.
    let adapted = std::panic::catch_unwind(adapt).unwrap_or_else(|_| Err(anyhow::anyhow!("it is malformed")));
    adapted.map(Cow::Owned).map_err(|cause| {
        format!("it is a core module that can't be adapted ({cause:#}); build it for wasm32-wasip1 or wasm32-wasip2")
    })
}
