//! Assembles a tool plugin whose every answer is fixed, in sizes that no fixture has.

use wasm_encoder::{
    CanonicalOption, CodeSection, ComponentBuilder, ComponentExportKind, ComponentValType, ConstExpr, DataSection,
    ExportKind, ExportSection, Function, FunctionSection, MemorySection, MemoryType, Module, ModuleArg,
    PrimitiveValType, RefType, TableSection, TableType, TypeSection, ValType,
};

/// Where the host may put a call's name and arguments, which are never read.
const SCRATCH: i32 = 8;
const FUNCTIONS: [&str; 3] = ["list", "call", "realloc"];

#[derive(Default)]
pub struct CannedTools {
    /// Each tool's name and input schema.
    pub tools: Vec<(String, String)>,
    /// The text of each call's result, or with `fails`, its error's message.
    pub answer: String,
    pub fails: bool,
    pub table_entries: u64,
}

/// Linear memory, laid out as the canonical ABI reads it.
struct Memory(Vec<u8>);

impl Memory {
    fn bytes(&mut self, bytes: &[u8]) -> u32 {
        let at = self.0.len().next_multiple_of(4);
        self.0.resize(at, 0);
        self.0.extend(bytes);
        at as u32
    }

    fn words(&mut self, words: &[u32]) -> u32 {
        self.bytes(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    fn string(&mut self, text: &str) -> [u32; 2] {
        [self.bytes(text.as_bytes()), text.len() as u32]
    }
}

impl CannedTools {
    pub fn component(&self) -> Vec<u8> {
        let mut builder = ComponentBuilder::default();
        let module = builder.core_module(None, &self.module());
        let instance = builder.core_instantiate(None, module, [] as [(&str, ModuleArg); 0]);
        let memory = builder.core_alias_export(None, instance, "memory", ExportKind::Memory);
        let [list, call, realloc] =
            FUNCTIONS.map(|name| builder.core_alias_export(None, instance, name, ExportKind::Func));

        let string = ComponentValType::Primitive(PrimitiveValType::String);
        let mut define = |write: &dyn Fn(wasm_encoder::ComponentDefinedTypeEncoder<'_>)| {
            let (index, encoder) = builder.type_defined(None);
            write(encoder);
            (index, ComponentValType::Type(index))
        };
        let (_, maybe) = define(&|it| it.option(string));
        let hints = define(&|it| it.flags(["read-only", "destructive", "idempotent", "open-world"]));
        let strings = ["name", "description", "input-schema"].map(|name| (name, string));
        let info = define(&|it| it.record([&strings[..], &[("output-schema", maybe), ("hints", hints.1)]].concat()));
        let output = define(&|it| it.record([("text", string), ("structured", maybe)]));
        let failure = define(&|it| it.record([("code", string), ("message", string), ("details", maybe)]));
        let (_, infos) = define(&|it| it.list(info.1));
        let (_, result) = define(&|it| it.result(Some(output.1), Some(failure.1)));

        let types = [("hints", hints), ("tool-info", info), ("tool-output", output), ("failure", failure)];
        let mut exports = Vec::from(types.map(|(name, (index, _))| (name, ComponentExportKind::Type, index)));
        let parameters = [("name", string), ("arguments", string)];
        for (name, core, parameters, result) in
            [("list-tools", list, &[][..], infos), ("call", call, &parameters, result)]
        {
            let (signature, mut encoder) = builder.type_function(None);
            encoder.params(parameters.iter().copied()).result(Some(result));
            let options = [CanonicalOption::Memory(memory), CanonicalOption::Realloc(realloc)];
            exports.push((name, ComponentExportKind::Func, builder.lift_func(None, core, signature, options)));
        }

        // The builder can't make an instance from exports.
        let mut instances = wasm_encoder::ComponentInstanceSection::new();
        let mut outer = wasm_encoder::ComponentExportSection::new();
        instances.export_items(exports);
        outer.export("openstation:plugin/tools@1.0.0", ComponentExportKind::Instance, 0, None);
        let mut bytes = builder.finish();
        wasm_encoder::ComponentSection::append_to_component(&instances, &mut bytes);
        wasm_encoder::ComponentSection::append_to_component(&outer, &mut bytes);
        bytes
    }

    fn module(&self) -> Module {
        let mut memory = Memory(vec![0; 1024]);
        let infos =
            Vec::from_iter(self.tools.iter().flat_map(|(name, schema)| {
                [&memory.string(name)[..], &[0, 0], &memory.string(schema), &[0; 4]].concat()
            }));
        let list = [memory.words(&infos), self.tools.len() as u32];
        let result = match self.fails {
            true => [&[1][..], &memory.string("failed"), &memory.string(&self.answer), &[0; 3]].concat(),
            false => [&[0][..], &memory.string(&self.answer), &[0; 5]].concat(),
        };
        let addresses = [memory.words(&list) as i32, memory.words(&result) as i32, SCRATCH];

        let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
        let (mut exports, mut code) = (ExportSection::new(), CodeSection::new());
        for (index, (name, address)) in (0..).zip(FUNCTIONS.into_iter().zip(addresses)) {
            types.ty().function(vec![ValType::I32; if name == "list" { 0 } else { 4 }], [ValType::I32]);
            functions.function(index);
            exports.export(name, ExportKind::Func, index);
            let mut body = Function::new([]);
            body.instructions().i32_const(address).end();
            code.function(&body);
        }
        exports.export("memory", ExportKind::Memory, 0);

        let (mut tables, mut memories, mut data) = (TableSection::new(), MemorySection::new(), DataSection::new());
        let (minimum, pages) = (self.table_entries, memory.0.len().div_ceil(1 << 16) as u64);
        tables.table(TableType {
            element_type: RefType::FUNCREF,
            minimum,
            maximum: None,
            table64: false,
            shared: false,
        });
        memories.memory(MemoryType {
            minimum: pages,
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
        data.active(0, &ConstExpr::i32_const(0), memory.0);
        let mut module = Module::new();
        module.section(&types).section(&functions).section(&tables).section(&memories);
        module.section(&exports).section(&code).section(&data);
        module
    }
}
