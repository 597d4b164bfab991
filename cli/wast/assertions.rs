//! What each directive does, and what it takes for it to pass.

use skerry::{Exception, LinkError, ModuleError, Trap, Val};
use wast::{QuoteWat, WastDirective, WastExecute};

use super::values;
use super::world::{Outcome, Stop, World};

pub fn check(world: &mut World, directive: WastDirective) -> Outcome<()> {
    match directive {
        WastDirective::Module(mut source) => {
            let instance = world.compile(&mut source).and_then(|module| world.instantiate(&module));
            world.bind_instance(source.name(), instance)
        }
        WastDirective::ModuleDefinition(mut source) => {
            let module = world.compile(&mut source);
            world.bind_module(source.name(), module)
        }
        WastDirective::ModuleInstance { instance: name, module, .. } => {
            let instance = world.module(module).and_then(|module| world.instantiate(&module));
            world.bind_instance(name, instance)
        }
        WastDirective::Register { name, module, .. } => world.register(name, module),
        WastDirective::Invoke(call) => world.invoke(&call).map(drop),
        WastDirective::AssertReturn { exec, results: expected, .. } => {
            let actual = execute(world, exec)?;
            if values::all_match(world.store(), &actual, &expected) {
                Ok(())
            } else {
                Err(Stop::Failed(format!("expected {expected:?}, but got {actual:?}")))
            }
        }
        WastDirective::AssertTrap { exec, message, .. } => expect_error::<Trap>(execute(world, exec), message),
        WastDirective::AssertExhaustion { call, message, .. } => expect_error::<Trap>(world.invoke(&call), message),
        WastDirective::AssertUnlinkable { module, message, .. } => {
            let module = world.compile(&mut QuoteWat::Wat(module))?;
            expect_error::<LinkError>(world.link_only(&module), message)
        }
        WastDirective::AssertInvalid { mut module, message, .. } => expect_refusal(world, &mut module, message),
        WastDirective::AssertMalformed { mut module, message, .. } => match expect_refusal(world, &mut module, message)
        {
            Err(Stop::Unparsable(_)) => Ok(()),
            outcome => outcome,
        },
        WastDirective::AssertException { exec, .. } => {
            expect_error::<Exception>(execute(world, exec), "uncaught exception")
        }
        _ => Err(Stop::Failed("this directive is not part of WebAssembly 3.0's scripts".to_owned())),
    }
}

fn execute(world: &mut World, action: WastExecute) -> Outcome<Vec<Val>> {
    match action {
        WastExecute::Invoke(call) => world.invoke(&call),
        WastExecute::Get { module, global, .. } => Ok(vec![world.read_global(module, global)?]),
        WastExecute::Wat(source) => {
            let module = world.compile(&mut QuoteWat::Wat(source))?;
            world.instantiate(&module)?.live().map(|_| Vec::new())
        }
    }
}

/// Passes if the engine reported an error of type `E` in the script's words.
fn expect_error<E: std::error::Error + Send + Sync + 'static>(
    outcome: Outcome<impl Sized>,
    words: &str,
) -> Outcome<()> {
    // A script may name the table element that a trap is about, which the engine does not.
    let without_index = words.trim_end_matches(|character: char| character.is_ascii_digit()).trim_end();
    let agrees = |cause: &E| cause.to_string().starts_with(without_index);
    match outcome {
        Err(Stop::Engine(error)) if error.downcast_ref().is_some_and(agrees) => Ok(()),
        Err(Stop::Skipped) => Err(Stop::Skipped),
        Err(other) => Err(Stop::Failed(format!("expected {words:?}, but got: {other}"))),
        Ok(_) => Err(Stop::Failed(format!("expected {words:?}, but nothing went wrong"))),
    }
}

/// Passes if the engine refuses the module. The reason is not compared: decoders word and order their checks freely.
fn expect_refusal(world: &World, source: &mut QuoteWat, reason: &str) -> Outcome<()> {
    match world.compile(source) {
        Err(Stop::Engine(error)) if matches!(error.downcast_ref(), Some(ModuleError::Invalid { .. })) => Ok(()),
        Err(other) => Err(other),
        Ok(module) => {
            module.supported()?;
            Err(Stop::Failed(format!("expected {reason:?}, but the module was accepted")))
        }
    }
}
