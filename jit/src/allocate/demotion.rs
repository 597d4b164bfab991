//! The simplest way out of SSA form, as a reference for coalescing and allocation.
//!
//! Demotion gives each phi a private variable, which each predecessor writes and the top of its block reads once. That
//! needs no liveness and no parallel copies. Here paths through the machine code are run on names: with demoted phis,
//! with a variable for each web, and with the allocation's moves. Each operand must see the same run of the same
//! definition in all three.

use fastrand::Rng;
use hashbrown::HashMap;

use super::tests::Allocated;
use super::{Location, Move};
use crate::ids::IdVec;
use crate::machine::{Constant, InstId, MachineOp, Role, Value};
use crate::schedule::{BlockId, Cfg};
use crate::testing::Fixture;

const PATHS: u64 = 16;
const LONGEST_PATH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Name {
    Constant(Constant),
    /// The value as it was defined at this step of the path.
    Definition(Value, usize),
}

/// What the operands along a path saw, and how many copies were made on the way.
#[derive(Default)]
struct Trace {
    seen: Vec<(InstId, Option<Name>)>,
    copies: usize,
}

type Variables = IdVec<Value, Option<Name>>;

impl Allocated {
    fn paths(&self) -> impl Iterator<Item = Vec<BlockId>> {
        (0..PATHS).map(|seed| {
            let mut random = Rng::with_seed(seed);
            let next = |&block: &BlockId| random.choice(&self.cfg.successors[block]).copied();
            std::iter::successors(Some(Cfg::ENTRY), next).take(LONGEST_PATH).collect()
        })
    }

    fn read(&self, variables: &Variables, value: Value, variable: Value) -> Option<Name> {
        self.code.constant(value).map(Name::Constant).or(variables[variable])
    }

    /// Runs all of `block` but its phis and its jump, with each value in its `home`.
    fn run_block(
        &self,
        (step, block): (usize, BlockId),
        variables: &mut Variables,
        home: impl Fn(Value) -> Value,
        trace: &mut Trace,
    ) {
        for inst in self.code.insts_of(block).filter(|&inst| self.code.insts[inst].op != MachineOp::Jump) {
            let operands = self.code.operands_of(inst);
            for operand in operands.iter().filter(|operand| operand.is_use()) {
                trace.seen.push((inst, self.read(variables, operand.value, home(operand.value))));
            }
            for operand in operands.iter().filter(|operand| operand.role == Role::Def) {
                variables[home(operand.value)] = Some(Name::Definition(operand.value, step));
            }
        }
    }

    fn run_demoted(&self, path: &[BlockId]) -> Trace {
        let (mut trace, mut variables) = (Trace::default(), Variables::filled(None, self.code.values.len()));
        let mut private = variables.clone();
        for (step, &block) in path.iter().enumerate() {
            for &phi in &self.code.blocks[block].phis {
                variables[phi] = private[phi];
                trace.copies += 1;
            }
            self.run_block((step, block), &mut variables, |value| value, &mut trace);
            for (input, phi) in self.code.phi_copies(&self.cfg, block) {
                private[phi] = self.read(&variables, input, input);
                trace.copies += 1;
            }
        }
        trace
    }

    fn run_in_webs(&self, path: &[BlockId], web: impl Fn(Value) -> Value) -> Trace {
        let (mut trace, mut variables) = (Trace::default(), Variables::filled(None, self.code.values.len()));
        for (step, &block) in path.iter().enumerate() {
            self.run_block((step, block), &mut variables, &web, &mut trace);
            let before = variables.clone();
            for (input, phi) in self.code.phi_copies(&self.cfg, block).filter(|&(input, phi)| web(input) != web(phi)) {
                variables[web(phi)] = self.read(&before, input, web(input));
                trace.copies += 1;
            }
        }
        trace
    }

    fn run_allocated(&self, path: &[BlockId]) -> Trace {
        let (mut trace, mut held) = (Trace::default(), HashMap::new());
        let read = |held: &HashMap<Location, Option<Name>>, location| match location {
            Location::Constant(constant) => Some(Name::Constant(constant)),
            _ => held.get(&location).copied().flatten(),
        };
        for (step, inst) in
            path.iter().enumerate().flat_map(|(step, &block)| self.code.insts_of(block).map(move |inst| (step, inst)))
        {
            for &made in &self.allocation.moves[inst] {
                match made {
                    Move::Copy { from, to, .. } => _ = held.insert(to, read(&held, from)),
                    Move::Swap(a, b) => {
                        let [a, b] = [a, b].map(Location::Reg);
                        held.extend([(a, read(&held, b)), (b, read(&held, a))]);
                    }
                }
                trace.copies += 1;
            }
            let instruction = self.code.insts[inst];
            let operands =
                || instruction.operands.range().map(|at| (self.code.operands[at], self.allocation.locations[at]));
            if instruction.op != MachineOp::Jump {
                trace
                    .seen
                    .extend(operands().filter(|(operand, _)| operand.is_use()).map(|(_, at)| (inst, read(&held, at))));
            }
            held.extend(instruction.clobbers.iter().map(|reg| (Location::Reg(reg), None)));
            for (operand, at) in operands().filter(|(operand, _)| !operand.is_use()) {
                held.insert(at, Some(Name::Definition(operand.value, step)));
            }
        }
        trace
    }

    /// Returns the copies that were made over all paths: with demotion, between webs, and by the allocation.
    fn assert_agrees_with_demotion(&self, body: &str) -> [usize; 3] {
        self.paths().fold([0; 3], |totals, path| {
            let traces = [
                self.run_demoted(&path),
                self.run_in_webs(&path, |value| self.webs.of(value)),
                self.run_allocated(&path),
            ];
            let [demoted, coalesced, allocated] = &traces;
            assert!(demoted.seen.iter().all(|(_, name)| name.is_some()), "an undefined value on {path:?} of {body}");
            assert!(coalesced.seen == demoted.seen, "the webs differ on {path:?} of {body}");
            assert!(allocated.seen == demoted.seen, "the allocation differs on {path:?} of {body}");
            assert!(coalesced.copies <= demoted.copies, "coalescing adds copies on {path:?} of {body}");
            std::array::from_fn(|way| totals[way] + traces[way].copies)
        })
    }
}

/// The old value of a phi is needed after its next one has been computed.
const LOST_COPY: &str = "loop a =y a #1 add local.tee $a b lt_u br_if 0 end y";
/// Two phis are each other's inputs.
const SWAP: &str = "loop a b =a =b a load br_if 0 end b";

#[test]
fn the_lost_copy_and_the_swap_agree_with_demotion() {
    for body in [LOST_COPY, SWAP] {
        let [demoted, coalesced, allocated] = Allocated::new(&Fixture::short(body)).assert_agrees_with_demotion(body);
        assert!(
            0 < coalesced && coalesced < demoted && allocated < demoted,
            "{body}: {demoted}, {coalesced}, {allocated}"
        );
    }
}

#[test]
fn joining_two_webs_that_interfere_is_caught() {
    for body in [LOST_COPY, SWAP] {
        let allocated = Allocated::new(&Fixture::short(body));
        let Allocated { cfg, code, webs, .. } = &allocated;
        let mut copies = cfg.blocks.ids().flat_map(|block| code.phi_copies(cfg, block));
        let (input, phi) = copies.find(|&(input, phi)| webs.of(input) != webs.of(phi)).expect("a copy has to stay");
        let joined = |value| webs.of(if webs.of(value) == webs.of(input) { phi } else { value });
        let differs =
            |path: Vec<BlockId>| allocated.run_in_webs(&path, joined).seen != allocated.run_demoted(&path).seen;
        assert!(allocated.paths().any(differs), "{body}");
    }
}

/// A few statements that shuffle and combine the first `variables` of `$v0`, `$v1` and so on.
fn random_statements(random: &mut Rng, variables: usize, depth: u32) -> String {
    let statement = |random: &mut Rng| {
        let [first, second, third] = [(); 3].map(|()| format!("$v{}", random.usize(..variables)));
        let inner = |random: &mut Rng| random_statements(random, variables, depth - 1);
        match random.u32(..if depth == 0 { 6 } else { 11 }) {
            0 => format!("local.get {first} local.set {second}"),
            1 => format!("local.get {first} local.get {second} local.set {first} local.set {second}"),
            2 => format!("local.get {first} local.get {second} sub local.set {third}"),
            3 => format!("local.get {first} #1 add local.set {first}"),
            4 => format!("#{} local.set {first}", random.u8(..)),
            5 => format!("local.get {first} call $callee local.set {second}"),
            6 | 7 => format!("loop {} local.get {first} load br_if 0 end", inner(random)),
            8 => format!("loop {} a load br_if 0 {} b load br_if 0 end", inner(random), inner(random)),
            9 => format!("block {} local.get {first} load br_if 0 {} end", inner(random), inner(random)),
            _ => format!("local.get {first} load if {} else {} end", inner(random), inner(random)),
        }
    };
    (0..random.usize(2..5)).map(|_| statement(random) + " ").collect()
}

#[test]
fn random_functions_agree_with_demotion() {
    let (mut demoted, mut coalesced) = (0, 0);
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let variables = random.usize(2..20);
        let for_each = |text: &str| (0..variables).map(|n| text.replace('%', &n.to_string())).collect::<String>();
        let [locals, start, end] = ["(local $v% i32) ", "c load offset=% =v% ", "local.get $v% sub "].map(for_each);
        let body = format!("{locals} {start} {} a {end}", random_statements(&mut random, variables, 3));
        let copies = Allocated::new(&Fixture::short(&body)).assert_agrees_with_demotion(&body);
        (demoted, coalesced) = (demoted + copies[0], coalesced + copies[1]);
    }
    // With no two values in one web it would be half.
    assert!(coalesced > 0 && 4 * coalesced < demoted, "{coalesced} copies against {demoted}");
}
