//! Functions far larger in one dimension than usual. A pass that recurses on them overflows its stack, one that is
//! quadratic does not finish, and a 16-bit index wraps.

use skerry::{Engine, Linker, Module, RefType, Store, Table, TableType, Val};

use crate::script::{check_alone, each, instantiate_alone};
use crate::support::mode::Mode;

const COUNT: usize = 20_000;
const LAST: i32 = COUNT as i32 - 1;

/// A function of one parameter, which returns what `body` has added to `$sum`.
fn function(body: &str) -> String {
    format!(r#"(func (export "run") (param $x i32) (result i32) (local $sum i32) {body} (local.get $sum))"#)
}

const ADD_ONE: &str = "(local.set $sum (i32.add (local.get $sum) (i32.const 1)))";

fn leave_if_x_is(number: usize) -> String {
    format!("(br_if 0 (i32.eq (local.get $x) (i32.const {number})))")
}

#[test]
fn nested_blocks() {
    let body = each(0..COUNT, |n| format!("block {} {ADD_ONE}", leave_if_x_is(n))) + &"end ".repeat(COUNT);
    check_alone(&function(&body), steps! { run(-1) => [LAST + 1]; run(LAST) => [LAST]; run(7) => [7]; });
}

#[test]
fn chained_blocks() {
    let body = each(0..COUNT, |n| format!("block {} {ADD_ONE} end", leave_if_x_is(n)));
    check_alone(&function(&body), steps! { run(-1) => [LAST + 1]; run(LAST) => [LAST]; run(0) => [LAST]; });
}

#[test]
fn table_arms_that_fall_through() {
    let table = format!("(br_table {} (local.get $x))", each(0..COUNT, |arm| arm.to_string()));
    let body = "block ".repeat(COUNT) + &table + &format!("end {ADD_ONE}").repeat(COUNT);
    check_alone(&function(&body), steps! { run(0) => [LAST + 1]; run(LAST - 9) => [10]; run(-1) => [1]; });
}

#[test]
fn nested_tries_that_each_clean_up() {
    let opening = |n: usize| {
        format!(
            "block (result exnref) try_table (catch_all_ref 0) (call $check (i32.sub (local.get $x) (i32.const {n})))"
        )
    };
    let closing = format!("end (return (i32.const -1)) end {ADD_ONE} throw_ref ").repeat(COUNT);
    let body = format!("block try_table (catch_all 0) {} {closing} end end", each(0..COUNT, opening));
    let check = "(tag) (func $check (param i32) (if (i32.eqz (local.get 0)) (then (throw 0))))";
    check_alone(&(function(&body) + check), steps! { run(-1) => [-1]; run(LAST) => [LAST + 1]; run(7) => [8]; });
}

#[test]
fn a_long_chain_of_values() {
    let body = "(local.set $sum (i32.add (i32.rotl (local.get $sum) (local.get $x)) (local.get $x)))".repeat(4 * COUNT);
    let expected = (0..4 * COUNT).fold(0i32, |sum, _| sum.rotate_left(5).wrapping_add(5));
    check_alone(&function(&body), steps! { run(5) => [expected]; });
}

#[test]
fn a_lane_that_is_read_after_each_of_many_changes_to_others() {
    let changes = [
        "(i32x4.replace_lane 0 (local.get $v) (local.get $sum))",
        "(i8x16.shuffle 16 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 (local.get $v) (i8x16.splat (local.get $sum)))",
    ];
    let read = "(local.set $sum (i32.add (local.get $sum) (i32x4.extract_lane 1 (local.get $v))))";
    let steps = each(0..COUNT, |n| format!("(local.set $v {}) {read}", changes[n / 100 % 2]));
    let body = format!("(local $v v128) (local.set $v (i32x4.splat (local.get $x))) {steps}");
    check_alone(&function(&body), steps! { 2 times run(1) => [LAST + 1]; });
}

#[test]
fn fifty_thousand_locals_round_a_loop() {
    // With `$x` and `$sum`, these are as many as a function may have.
    let locals = 2..50_000;
    let body = format!(
        "(local {types})
        (loop $next {count} (br_if $next (local.tee $x (i32.sub (local.get $x) (i32.const 1)))))
        (i32.const 0) {add_up} (local.set $sum)",
        types = "i32 ".repeat(locals.len()),
        count = each(locals.clone(), |n| format!("(local.set {n} (i32.add (local.get {n}) (local.get $x)))")),
        add_up = each(locals.clone(), |n| format!("(i32.add (local.get {n}))")),
    );
    check_alone(&function(&body), steps! { run(4) => [10 * locals.len() as i32]; });
}

#[test]
fn a_table_cannot_pass_ten_million_elements() {
    let growing = r#"(table 1 funcref)
        (func (export "grow") (param i32) (result i32) (table.grow (ref.null func) (local.get 0)))"#;
    let steps = steps! {
        grow(-2) => [-1];
        grow(10_000_000) => [-1];
        grow(1000) => [1];
    };
    check_alone(growing, steps);

    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let declared = Module::new(&engine, "(module (table 4_000_000_000 funcref))");
    assert!(declared.and_then(|module| Linker::new(&engine).instantiate(&mut store, &module)).is_err());
    let mut table_of = |size| Table::new(&mut store, TableType::new(RefType::FUNCREF, size, None), Val::FuncRef(None));
    assert!(table_of(10_000_001).is_err());
    assert!(table_of(10_000_000).is_ok());
}

#[test]
fn a_ladder_of_branches_out_of_nested_blocks() {
    let tests = each(0..COUNT, |n| format!("(br_if {n} (i32.eq (local.get $x) (i32.const {n})))"));
    let body = "block ".repeat(COUNT) + &tests + &format!("end {ADD_ONE}").repeat(COUNT);
    check_alone(&function(&body), steps! { run(0) => [LAST + 1]; run(LAST - 9) => [10]; });
}

#[test]
fn many_loops_over_a_deep_operand_stack() {
    let (values, loops) = ("local.get $x ".repeat(2000), "(loop (br_if 0 (i32.eqz (local.get $x))))".repeat(2000));
    check_alone(
        &function(&format!("{values} {loops} {} local.set $sum", "i32.add ".repeat(1999))),
        steps! { run(2) => [4000]; },
    );
}

#[test]
fn many_branches_that_carry_a_thousand_values() {
    let (types, values) = ("i32 ".repeat(1000), "i32.const 1 ".repeat(1001));
    let branches = "(br_if 0 (local.get $x))".repeat(9000);
    let text = function(&format!(
        "(block (result {types}) {values} {branches} drop) {} local.set $sum",
        "i32.add ".repeat(999)
    ));
    let engine = Mode::Interp.engine();
    instantiate_alone(&engine, &Module::new(&engine, text).unwrap()).follow(&steps! { run(1) => [1000]; });
}

#[test]
fn many_arms_that_store_to_one_place_and_then_many_loads_of_it() {
    let table = format!("(br_table {} (local.get $x))", each(0..COUNT, |arm| arm.to_string()));
    let arms = each(0..COUNT, |n| format!("end (i32.store (i32.const 8) (i32.const {n})) br $done"));
    let load = "(if (local.get $x) (then (local.set $sum (i32.add (local.get $sum) (i32.load (i32.const 8))))))";
    let body = format!("block $done {} {table} {arms} end {}", "block ".repeat(COUNT), load.repeat(COUNT));
    check_alone(&(function(&body) + "(memory 1)"), steps! { run(3) => [3 * (LAST + 1)]; });
}

#[test]
fn one_block_of_calls_to_a_tiny_function() {
    let body = "(local.set $sum (call $next (local.get $sum)))".repeat(3 * COUNT);
    let tiny = "(func $next (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))";
    check_alone(&(function(&body) + tiny), steps! { run(0) => [3 * (LAST + 1)]; });
}

#[test]
fn a_machine_with_as_many_states_as_arms() {
    let arms = each(1..COUNT, |next| format!("end {ADD_ONE} (local.set $x (i32.const {next})) br $next"));
    let table = format!("(br_table {} (local.get $x))", each(0..COUNT, |arm| arm.to_string()));
    let body = format!("loop $next {} {table} {arms} end end", "block ".repeat(COUNT));
    check_alone(&function(&body), steps! { run(0) => [LAST]; run(LAST - 3) => [3]; });
}

#[test]
fn a_function_that_inlining_takes_past_the_limit_is_compiled_without() {
    // Each side exit in each inlined copy would carry all the caller's locals.
    let rare = each(1..=8, |n| format!("(if (i32.eq (local.get 0) (i32.const -{n})) (then unreachable))"));
    let locals = 3..6000;
    let body = format!(
        "(local {}) {} {} {}",
        "i32 ".repeat(locals.end),
        each(locals.clone(), |n| format!("(local.set {n} (local.get $x))")),
        "(call $check (local.get $x))".repeat(256),
        each(locals, |n| format!("(local.set $sum (i32.add (local.get $sum) (local.get {n})))")),
    );
    let engine = Mode::Eager.engine();
    let module = Module::new(&engine, function(&body) + &format!("(func $check (param i32) {rare})")).unwrap();
    instantiate_alone(&engine, &module).follow(&steps! { 4 times run(1) => [5997]; });
    let stats = module.tier_stats();
    assert_eq!((stats.compiled, stats.failed, stats.inlined), (2, 0, 0));
}

#[test]
fn a_function_past_the_compilers_limit_is_interpreted() {
    let types = "i32 ".repeat(1000);
    let body = format!(
        "{} {} {} local.set $sum",
        "local.get $x ".repeat(1000),
        "call $pass ".repeat(2500),
        "i32.add ".repeat(999)
    );
    let pass = format!("(func $pass (param {types}) (result {types}) {})", each(0..1000, |n| format!("local.get {n}")));
    let engine = Mode::Jit.engine();
    let module = Module::new(&engine, pass + &function(&body)).unwrap();
    instantiate_alone(&engine, &module).follow(&steps! { run(3) => [3000]; });
    assert_eq!(module.tier_stats().failed, 1);
}

#[test]
fn a_modules_tables_cannot_pass_ten_million_elements_together() {
    let engine = Engine::default();
    let module = Module::new(&engine, "(table 6_000_000 funcref)".repeat(2)).unwrap();
    let error = Linker::new(&engine).instantiate(&mut Store::new(&engine, ()), &module).unwrap_err();
    assert!(error.to_string().contains("over the limit"), "{error}");
}
