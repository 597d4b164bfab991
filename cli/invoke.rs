//! `--invoke`: turns command-line arguments into an export's parameters, and its results into lines of text.

use std::ffi::OsString;

use anyhow::Context;
use skerry::{ExternType, HeapType, Instance, Module, RefType, Store, Val, ValType};

use crate::report::{self, UsageError};

/// A message lists at most this many exports.
const MAX_LISTED: usize = 40;

/// A call that has been checked against the export's type.
pub struct Invocation<'a> {
    name: &'a str,
    params: Vec<Val>,
    result_count: usize,
}

impl<'a> Invocation<'a> {
    pub fn new(module: &Module, name: &'a str, args: &[OsString]) -> Result<Self, UsageError> {
        let export = module.exports().find(|export| export.name() == name);
        let Some(ExternType::Func(ty)) = export.map(|export| export.ty()) else {
            let choices = exported_functions(module).unwrap_or_else(|| "none".to_owned());
            return Err(UsageError(format!("no exported function is named {name:?}; the module has {choices}")));
        };
        if args.len() != ty.params().len() {
            let types: Vec<_> = ty.params().iter().map(ValType::to_string).collect();
            let (types, given) = (types.join(", "), args.len());
            return Err(UsageError(format!("{name:?} takes the arguments ({types}), but was given {given}")));
        }
        let params = args.iter().zip(ty.params()).map(|(arg, ty)| {
            let value = arg.to_str().and_then(|text| parse_value(text, ty));
            value.ok_or_else(|| UsageError(format!("the argument {arg:?} of {name:?} is not a valid {ty}")))
        });
        Ok(Self { name, params: params.collect::<Result<_, _>>()?, result_count: ty.results().len() })
    }

    pub fn call_and_print<T: 'static>(&self, store: &mut Store<T>, instance: Instance) -> anyhow::Result<()> {
        let function = instance.get_func(&mut *store, self.name).context("the instance lacks its module's export")?;
        let mut results = vec![Val::I32(0); self.result_count];
        function.call(store, &self.params, &mut results)?;
        results.iter().try_for_each(|result| report::result(format_value(result)))
    }
}

/// The names that `--invoke` accepts, as a list for a message, if there are any.
pub fn exported_functions(module: &Module) -> Option<String> {
    let mut functions = module.exports().filter(|export| matches!(export.ty(), ExternType::Func(_)));
    let mut names: Vec<_> = functions.by_ref().take(MAX_LISTED).map(|export| format!("{:?}", export.name())).collect();
    if let unlisted @ 1.. = functions.count() {
        names.push(format!("and {unlisted} more"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}

fn parse_value(text: &str, ty: &ValType) -> Option<Val> {
    match ty {
        ValType::I32 => parse_integer(text, 32).map(|value| Val::I32(value as i32)),
        ValType::I64 => parse_integer(text, 64).map(|value| Val::I64(value as i64)),
        ValType::F32 => text.parse().ok().map(|value: f32| Val::F32(value.to_bits())),
        ValType::F64 => text.parse().ok().map(|value: f64| Val::F64(value.to_bits())),
        ValType::V128 => text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| u128::from_str_radix(digits, 16))
            .ok()
            .map(Val::V128),
        ValType::Ref(RefType { nullable: true, heap }) if text == "null" => match heap {
            HeapType::Extern => Some(Val::ExternRef(None)),
            HeapType::Exn | HeapType::NoExn => Some(Val::ExnRef(None)),
            HeapType::Func | HeapType::Concrete(_) => Some(Val::FuncRef(None)),
            _ => None,
        },
        _ => None,
    }
}

/// WebAssembly's integers have no sign of their own, so both the signed and the unsigned range are accepted.
fn parse_integer(text: &str, bits: u32) -> Option<i128> {
    let value = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?.into(),
        None => text.parse().ok()?,
    };
    (-(1 << (bits - 1))..1 << bits).contains(&value).then_some(value)
}

fn format_value(value: &Val) -> String {
    match *value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        Val::V128(bits) => format!("{bits:#034x}"),
        Val::FuncRef(None) | Val::ExternRef(None) | Val::ExnRef(None) => "null".to_owned(),
        Val::FuncRef(Some(_)) => "<funcref>".to_owned(),
        Val::ExternRef(Some(_)) => "<externref>".to_owned(),
        Val::ExnRef(Some(_)) => "<exnref>".to_owned(),
        _ => "<reference>".to_owned(),
    }
}
