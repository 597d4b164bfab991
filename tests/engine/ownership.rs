//! What belongs to whom and for how long: handles to stores, memory to instances, code and bytes to modules.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::{Barrier, Mutex};

use memmap2::Mmap;
use skerry::{
    AsContext, AsContextMut, Caller, Engine, ExternRef, Func, Instance, Module, Store, StoreContext, StoreContextMut,
    Val,
};

use crate::script::{check, instantiate_alone};
use crate::support::guest::Guest;
use crate::support::mode::in_every_mode;
use crate::support::value::Call;

#[test]
fn a_handle_from_another_store_is_an_error() {
    let engine = Engine::default();
    let text = r#"(memory (export "memory") 1) (table (export "table") 1 funcref)
        (global (export "global") (mut funcref) (ref.null func)) (func (export "take") (param externref))"#;
    let module = Module::new(&engine, text).unwrap();
    // The two stores hold the same things at the same indices, so only a check of the owner can tell them apart.
    let [mut home, mut away] = [(); 2].map(|()| instantiate_alone(&engine, &module));
    let handles = |Guest { store, instance, .. }: &mut Guest| {
        (
            instance.get_func(&mut *store, "take").unwrap(),
            instance.get_memory(&mut *store, "memory").unwrap(),
            instance.get_table(&mut *store, "table").unwrap(),
            instance.get_global(&mut *store, "global").unwrap(),
            ExternRef::new(store, 7),
        )
    };
    let (own_function, _, own_table, own_global, _) = handles(&mut home);
    let importer = Module::new(&engine, r#"(import "" "" (memory 1))"#).unwrap();

    for (is_own, (function, memory, table, global, reference)) in
        [(true, handles(&mut home)), (false, handles(&mut away))]
    {
        let store = &mut home.store;
        let succeeded = [
            function.call(&mut *store, &[Val::ExternRef(None)], &mut []).is_ok(),
            memory.data(&*store).is_ok(),
            memory.grow(&mut *store, 1).is_ok(),
            table.get(&mut *store, 0).is_ok(),
            global.get(&mut *store).is_ok(),
            reference.data(&*store).is_ok(),
            own_function.call(&mut *store, &[Val::ExternRef(Some(reference))], &mut []).is_ok(),
            own_table.set(&mut *store, 0, Val::FuncRef(Some(function))).is_ok(),
            own_global.set(&mut *store, Val::FuncRef(Some(function))).is_ok(),
            Instance::new(store, &importer, &[memory.into()]).is_ok(),
        ];
        assert_eq!(succeeded, [is_own; 10]);
    }
    assert!(away.instance.get_func(&mut home.store, "take").is_none());
}

#[test]
fn a_new_instance_sees_nothing_of_the_last() {
    // A script runs on several instances in turn, each dropped before the next is made.
    let module = r#"(memory (export "memory") 1)
        (func (export "grow") (result i32) (memory.grow (i32.const 2)))
        (func (export "load") (param i32) (result i64) (i64.load (local.get 0)))
        (func (export "scribble") (memory.fill (i32.const 0) (i32.const 0xff) (i32.const 0x30000)))"#;
    let steps = steps! {
        load(0) => [0i64];
        load(0x20000) => MemoryOutOfBounds;
        grow() => [1];
        load(0x20000) => [0i64];
        scribble() => [];
    };
    check(module, steps);
}

#[test]
fn a_module_and_its_engine_may_be_dropped_while_it_compiles() {
    // The loop makes the function hot, and the long tail keeps the compiler busy after the call has returned.
    let text = format!(
        r#"(func (export "run") (param $n i32) (result i32) (local $sum i32)
          (loop $next (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))) {} (local.get $sum))"#,
        "(local.set $sum (i32.add (i32.rotl (local.get $sum) (local.get $n)) (i32.const 1)))".repeat(500)
    );
    in_every_mode(|engine| {
        for _ in 0..5 {
            let mut guest = instantiate_alone(engine, &Module::new(engine, &text).unwrap());
            assert_eq!(guest.call(&Call::new("run", [2_000_000.into()])), Ok(vec![500.into()]));
        }
    });
}

#[test]
fn a_store_keeps_its_module_and_engine_alive() {
    let text = r#"(func (export "next") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))"#;
    let guests =
        in_every_mode(|engine| Guest::new(Store::new(engine, ()), &Module::new(engine, text).unwrap()).unwrap());
    for (_, mut guest) in guests {
        guest.follow(&steps! { 10 times next(1) => [2]; });
    }
}

#[test]
fn a_body_rewritten_after_validation_is_not_trusted() {
    let text = r#"(func (export "early") (param i32) (result i32) (i32.add (local.get 0) (i32.const 33)))
        (func (export "late") (param i32) (result i32) (i32.add (local.get 0) (i32.const 33)))"#;
    let wasm = wat::parse_str(text).unwrap();
    let (constant, read_of_a_missing_local) = ([0x41, 33], [0x20, 100]);
    in_every_mode(|engine| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&wasm).unwrap();
        // SAFETY: the file changes under the mapping on purpose, as it can under the command's. It never shrinks.
        let module = Module::from_shared(engine, unsafe { Mmap::map(&file) }.unwrap()).unwrap();
        let Guest { mut store, instance, .. } = instantiate_alone(engine, &module);
        let [early, late] =
            ["early", "late"].map(|name| instance.get_typed_func::<i32, i32>(&mut store, name).unwrap());
        assert_eq!(early.call(&mut store, 1).unwrap(), 34);

        for (offset, _) in wasm.windows(2).enumerate().filter(|(_, bytes)| *bytes == constant) {
            file.write_all_at(&read_of_a_missing_local, offset as u64).unwrap();
        }
        assert!(late.call(&mut store, 1).is_err());
        // This one was copied at its first call, and is compiled from the copy.
        for _ in 0..10 {
            assert_eq!(early.call(&mut store, 1).unwrap(), 34);
        }
    });
}

#[test]
fn a_context_that_lends_two_stores_cannot_mix_them() {
    struct Two(Store<()>, Store<()>);
    impl AsContext for Two {
        type Data = ();
        fn as_context(&self) -> StoreContext<'_, ()> {
            self.0.as_context()
        }
    }
    impl AsContextMut for Two {
        fn as_context_mut(&mut self) -> StoreContextMut<'_, ()> {
            self.1.as_context_mut()
        }
    }
    let engine = Engine::default();
    let module = Module::new(&engine, r#"(func (export "run"))"#).unwrap();
    let mut two = Two(Store::new(&engine, ()), Store::new(&engine, ()));
    let run = Instance::new(&mut two.0, &module, &[]).unwrap().get_typed_func::<(), ()>(&two.0, "run").unwrap();
    assert!(run.call(&mut two, ()).is_err());
    assert!(run.func().call(&mut two, &[], &mut []).is_err());
}

#[test]
fn a_store_lent_to_another_thread_does_not_bring_that_threads_stack_with_it() {
    let engine = Engine::default();
    let module = Module::new(
        &engine,
        r#"(import "" "host" (func $host (param i32))) (func (export "run") (param i32) (call $host (local.get 0)))"#,
    )
    .unwrap();
    let start = move |store: &mut Store<()>, host: Func| {
        Instance::new(&mut *store, &module, &[host.into()]).unwrap().get_typed_func::<i32, ()>(store, "run").unwrap()
    };
    let (mut lent, mut other) = (Store::new(&engine, ()), Store::new(&engine, ()));
    let inner = Func::wrap(&mut other, |_: i32| ());
    let (run_other, other, meeting) = (start(&mut other, inner), Mutex::new(other), Barrier::new(2));
    let host = Func::wrap(&mut lent, move |mut caller: Caller<'_, ()>, is_borrower: i32| {
        if is_borrower == 1 {
            meeting.wait();
            meeting.wait();
            return Ok(());
        }
        let run = caller.get_export("run").unwrap().into_func().unwrap();
        std::thread::scope(|scope| {
            let borrower = scope.spawn(|| run.call(&mut caller, &[Val::I32(1)], &mut []));
            meeting.wait();
            let outcome = run_other.call(&mut *other.lock().unwrap(), 0);
            meeting.wait();
            outcome.and(borrower.join().unwrap())
        })
    });
    start(&mut lent, host).call(&mut lent, 0).unwrap();
}
