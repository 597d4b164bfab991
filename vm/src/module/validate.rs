//! Validation of function bodies: all of them at load, in parallel, and each again when it is copied to be run.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::DefaultHashBuilder;
use parking_lot::Mutex;
use wasmparser::{BinaryReader, FuncToValidate, FuncValidatorAllocations, FunctionBody, Result, ValidatorResources};

use super::proposal::SUPPORTED;

/// Less code than this is validated sooner than another thread could start on it.
const BYTES_PER_THREAD: usize = 128 << 10;
/// How many functions a thread takes at a time.
const BATCH: usize = 64;

struct BodyRange {
    function: u32,
    ty: u32,
    bytes: Range<u32>,
    /// Tells whether the bytes are still the ones that were loaded.
    fingerprint: u64,
}

/// Where each body of a module is, and what validating one needs.
#[derive(Default)]
pub struct Bodies {
    ranges: Vec<BodyRange>,
    checker: Checker,
}

#[derive(Default)]
struct Checker {
    resources: Option<ValidatorResources>,
    hasher: DefaultHashBuilder,
}

impl Checker {
    /// Validates `code` as the body that `range` describes, and returns its fingerprint.
    fn check(&self, range: &BodyRange, code: &[u8], buffers: &mut FuncValidatorAllocations) -> Result<u64> {
        let resources = self.resources.as_ref().expect("the first body brings them");
        let function = FuncToValidate { resources, index: range.function, ty: range.ty, features: SUPPORTED };
        let mut validator = function.into_validator(std::mem::take(buffers));
        let mut reader = BinaryReader::new_features(code, range.bytes.start.into(), SUPPORTED);
        validator.read_locals(&mut reader)?;
        while !reader.eof() {
            let offset = reader.original_position();
            reader.visit_operator(&mut validator.visitor(offset))??;
        }
        reader.finish_expression(&validator.visitor(reader.original_position()))?;
        *buffers = validator.into_allocations();
        Ok(self.hasher.hash_one(code))
    }
}

impl BodyRange {
    fn within<'a>(&self, binary: &'a [u8]) -> &'a [u8] {
        &binary[self.bytes.start as usize..self.bytes.end as usize]
    }
}

impl Bodies {
    pub fn push(&mut self, function: FuncToValidate<ValidatorResources>, body: &FunctionBody<'_>) {
        let bytes = body.range().start as u32..body.range().end as u32;
        self.ranges.push(BodyRange { function: function.index, ty: function.ty, bytes, fingerprint: 0 });
        self.checker.resources.get_or_insert(function.resources);
    }

    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    pub fn size(&self, position: usize) -> usize {
        self.ranges[position].bytes.len()
    }

    /// Reports the first faulty body, whichever thread finds it.
    pub fn validate_all(&mut self, binary: &[u8]) -> Result<()> {
        let size: usize = self.ranges.iter().map(|range| range.bytes.len()).sum();
        let helpers = match size / BYTES_PER_THREAD {
            0 | 1 => 0,
            worthwhile => worthwhile.min(crate::runtime::os::cores()) - 1,
        };
        let batches = Mutex::new(self.ranges.chunks_mut(BATCH));
        let faults = Mutex::new(Vec::new());
        let work = || {
            let mut buffers = FuncValidatorAllocations::default();
            for range in std::iter::from_fn(|| batches.lock().next()).flatten() {
                match self.checker.check(range, range.within(binary), &mut buffers) {
                    Ok(fingerprint) => range.fingerprint = fingerprint,
                    Err(fault) => return faults.lock().push(fault),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                // If no thread can start, this one does all the work.
                _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        faults.into_inner().into_iter().min_by_key(wasmparser::Error::offset).map_or(Ok(()), Err)
    }

    /// A validated copy of the body at `position` with its offset, unless it has changed since it was loaded.
    pub fn checked_copy(&self, position: usize, binary: &[u8]) -> Option<(Box<[u8]>, u32)> {
        let range = &self.ranges[position];
        let copy: Box<[u8]> = range.within(binary).into();
        let fingerprint = self.checker.check(range, &copy, &mut FuncValidatorAllocations::default()).ok()?;
        (fingerprint == range.fingerprint).then_some((copy, range.bytes.start))
    }
}
