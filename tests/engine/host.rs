//! Host functions: their errors and panics, their access to the caller, and calls back into the guest.

use std::io;
use std::panic::{self, AssertUnwindSafe};

use skerry::{Caller, Engine, Error, FuncType, Linker, Module, Result, Store, Trap, Val, ValType};

use crate::script::{check_linked, instantiate, with_module};
use crate::support::guest::Guest;

/// `sum(n)` adds up what the host makes of each number from `n` down to 1.
const SUM: &str = r#"(import "host" "map" (func $map (param i32) (result i32)))
    (memory (export "memory") 1)
    (func (export "sum") (param $n i32) (result i32) (local $sum i32)
      (loop $next
        (local.set $sum (i32.add (local.get $sum) (call $map (local.get $n))))
        (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (local.get $sum))
    (func (export "invert") (param i32) (result i32) (i32.div_u (i32.const 100) (local.get 0)))"#;

fn mapping(map: fn(Caller<'_, ()>, i32) -> Result<i32>) -> impl Fn(&mut Linker<()>, &mut Store<()>) {
    move |linker, _| {
        linker.func_wrap("host", "map", map).unwrap();
    }
}

fn call_back(caller: &mut Caller<'_, ()>, export: &str, argument: i32) -> Result<i32> {
    let function = caller.get_export(export).unwrap().into_func().unwrap();
    function.typed::<i32, i32>(&mut *caller)?.call(caller, argument)
}

fn sum(guest: &mut Guest, n: i32) -> Result<i32> {
    guest.instance.get_typed_func::<i32, i32>(&mut guest.store, "sum")?.call(&mut guest.store, n)
}

#[test]
fn a_host_error_reaches_the_caller_through_nested_calls() {
    let link = mapping(|mut caller, n| match n {
        2000 => call_back(&mut caller, "sum", 1500),
        1001 => Err(Error::new(io::Error::from(io::ErrorKind::BrokenPipe))),
        _ => Ok(n),
    });
    with_module(SUM, |engine, module| {
        let mut guest = instantiate(engine, module, &link);
        let error = sum(&mut guest, 3000).unwrap_err();
        assert_eq!(error.downcast_ref().map(io::Error::kind), Some(io::ErrorKind::BrokenPipe));
        assert_eq!(sum(&mut guest, 1000).unwrap(), 500_500);
    });
}

#[test]
fn a_host_panic_resumes_in_the_caller_through_nested_calls() {
    let link = mapping(|mut caller, n| match n {
        2000 => call_back(&mut caller, "sum", 1500),
        1001 => panic::panic_any(n),
        _ => Ok(n),
    });
    with_module(SUM, |engine, module| {
        let mut guest = instantiate(engine, module, &link);
        let payload = panic::catch_unwind(AssertUnwindSafe(|| sum(&mut guest, 3000))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&1001));
        assert_eq!(sum(&mut guest, 1000).unwrap(), 500_500);
    });
}

#[test]
fn the_host_may_catch_a_trap_and_let_the_outer_guest_go_on() {
    let link = mapping(|mut caller, n| match call_back(&mut caller, "invert", n % 2) {
        Err(error) if error.downcast_ref() == Some(&Trap::IntegerDivideByZero) => Ok(1),
        other => other,
    });
    check_linked(SUM, steps! { sum(200) => [10_100]; }, link);
}

#[test]
fn endless_recursion_through_the_host_traps() {
    let link = mapping(|mut caller, n| if n == 3 { call_back(&mut caller, "sum", 3) } else { Ok(n) });
    check_linked(SUM, steps! { sum(3) => StackExhausted; sum(2) => [3]; }, link);
}

#[test]
fn a_host_function_may_run_another_store() {
    let link = mapping(|_, n| {
        let engine = Engine::default();
        let mut other = instantiate(&engine, &Module::new(&engine, SUM)?, mapping(|_, n| Ok(n)));
        other.follow(&steps! { invert(0) => IntegerDivideByZero; });
        sum(&mut other, n)
    });
    check_linked(SUM, steps! { sum(4) => [10 + 6 + 3 + 1]; }, link);
}

#[test]
fn the_guest_sees_the_host_grow_and_write_its_memory() {
    let module = r#"(import "host" "map" (func $new_page (param i32) (result i32))) (memory (export "memory") 1)
        (func (export "run") (param i32) (result i32) (i32.load8_u (call $new_page (local.get 0))))"#;
    let link = mapping(|mut caller, byte| {
        let memory = caller.get_export("memory").unwrap().into_memory().unwrap();
        let address = memory.grow(&mut caller, 1)? << 16;
        memory.data_mut(&mut caller)?[address as usize] = byte as u8;
        Ok(address as i32)
    });
    check_linked(module, steps! { 10 times run(42) => [42]; }, link);
}

#[test]
fn values_of_the_wrong_type_or_number_are_errors() {
    let engine = Engine::default();
    let mut guest = instantiate(&engine, &Module::new(&engine, SUM).unwrap(), |linker, _| {
        let returns_a_float = |_: Caller<'_, ()>, _: &[Val], results: &mut [Val]| {
            results[0] = Val::F64(0);
            Ok(())
        };
        linker.func_new("host", "map", FuncType::new([ValType::I32], [ValType::I32]), returns_a_float).unwrap();
    });
    assert!(sum(&mut guest, 1).is_err());

    let Guest { store, instance, .. } = &mut guest;
    let invert = instance.get_func(&mut *store, "invert").unwrap();
    assert!(invert.call(&mut *store, &[Val::I32(1)], &mut [Val::I32(0)]).is_ok());
    assert!(invert.call(&mut *store, &[Val::I64(1)], &mut [Val::I32(0)]).is_err());
    assert!(invert.call(&mut *store, &[], &mut [Val::I32(0)]).is_err());
    assert!(invert.call(&mut *store, &[Val::I32(1)], &mut []).is_err());
    assert!(invert.typed::<i32, f32>(store).is_err());
}
