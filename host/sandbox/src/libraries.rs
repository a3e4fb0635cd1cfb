//! Every Python plugin holds the same interpreter, as modules of its own. Made imports, those compile once for all.

use wasm_encoder::{
    ComponentImportSection, ComponentTypeRef, CoreTypeSection, EntityType, ModuleType, RawSection,
    reencode::{Reencode, RoundtripReencoder},
};
use wasmparser::{BinaryReader, ExternalKind, Parser, Payload, TypeRef};

/// A smaller module compiles in no time.
const SMALLEST: usize = 256 << 10;

const PREAMBLE: usize = 8;
const MODULE_SECTION: u8 = 1;
const CORE_TYPE_SECTION: u8 = 3;

pub(crate) struct Split<'a> {
    pub(crate) component: Vec<u8>,
    /// The modules that it now imports, by name.
    pub(crate) libraries: Vec<(String, &'a [u8])>,
}

impl<'a> Split<'a> {
    /// None if it has no library, or has core types, whose numbers ours would shift.
    pub(crate) fn of(original: &'a [u8]) -> Option<Self> {
        let (mut component, mut libraries) = (wasm_encoder::Component::new(), Vec::new());
        let mut reader = BinaryReader::new(original.get(PREAMBLE..)?, PREAMBLE);
        while !reader.eof() {
            let (id, length) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
            let data = reader.read_bytes(length as usize).ok().filter(|_| id != CORE_TYPE_SECTION)?;
            let Some(shape) = (id == MODULE_SECTION && data.len() >= SMALLEST).then(|| type_of_library(data)).flatten()
            else {
                component.section(&RawSection { id, data });
                continue;
            };
            let (name, mut types) = (format!("sandgate-library{}", libraries.len()), CoreTypeSection::new());
            types.ty().module(&shape);
            let import = ComponentTypeRef::Module(libraries.len() as u32);
            component.section(&types).section(ComponentImportSection::new().import(&name, import));
            libraries.push((name, data));
        }
        (!libraries.is_empty()).then(|| Self { component: component.finish(), libraries })
    }
}

/// The imports and exports of a module that has neither memory nor data of its own, and so nothing of one plugin.
fn type_of_library(module: &[u8]) -> Option<ModuleType> {
    let (mut shape, mut entities) = (ModuleType::new(), <[Vec<EntityType>; 5]>::default());
    let [functions, tables, memories, globals, tags] = [0, 1, 2, 3, 4];
    let convert = |written: TypeRef| RoundtripReencoder.entity_type(written).ok();
    for payload in Parser::new(0).parse_all(module) {
        match payload.ok()? {
            Payload::TypeSection(section) => {
                for function in section.into_iter_err_on_gc_types() {
                    shape.ty().func_type(&RoundtripReencoder.func_type(function.ok()?).ok()?);
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import.ok()?;
                    let space = match import.ty {
                        TypeRef::Func(_) | TypeRef::FuncExact(_) => functions,
                        TypeRef::Table(_) => tables,
                        TypeRef::Memory(_) => memories,
                        TypeRef::Global(_) => globals,
                        TypeRef::Tag(_) => tags,
                    };
                    shape.import(import.module, import.name, convert(import.ty)?);
                    entities[space].push(convert(import.ty)?);
                }
            }
            Payload::FunctionSection(section) => {
                entities[functions].extend(section.into_iter().map_while(Result::ok).map(EntityType::Function));
            }
            Payload::GlobalSection(section) => {
                entities[globals]
                    .extend(section.into_iter().map_while(|global| convert(TypeRef::Global(global.ok()?.ty))));
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export.ok()?;
                    let space = match export.kind {
                        ExternalKind::Func | ExternalKind::FuncExact => functions,
                        ExternalKind::Table => tables,
                        ExternalKind::Memory => memories,
                        ExternalKind::Global => globals,
                        ExternalKind::Tag => tags,
                    };
                    shape.export(export.name, *entities[space].get(export.index as usize)?);
                }
            }
            Payload::MemorySection(section) if section.count() > 0 => return None,
            Payload::DataSection(section)
                if section.clone().into_iter().flatten().any(|segment| !segment.data.is_empty()) =>
            {
                return None;
            }
            _ => {}
        }
    }
    Some(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn component(more_in_module: &str, answer: u32) -> Vec<u8> {
        let padding = "x".repeat(SMALLEST);
        let text = format!(
            r#"(component
                (core module $own (global (export "answer") i32 (i32.const {answer})))
                (core module $library (import "own" "answer" (global i32)) {more_in_module} (@custom "pad" "{padding}")
                    (func (export "get") (result i32) global.get 0))
                (core instance $own (instantiate $own))
                (core instance (instantiate $library (with "own" (instance $own)))))"#
        );
        wat::parse_str(text).unwrap()
    }

    #[test]
    fn two_plugins_with_one_library_import_the_same_module() {
        let (one, other) = (component("", 1), component("", 2));
        let (one, other) = (Split::of(&one).unwrap(), Split::of(&other).unwrap());
        assert_eq!(one.libraries, other.libraries);
        assert!(one.component.len() < 1000 && one.component != other.component);
        wasmtime::component::Component::new(&wasmtime::Engine::default(), &one.component).unwrap();
    }

    #[test]
    fn a_module_with_state_of_its_own_stays_where_it_is() {
        assert!(Split::of(&component(r#"(memory 1) (data (i32.const 0) "a")"#, 1)).is_none());
    }
}
