//! A validated module, with the code and profiles that all its instances share.

mod declarations;
mod function;
mod names;
mod proposal;
mod sections;
mod validate;

use std::path::Path;
use std::sync::{Arc, OnceLock};

pub(crate) use declarations::{ConstExpr, ConstOp, Declarations, ElementItems, ExternIndex, SegmentMode};
pub(crate) use function::{Function, Functions};
pub(crate) use names::label;
pub use proposal::Proposal;
use skerry_jit::bytecode::ModuleInfo;

use crate::tiering::{ModuleCode, TierStats};
use crate::{Engine, ExternType, ModuleError, Result};

/// Offsets within a module are kept in 32 bits.
const MAX_MODULE_SIZE: usize = u32::MAX as usize;

type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// A validated WebAssembly module. It is cheap to clone and can be shared between threads.
///
/// Loading does nothing for a function beyond validating it. All instances feed one profile and share compiled code.
#[derive(Clone)]
pub struct Module(pub(crate) Arc<ModuleData>);

pub(crate) struct ModuleData {
    pub engine: Engine,
    /// A mapped file can change, so bodies and names are copied from here before they are checked and used.
    /// Active data segments are not checked: any bytes are valid ones.
    bytes: Bytes,
    pub declarations: Declarations,
    pub info: ModuleInfo,
    /// The size of an instance's context.
    pub context_words: usize,
    pub functions: Functions,
    pub code: ModuleCode,
    names: OnceLock<names::Names>,
}

impl Module {
    /// Loads a module from the binary or the text format.
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Module> {
        Self::from_shared(engine, bytes.as_ref().to_vec())
    }

    /// Loads a module from a file in the binary or the text format.
    pub fn from_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Module> {
        Self::from_shared(engine, std::fs::read(path).map_err(ModuleError::Read)?)
    }

    /// Loads a module from the binary format only.
    pub fn from_binary(engine: &Engine, bytes: &[u8]) -> Result<Module> {
        Self::load(engine, Box::new(bytes.to_vec()))
    }

    /// Like [`Module::new`], but keeps `bytes` in place of a copy.
    ///
    /// If they change later, as a mapped file can, calling a changed function fails with [`ModuleError::Changed`].
    pub fn from_shared(engine: &Engine, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Module> {
        // No text starts with a NUL, so this also sends a binary that is cut short to the decoder.
        if bytes.as_ref().first().is_none_or(|&first| first == 0) {
            return Self::load(engine, Box::new(bytes));
        }
        let text = bytes.as_ref().strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes.as_ref());
        let binary = wat::parse_bytes(text)
            .map_err(|error| ModuleError::Text(error.to_string().replacen("<anon>:", "line ", 1)))?;
        Self::load(engine, Box::new(binary.into_owned()))
    }

    fn load(engine: &Engine, bytes: Bytes) -> Result<Module> {
        let binary = (*bytes).as_ref();
        if binary.len() > MAX_MODULE_SIZE {
            let message = "a module may be at most 4 GiB".to_owned();
            return Err(ModuleError::Invalid { offset: MAX_MODULE_SIZE, message }.into());
        }
        let (declarations, bodies) = sections::read(binary).map_err(|refusal| proposal::explain(binary, refusal))?;
        let (info, context_words) = declarations.lay_out(engine.config());
        let functions = Functions::new(bodies, declarations.imported.functions);
        Ok(Module(Arc::new(ModuleData {
            engine: engine.clone(),
            bytes,
            declarations,
            info,
            context_words,
            functions,
            code: ModuleCode::default(),
            names: OnceLock::new(),
        })))
    }

    /// What the module imports, in the order that [`Instance::new`](crate::Instance::new) takes them.
    pub fn imports(&self) -> impl ExactSizeIterator<Item = ImportType<'_>> {
        let declarations = &self.0.declarations;
        let imports = declarations.imports.iter();
        imports.map(|(module, name, index)| ImportType { module, name, ty: declarations.type_of(*index) })
    }

    /// What the module exports, sorted by name.
    pub fn exports(&self) -> impl ExactSizeIterator<Item = ExportType<'_>> {
        let declarations = &self.0.declarations;
        declarations.exports.iter().map(|(name, index)| ExportType { name, ty: declarations.type_of(*index) })
    }

    /// How much of the module has moved between tiers so far.
    pub fn tier_stats(&self) -> TierStats {
        self.0.code.stats()
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}

impl ModuleData {
    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }
}

/// One import of a [`Module`].
#[derive(Clone, Debug)]
pub struct ImportType<'a> {
    module: &'a str,
    name: &'a str,
    ty: ExternType,
}

impl<'a> ImportType<'a> {
    /// The module that it is expected from.
    pub fn module(&self) -> &'a str {
        self.module
    }

    /// Its name within that module.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The type that it must have.
    pub fn ty(&self) -> ExternType {
        self.ty.clone()
    }
}

/// One export of a [`Module`].
#[derive(Clone, Debug)]
pub struct ExportType<'a> {
    name: &'a str,
    ty: ExternType,
}

impl<'a> ExportType<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Its type.
    pub fn ty(&self) -> ExternType {
        self.ty.clone()
    }
}
