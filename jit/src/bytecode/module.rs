//! What generating code needs to know about a module.

use crate::abi::context::Place;
use crate::abi::convention::Convention;
use crate::operator::Type;

/// A function type.
#[derive(Clone, Debug)]
pub struct Signature {
    pub params: Box<[Type]>,
    pub results: Box<[Type]>,
    /// What [`FuncRef::type_id`](crate::abi::context::FuncRef::type_id) holds for functions of this type.
    pub id: u32,
}

impl Signature {
    pub fn convention(&self) -> Convention<'_> {
        Convention { params: &self.params, results: &self.results }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FunctionInfo {
    pub ty: u32,
    /// Where its reference is. Only an imported function, or one that the module names outside code, has one.
    pub reference: Option<Place>,
}

#[derive(Clone, Copy, Debug)]
pub struct GlobalInfo {
    pub ty: Type,
    pub mutable: bool,
    pub place: Place,
    /// The value, if it is the same in every instance and at all times.
    pub constant: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct TableInfo {
    pub place: Place,
    /// The length, if its limits allow only one.
    pub fixed_length: Option<u64>,
    /// The type of an index.
    pub index: Type,
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryInfo {
    pub place: Place,
    /// The type of an address.
    pub index: Type,
    /// The bytes that it is sure to have.
    pub least_size: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct TagInfo {
    /// The function type whose parameters are its payload.
    pub ty: u32,
    /// The address of this place stands for the tag.
    pub place: Place,
}

/// How an access past the end of memory is caught.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BoundsChecks {
    /// It faults in the memory's reservation.
    #[default]
    GuardPages,
    /// Code compares each address with the memory's size.
    Explicit,
}

/// A module's declarations, each list indexed as bytecode indexes it.
#[derive(Debug, Default)]
pub struct ModuleInfo {
    pub types: Vec<Signature>,
    pub functions: Vec<FunctionInfo>,
    pub globals: Vec<GlobalInfo>,
    pub tables: Vec<TableInfo>,
    pub memories: Vec<MemoryInfo>,
    pub tags: Vec<TagInfo>,
    pub bounds_checks: BoundsChecks,
}

impl ModuleInfo {
    pub fn signature_of(&self, function: u32) -> &Signature {
        &self.types[self.functions[function as usize].ty as usize]
    }

    pub fn is_imported(&self, function: u32) -> bool {
        matches!(self.functions[function as usize].reference, Some(Place::Imported(_)))
    }

    /// Where the reference to `function` is.
    pub fn reference_to(&self, function: u32) -> Place {
        self.functions[function as usize].reference.expect("validation admits only references that are declared")
    }

    /// The types of the values that exceptions with this tag carry.
    pub fn payload_of(&self, tag: u32) -> &[Type] {
        &self.types[self.tags[tag as usize].ty as usize].params
    }
}
