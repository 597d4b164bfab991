//! The names of functions, read from the name section the first time that one is needed.

use std::fmt::{self, Write};

use hashbrown::HashMap;
use wasmparser::{BinaryReader, Name, NameSectionReader};

use super::{ExternIndex, ModuleData};
use crate::error::printable;

pub type Names = HashMap<u32, String>;

impl ModuleData {
    /// The function's name in the name section, or else one that it is exported under.
    pub fn function_name(&self, function: u32) -> Option<&str> {
        self.names.get_or_init(|| self.read_names()).get(&function).map(String::as_str)
    }

    /// How reports refer to the function.
    pub fn function_label(&self, function: u32) -> String {
        label(function, self.function_name(function))
    }

    fn read_names(&self) -> Names {
        let mut names = Names::new();
        for (name, index) in &self.declarations.exports {
            if let ExternIndex::Func(function) = *index {
                names.entry(function).or_insert_with(|| name.clone());
            }
        }
        // A malformed name section does not make a module invalid, so take what can be read.
        let section = self.bytes()[self.declarations.names.clone()].to_vec();
        for subsection in NameSectionReader::new(BinaryReader::new(&section, 0)).map_while(Result::ok) {
            if let Name::Function(functions) = subsection {
                names.extend(
                    functions.into_iter().map_while(Result::ok).map(|entry| (entry.index, entry.name.to_owned())),
                );
            }
        }
        names
    }
}

/// A short mangled name can stand for one of any length.
const MAX_LABEL: usize = 2048;

/// Text that refuses to grow past [`MAX_LABEL`].
#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() + text.len() <= MAX_LABEL).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}

fn demangle(name: &str) -> Option<String> {
    let mut text = Bounded::default();
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => write!(text, "{rust:#}").ok()?,
        // The C++ demangler would also read a plain name such as `f` as a type.
        Err(_) if name.starts_with("_Z") => {
            cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &Default::default()).ok()?;
        }
        Err(_) => return None,
    }
    Some(text.0)
}

/// A function's name, demangled and safe to print, or else its index.
pub fn label(function: u32, name: Option<&str>) -> String {
    let Some(name) = name else { return format!("function {function}") };
    let name = &name[..name.floor_char_boundary(MAX_LABEL)];
    printable(demangle(name).as_deref().unwrap_or(name))
}
