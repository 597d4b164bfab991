//! Constant folding against execution: every operator on edge values, with each mix of constant and variable
//! operands. The optimizer folds or rewrites what the interpreter and Wasmi compute.

use fastrand::Rng;
use skerry::{Module, Store};

use crate::operators::{OPERATORS, Operator};
use crate::shape::{F32X4, F64X2, I8X16, I16X8, I32X4, I64X2, Shape};
use crate::support::guest::Guest;
use crate::support::mode::in_every_mode;
use crate::support::oracle;
use crate::support::value::{Call, Value};
use crate::types::Type::{self, F32, F64, I32, I64, V128};
use crate::types::{clause, constant, join, scratch_locals};
use crate::vector_operators::VECTOR_OPERATORS;

/// Enough calls that the eager modes run a function both interpreted and compiled.
const LEAST_CALLS: usize = 4;

/// Expressions that cannot trap share a function, as its results: a compile for each would take minutes.
const EXPRESSIONS_PER_FUNCTION: usize = 16;

/// A module of small functions, and the calls that try them.
#[derive(Default)]
struct Suite {
    functions: Vec<String>,
    calls: Vec<Call>,
}

impl Suite {
    /// Adds a function that returns `expressions`, and a call for each list of arguments.
    fn add(&mut self, parameters: &[Type], result: Type, expressions: &[String], arguments: &[Vec<Value>]) {
        // The name is all that a failure shows, so it is the code itself.
        let body = expressions.join(" ");
        let name = format!("{}: {body}", self.functions.len());
        let (parameters, results) = (clause("param", parameters), clause("result", &vec![result; expressions.len()]));
        let locals = scratch_locals(&[result]);
        self.functions.push(format!("(func (export {name:?}) {parameters} {results} {locals} {body})"));
        let arguments = arguments.iter().cycle().take(arguments.len().max(LEAST_CALLS));
        self.calls.extend(arguments.map(|arguments| Call::new(&name, arguments.clone())));
    }

    /// Adds `operator` on each list of operands, in each context that its result can appear in.
    fn add_uses(&mut self, operator: &Operator, operands: &[Vec<String>], parameters: &[Type], calls: &[Vec<Value>]) {
        let may_trap = operator.is_integer_division() || operator.is_trapping_conversion();
        for group in operands.chunks(if may_trap { 1 } else { EXPRESSIONS_PER_FUNCTION }) {
            let uses: Vec<String> = group.iter().flat_map(|operands| uses_of(operator, operands)).collect();
            self.add(parameters, operator.result, &uses, calls);
        }
    }

    fn add_operator(&mut self, operator: &Operator) {
        let types = &operator.operands[..];
        let inputs = edge_inputs(operator);
        let parameter = |index| format!("(local.get {index})");
        self.add_uses(operator, &[(0..types.len()).map(parameter).collect()], types, &inputs);

        let constants: Vec<Vec<String>> =
            inputs.iter().map(|input| input.iter().copied().map(constant).collect()).collect();
        self.add_uses(operator, &constants, &[], &[vec![]]);

        if let [left, right] = *types {
            let fixed = |ty| operand_constants(ty, operator).into_iter().map(constant);
            let mut mixed = Vec::from_iter(fixed(right).map(|edge| vec![parameter(0), edge]));
            if left == right {
                mixed.extend(fixed(left).map(|edge| vec![edge, parameter(0)]).chain([vec![parameter(0); 2]]));
            }
            self.add_uses(operator, &mixed, &[left], &singletons(operand_edges(left, operator.operand_shape())));
        }
    }

    fn check(self) {
        let text = format!(
            "(module (global $fallen (export \"fallen\") (mut i32) (i32.const 0)) {})",
            self.functions.concat()
        );
        let wasm = wat::parse_str(text).unwrap();
        let steps = oracle::record(&wasm, self.calls).unwrap();
        let runs = in_every_mode(|engine| {
            let module = Module::new(engine, &wasm).unwrap();
            Guest::new(Store::new(engine, ()), &module).unwrap().follow(&steps);
            module.tier_stats()
        });
        runs.iter().for_each(|(mode, stats)| mode.assert_compiled_as_promised(stats));
    }
}

/// An operation as a value and, if it can be one, as the condition of a select and of a branch in either sense.
fn uses_of(operator: &Operator, operands: &[String]) -> Vec<String> {
    let value = operator.apply(operands);
    if operator.result != I32 {
        return vec![canonical(operator, value)];
    }
    // The write keeps the branch from becoming a select.
    let fall_through = "(global.set $fallen (i32.add (global.get $fallen) (i32.const 1))) (i32.const 6)";
    vec![
        format!("(select (i32.const 3) (i32.const 4) {value})"),
        format!("(block (result i32) (drop (br_if 0 (i32.const 5) {value})) {fall_through})"),
        format!("(if (result i32) (i32.eqz {value}) (then (i32.const 7)) (else (i32.const 8)))"),
        value,
    ]
}

/// An operator that only moves bits must pass those of a NaN through as they are. Others may give any NaN.
fn canonical(operator: &Operator, value: String) -> String {
    let moves = ["abs", "neg", "copysign", "reinterpret", "splat", "_lane", "pmin", "pmax"];
    match operator.float_result_shape() {
        _ if moves.iter().any(|kind| operator.name.contains(kind)) => value,
        Some(shape) => shape.canonical(&value),
        None => operator.result.canonical(&value),
    }
}

/// Lists of operands in which every combination of edges comes up, in one lane or another.
fn edge_inputs(operator: &Operator) -> Vec<Vec<Value>> {
    let (first, shape) = (operator.operands[0], operator.operand_shape());
    match &operator.operands[1..] {
        [] if first == V128 => {
            singletons(rotations(shape, &[shape.lane_edges(), conversion_edges(shape.scalar)].concat()))
        }
        [] => singletons([first.edges(), conversion_edges(first)].concat()),
        others => {
            let firsts = operand_edges(first, shape).into_iter().step_by(if first == V128 { shape.lanes } else { 1 });
            others.iter().fold(singletons(firsts), |lists, &ty| {
                let extended = |edge| lists.iter().map(move |list| [list, &[edge][..]].concat());
                operand_edges(ty, shape).into_iter().flat_map(extended).collect()
            })
        }
    }
}

fn operand_edges(ty: Type, shape: Shape) -> Vec<Value> {
    if ty == V128 { rotations(shape, &shape.lane_edges()) } else { ty.edges() }
}

/// Rules look for constant vectors whose lanes are all the same, and treat each count of a lane shift in its own way.
fn operand_constants(ty: Type, operator: &Operator) -> Vec<Value> {
    let shape = operator.operand_shape();
    match ty {
        V128 => shape.lane_edges().into_iter().map(|edge| shape.pack(&[edge])).collect(),
        _ if operator.result == V128 && operator.name.contains(".sh") => {
            join(-1..=shape.lane_bits() as i32, [i32::MIN])
        }
        _ => ty.edges(),
    }
}

/// Vectors that put each of `values` in each lane.
fn rotations(shape: Shape, values: &[Value]) -> Vec<Value> {
    (0..values.len()).map(|start| shape.pack(&[&values[start..], values].concat())).collect()
}

/// Each power of two that bounds an integer type or a float's precision, with its neighbours, in both signs.
/// Conversions and rounding change their behaviour there.
fn conversion_edges(ty: Type) -> Vec<Value> {
    let powers = [-1, 0, 7, 15, 23, 24, 31, 32, 52, 53, 63, 64].map(|exponent| 2f64.powi(exponent));
    let around = |x: f64| match ty {
        F32 => join([(x as f32).next_down(), x as f32, (x as f32).next_up()], [x as f32 + 0.5, x as f32 - 1.0]),
        F64 => join([x.next_down(), x, x.next_up()], [x + 0.5, x - 1.0]),
        _ => [-1, 0, 1].map(|step| ty.number(x as i128 + step)).to_vec(),
    };
    let mut values: Vec<Value> = powers.into_iter().flat_map(|x| [x, -x]).flat_map(around).collect();
    if ty == I64 {
        // Just above a tie between two `f32`s: a conversion that rounds twice gets these wrong.
        values.extend([(1 << 60) + (1 << 36) + 1, i64::MIN + (1 << 39) + 1].map(Value::I64));
    }
    values
}

fn singletons(values: impl IntoIterator<Item = Value>) -> Vec<Vec<Value>> {
    values.into_iter().map(|value| vec![value]).collect()
}

fn check_operators_on(ty: Type) {
    let mut suite = Suite::default();
    OPERATORS.iter().filter(|operator| operator.operands[0] == ty).for_each(|operator| suite.add_operator(operator));
    suite.check();
}

#[test]
fn operators_on_i32() {
    check_operators_on(I32);
}

#[test]
fn operators_on_i64() {
    check_operators_on(I64);
}

#[test]
fn operators_on_f32() {
    check_operators_on(F32);
}

#[test]
fn operators_on_f64() {
    check_operators_on(F64);
}

/// Relaxed operators are left out, since Wasmi's answers may rightly differ.
fn check_operators_on_lanes(shapes: [Shape; 2]) {
    let mut suite = Suite::default();
    let is_wanted = |operator: &&Operator| !operator.is_relaxed() && shapes.contains(&operator.operand_shape());
    VECTOR_OPERATORS.iter().filter(is_wanted).for_each(|operator| suite.add_operator(operator));
    suite.check();
}

#[test]
fn operators_on_narrow_lanes() {
    check_operators_on_lanes([I8X16, I16X8]);
}

#[test]
fn operators_on_wide_lanes() {
    check_operators_on_lanes([I32X4, I64X2]);
}

#[test]
fn operators_on_float_lanes() {
    check_operators_on_lanes([F32X4, F64X2]);
}

#[test]
fn division_by_constants() {
    let mut rng = Rng::with_seed(0);
    let mut suite = Suite::default();
    for ty in [I32, I64] {
        let bits = ty.bits();
        let mut divisors: Vec<i128> = (2..130).collect();
        divisors.extend((8..bits).flat_map(|power| [-1, 0, 1].map(|step| (1 << power) + step)));
        divisors.extend((3..).map(|power| 10i128.pow(power)).take_while(|power| power >> bits == 0));
        divisors.extend((8..bits).map(|power| rng.i128(1 << (power - 1)..1 << power)));
        for magnitude in divisors {
            for divisor in [magnitude, -magnitude] {
                let operand = constant(ty.number(divisor));
                let divisions =
                    ["div_s", "div_u", "rem_s", "rem_u"].map(|name| format!("({ty}.{name} (local.get 0) {operand})"));
                suite.add(&[ty], ty, &divisions, &singletons(hard_dividends(ty, magnitude)));
            }
        }
    }
    suite.check();
}

/// A reciprocal that is slightly off first goes wrong beside the multiples of the divisor that are furthest from zero.
fn hard_dividends(ty: Type, divisor: i128) -> Vec<Value> {
    let half = 1 << (ty.bits() - 1);
    let limits = [0, divisor, -divisor, half - 1, -half, 2 * half - 1];
    let multiples = limits.map(|limit| limit / divisor * divisor);
    multiples.into_iter().flat_map(|x| [x - 1, x, x + 1]).chain([half - 1, -half]).map(|x| ty.number(x)).collect()
}
