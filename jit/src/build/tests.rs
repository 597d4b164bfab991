//! Which calls are inlined or guarded, and what exits and backtraces say of the activations inside.

use crate::testing::Fixture;
use crate::tuning::MAX_RECURSIVE_INLINING;
use crate::{Code, Location, Resume, Surprise, x64};

const LOAD_OPCODE: u8 = 0x28;
const CALL_OPCODE: u8 = 0x10;

fn function(name: &str, body: &str) -> String {
    format!("(func ${name} (param $a i32) (result i32) {body} )")
}

/// A function that is far from tiny, and far from too large to inline.
fn larger(name: &str) -> String {
    function(name, &format!("a {}", "#12345 mul a xor ".repeat(20)))
}

/// How many calls were inlined, and the functions that are still called directly.
fn calls(code: &Code) -> (usize, Vec<u32>) {
    (code.inlined_calls(), code.calls.iter().map(|call| call.callee).collect())
}

#[test]
fn without_a_profile_only_a_tiny_callee_is_inlined() {
    let tiny = Fixture::with_functions(&function("f", "a #1 add"), "b call $f call $f");
    assert_eq!((calls(&tiny.compiled()), tiny.simplified().graph.result()), ((2, vec![]), "Add(b, 2)".into()));
    assert_eq!(calls(&Fixture::with_functions(&larger("f"), "b call $f").compiled()), (0, vec![1]));
}

#[test]
fn a_larger_callee_is_inlined_where_it_is_hot() {
    let fixture =
        |counts| Fixture::with_functions(&larger("f"), "a if b call $f =x end x").profiled(10_000_000, &[counts]);
    assert_eq!(calls(&fixture([1, 9_999_999]).compiled()), (1, vec![]));
    assert_eq!(calls(&fixture([9_999_999, 1]).compiled()), (0, vec![1]));
}

#[test]
fn recursion_is_inlined_to_a_bounded_depth() {
    let down = function("down", "a if (result i32) a #1 sub call $down a mul else #1 end");
    let (inlined, called) = calls(&Fixture::with_functions(&down, "a call $down").compiled());
    assert!((2..=MAX_RECURSIVE_INLINING + 1).contains(&inlined), "{inlined}");
    assert_eq!(called, [1]);
}

/// An indirect call that has reached these `callees`. Functions 1 and 2 have its type, and 3 does not.
fn indirect(callees: &[(u32, u64)], others: u64) -> Fixture {
    let functions = function("f", "a #1 add") + &function("h", "a #2 add") + " (func (result i32) #3 )";
    let fixture = Fixture::with_functions(&functions, "a b call_indirect (param i32) (result i32)");
    fixture.profiled(1000, &[]).calling(callees, others)
}

#[test]
fn the_usual_targets_of_an_indirect_call_are_inlined_behind_guards() {
    for (callees, others, result, guards, exits) in [
        (&[(1, 1000)][..], 0, "Add(a, 1)", 1, 1),
        (&[(1, 990)], 10, "Phi(Add(a, 1), Call)", 1, 0),
        (&[(1, 480), (2, 520)], 0, "Phi(Add(a, 1), Add(a, 2))", 2, 1),
        (&[(1, 10), (2, 990)], 0, "Phi(Add(a, 2), Call)", 1, 0),
        (&[(3, 1000)], 0, "Call", 0, 0),
        (&[(1, 50), (2, 50)], 900, "Call", 0, 0),
    ] {
        let fixture = indirect(callees, others);
        let (graph, code) = (fixture.simplified().graph, fixture.compiled());
        assert_eq!((graph.result(), graph.named("If").len()), (result.into(), guards), "{callees:?}");
        let surprises: Vec<_> = code.exits.iter().map(|exit| exit.surprise).collect();
        assert_eq!((code.inlined_calls(), surprises), (guards, vec![Some(Surprise::Callee(0)); exits]), "{callees:?}");
    }
}

#[test]
fn the_one_target_of_an_indirect_call_is_called_directly_if_it_is_not_inlined() {
    assert_eq!(calls(&indirect(&[(0, 1000)], 0).compiled()), (0, vec![0]));
}

#[test]
fn an_exit_from_an_inlined_callee_has_a_frame_for_each_activation() {
    let callee = format!(
        "(func $f (param $a i32) (param $b i32) (result i32) a if b {} return end #0 )",
        "call $callee ".repeat(12)
    );
    // `x` is read after the call. `y` is not, but waits on the stack. `z` is dead.
    let fixture = Fixture::with_functions(&callee, "#11 =x #22 =y #33 =z y a z #11 add call $f add x add");
    let fixture = fixture.profiling(1, 1000, &[1000, 0]).profiled(1000, &[]);
    let code = fixture.compiled();
    let [exit] = &code.exits[..] else { panic!("{:?}", code.exits) };
    let [inner, outer] = &exit.frames[..] else { panic!("{exit:?}") };
    let numbered = |&(variable, location): &(crate::bytecode::Variable, Location)| (variable.0, location);
    let constant = |(variable, bits)| (variable, Location::Constant(crate::machine::Constant::Bits(bits)));
    assert!(matches!((inner.function, inner.resume), (1, Resume::Block(_))), "{inner:?}");
    assert_eq!(inner.variables.iter().map(numbered).collect::<Vec<_>>(), [(1, 44)].map(constant));
    let Resume::AfterCall(offset) = outer.resume else { panic!("{outer:?}") };
    assert_eq!((outer.function, fixture.code[2][offset as usize]), (2, CALL_OPCODE));
    let (x, y, bottom_of_stack) = (10, 11, 13);
    let expected = [(x, 11), (y, 22), (bottom_of_stack, 22)].map(constant);
    assert_eq!(outer.variables.iter().map(numbered).collect::<Vec<_>>(), expected);
}

#[test]
fn an_instruction_names_each_call_that_it_was_inlined_through() {
    let functions = function("inner", "a load") + &function("outer", "a call $inner");
    let fixture = Fixture::with_functions(&functions, "a call $outer load call $inner");
    let code = fixture.compiled();
    let instructions = x64::disassemble(&code.bytes[..code.instruction_bytes]);
    let loads = instructions.iter().filter(|(_, line)| line.contains("gs:"));
    let frames: Vec<Vec<(u32, u32)>> = loads.map(|&(offset, _)| code.frames_at(offset).collect()).collect();
    let opcode = |&(function, offset): &(u32, u32)| (function, fixture.code[function as usize][offset as usize]);
    assert_eq!(
        frames.iter().map(|frames| frames.iter().map(opcode).collect()).collect::<Vec<Vec<_>>>(),
        [
            &[(1, LOAD_OPCODE), (2, CALL_OPCODE), (3, CALL_OPCODE)][..],
            &[(3, LOAD_OPCODE)],
            &[(1, LOAD_OPCODE), (3, CALL_OPCODE)]
        ]
    );
    assert!(frames[0][2].1 < frames[1][0].1 && frames[1][0].1 < frames[2][1].1, "{frames:?}");
}
