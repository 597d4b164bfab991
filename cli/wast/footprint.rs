//! Which state a directive reads and writes, worked out from the bytecode, since a skipped module never runs.
//!
//! A skipped module may import a memory, table or global from a real instance. What it would have written is then
//! stale, and whatever reads that must be skipped too. So that little else is skipped with it, each memory, table and
//! global is tracked alone, and its size, which is all that linking looks at, apart from its contents.

use std::collections::{BTreeSet, HashMap};

use wasmparser::{DataKind, ElementKind, ExternalKind, Import, Operator, Parser, Payload, TypeRef};

/// One memory, table or mutable global, however many instances share it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectId(usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Contents(ObjectId),
    Size(ObjectId),
}

#[derive(Clone, Default)]
pub struct Effects {
    reads: BTreeSet<State>,
    writes: BTreeSet<State>,
}

impl Effects {
    fn include(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }
}

/// Remembers which state is no longer what the script expects.
#[derive(Default)]
pub struct Ledger {
    object_count: usize,
    stale: BTreeSet<State>,
}

impl Ledger {
    pub fn is_stale(&self, effects: &Effects) -> bool {
        !self.stale.is_disjoint(&effects.reads)
    }

    pub fn skip(&mut self, effects: &Effects) {
        self.stale.extend(&effects.writes);
    }

    fn new_object(&mut self) -> ObjectId {
        self.object_count += 1;
        ObjectId(self.object_count)
    }
}

/// The effects of making one instance, and of using each of its exports.
#[derive(Default)]
pub struct Footprint {
    pub instantiation: Effects,
    /// What a call to any of its functions may do.
    code: Effects,
    exports: HashMap<String, Export>,
}

enum Export {
    Function,
    Object(ObjectId),
}

impl Footprint {
    /// `provider` finds the instance that is registered under a name.
    pub fn new<'a>(
        binary: &[u8],
        provider: impl Fn(&str) -> Option<&'a Self>,
        ledger: &mut Ledger,
    ) -> wasmparser::Result<Self> {
        let mut scan = Scan { ledger, footprint: Self::default(), spaces: Default::default(), has_start: false };
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        scan.import(import, provider(import.module));
                    }
                }
                payload => scan.section(payload)?,
            }
        }
        Ok(scan.finish())
    }

    /// The effects of calling an exported function, or of reading an exported global.
    pub fn of_using(&self, export: &str) -> Effects {
        match self.exports.get(export) {
            Some(Export::Function) => self.code.clone(),
            Some(&Export::Object(id)) => Effects { reads: [State::Contents(id)].into(), ..Effects::default() },
            None => Effects::default(),
        }
    }
}

#[derive(Clone, Copy)]
enum Space {
    Memories,
    Tables,
    Globals,
}

/// One pass over a module's sections.
struct Scan<'a> {
    ledger: &'a mut Ledger,
    footprint: Footprint,
    /// The objects of each index space. An immutable global is `None`: it cannot go stale.
    spaces: [Vec<Option<ObjectId>>; 3],
    has_start: bool,
}

impl Scan<'_> {
    fn import(&mut self, import: Import, provider: Option<&Footprint>) {
        let shared = match provider.and_then(|provider| Some((provider, provider.exports.get(import.name)?))) {
            Some((provider, Export::Function)) => {
                self.footprint.code.include(&provider.code);
                None
            }
            Some((_, &Export::Object(id))) => Some(id),
            None => None,
        };
        self.footprint.instantiation.reads.extend(shared.map(State::Size));
        let space = match import.ty {
            TypeRef::Memory(_) => Space::Memories,
            TypeRef::Table(_) => Space::Tables,
            TypeRef::Global(_) => Space::Globals,
            _ => return,
        };
        self.spaces[space as usize].push(shared);
    }

    fn section(&mut self, payload: Payload) -> wasmparser::Result<()> {
        match payload {
            Payload::MemorySection(memories) => (0..memories.count()).for_each(|_| self.define(Space::Memories, true)),
            Payload::TableSection(tables) => (0..tables.count()).for_each(|_| self.define(Space::Tables, true)),
            Payload::GlobalSection(globals) => {
                for global in globals {
                    self.define(Space::Globals, global?.ty.mutable);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    self.export(export?);
                }
            }
            Payload::StartSection { .. } => self.has_start = true,
            Payload::ElementSection(segments) => {
                for segment in segments {
                    if let ElementKind::Active { table_index, .. } = segment?.kind {
                        self.initialize(Space::Tables, table_index.unwrap_or(0));
                    }
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    if let DataKind::Active { memory_index, .. } = segment?.kind {
                        self.initialize(Space::Memories, memory_index);
                    }
                }
            }
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    let grown = match operator? {
                        Operator::MemoryGrow { mem } => self.object(Space::Memories, mem),
                        Operator::TableGrow { table } => self.object(Space::Tables, table),
                        _ => None,
                    };
                    self.footprint.code.writes.extend(grown.map(State::Size));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn define(&mut self, space: Space, is_mutable: bool) {
        self.spaces[space as usize].push(is_mutable.then(|| self.ledger.new_object()));
    }

    fn object(&self, space: Space, index: u32) -> Option<ObjectId> {
        *self.spaces[space as usize].get(index as usize)?
    }

    fn export(&mut self, export: wasmparser::Export) {
        let item = match export.kind {
            ExternalKind::Func => Some(Export::Function),
            ExternalKind::Memory => self.object(Space::Memories, export.index).map(Export::Object),
            ExternalKind::Table => self.object(Space::Tables, export.index).map(Export::Object),
            ExternalKind::Global => self.object(Space::Globals, export.index).map(Export::Object),
            _ => None,
        };
        self.footprint.exports.extend(item.map(|item| (export.name.to_owned(), item)));
    }

    fn initialize(&mut self, space: Space, index: u32) {
        let target = self.object(space, index);
        self.footprint.instantiation.writes.extend(target.map(State::Contents));
    }

    fn finish(mut self) -> Footprint {
        let Footprint { instantiation, code, .. } = &mut self.footprint;
        for &id in self.spaces.iter().flatten().flatten() {
            code.reads.extend([State::Contents(id), State::Size(id)]);
            code.writes.insert(State::Contents(id));
        }
        if self.has_start {
            instantiation.include(code);
        }
        self.footprint
    }
}
