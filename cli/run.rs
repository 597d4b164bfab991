//! `skerry run`: links a module against WASI and calls its entry point.

use std::mem::ManuallyDrop;

use anyhow::Context;
use skerry::{Engine, Linker, Store};
use skerry_wasi::WasiCtx;

use crate::invoke::{self, Invocation};
use crate::options::RunOptions;
use crate::{module_file, report};

/// The entry point of a WASI command.
const START: &str = "_start";
/// What a WASI reactor, which is a library, needs called before any other export.
const INITIALIZE: &str = "_initialize";

pub fn run(engine: &Engine, options: &RunOptions) -> anyhow::Result<()> {
    let wasi = wasi_context(options)?;
    run_module(engine, options, wasi).with_context(|| options.file().display().to_string())
}

fn wasi_context(options: &RunOptions) -> anyhow::Result<WasiCtx> {
    let mut builder = WasiCtx::builder();
    builder.inherit_stdio().args([options.argv0()]).args(options.args());
    for variable in &options.variables {
        if let Some(value) = variable.value.clone().or_else(|| std::env::var_os(&variable.name)) {
            builder.env(&variable.name, value);
        }
    }
    for folder in &options.folders {
        builder.preopen_dir(&folder.host_path, &folder.guest_name);
    }
    Ok(builder.build()?)
}

fn run_module(engine: &Engine, options: &RunOptions, wasi: WasiCtx) -> anyhow::Result<()> {
    // Like the engine, these are left for the kernel to free.
    let module = ManuallyDrop::new(module_file::load(engine, options.file())?);
    let mut linker = ManuallyDrop::new(Linker::new(engine));
    let store = &mut *ManuallyDrop::new(Store::new(engine, wasi));

    // A mistake on the command line is caught before the guest has had any effect.
    let invocation =
        options.invoke.as_deref().map(|name| Invocation::new(&module, name, options.args())).transpose()?;

    skerry_wasi::add_to_linker(&mut linker, |wasi| wasi)?;
    let instance = linker.instantiate(&mut *store, &module)?;
    let mut call_if_exported = |name: &str| -> anyhow::Result<bool> {
        let Some(function) = instance.get_func(&mut *store, name) else { return Ok(false) };
        let typed = function.typed::<(), ()>(&*store).with_context(|| format!("cannot call `{name}`"))?;
        typed.call(&mut *store, ())?;
        Ok(true)
    };

    if options.invoke.as_deref() != Some(INITIALIZE) {
        call_if_exported(INITIALIZE)?;
    }
    if let Some(invocation) = invocation {
        return invocation.call_and_print(store, instance);
    }
    // A module may do all its work in its start function, so a missing entry point is not an error.
    if !call_if_exported(START)?
        && let Some(choices) = invoke::exported_functions(&module)
    {
        report::diagnostic(format_args!("warning: the module has no `{START}`; --invoke can call {choices}"));
    }
    Ok(())
}
