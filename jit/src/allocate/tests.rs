//! Which moves and spills are left in the code, and that the checker catches a wrong allocation.

use super::*;
use crate::graph::{Graph, Op};
use crate::machine::MachineOp;
use crate::operator::Type;
use crate::schedule::Schedule;
use crate::select::select;
use crate::simplify::tests::irreducible_loop;
use crate::testing::Fixture;

pub struct Allocated {
    pub cfg: Cfg,
    pub code: MachineCode,
    demands: Demands,
    pub webs: Webs,
    pub allocation: Allocation,
}

impl Allocated {
    pub fn new(fixture: &Fixture) -> Allocated {
        Self::of_graph(fixture, fixture.simplified().graph)
    }

    fn of_graph(fixture: &Fixture, mut graph: Graph) -> Allocated {
        let schedule = Schedule::new(&mut graph);
        schedule.verify(&graph).unwrap();
        let (code, cfg) = (select(&fixture.request(), &graph, &schedule), schedule.cfg);
        let (demands, mut webs) = (Demands::new(&code, &cfg).unwrap(), Webs::singletons(&code));
        webs.coalesce(&code, &cfg, &demands);
        let allocated = Allocated { allocation: allocate(&code, &cfg, &demands, &webs), cfg, code, demands, webs };
        allocated.check().unwrap();
        allocated
    }

    fn check(&self) -> Result<(), String> {
        check(&self.code, &self.cfg, &self.demands, &self.allocation)
    }

    /// The moves in the blocks that run at least this often.
    fn moves_from(&self, frequency: f32) -> Vec<Move> {
        let blocks = self.cfg.blocks.ids().filter(|&block| self.cfg.frequency(block) >= frequency);
        blocks
            .flat_map(|block| self.code.insts_of(block))
            .flat_map(|inst| self.allocation.moves[inst].to_vec())
            .collect()
    }

    fn moves_in_loops(&self) -> Vec<Move> {
        self.moves_from(2.0)
    }
}

fn touches_slot(step: &Move) -> bool {
    matches!(step, Move::Copy { from: Location::Slot(_), .. } | Move::Copy { to: Location::Slot(_), .. })
}

#[test]
fn both_arms_compute_straight_into_the_phi() {
    let fixture = Fixture::new(
        "(if (result i32) (local.get $c) (then (i32.add (local.get $a) (i32.const 1))) (else (i32.add (local.get $b) (i32.const 2))))",
    );
    assert_eq!(Allocated::new(&fixture).moves_from(0.0), []);
}

#[test]
fn a_counter_whose_old_value_is_needed_after_the_loop_keeps_one_move() {
    let body = |result: &str| {
        format!(
            "(loop (local.set $y (local.get $x))
               (br_if 0 (i32.lt_u (local.tee $x (i32.add (local.get $x) (i32.const 1))) (local.get $a))))
             (local.get {result})"
        )
    };
    assert_eq!(Allocated::new(&Fixture::new(&body("$y"))).moves_in_loops().len(), 1);
    assert_eq!(Allocated::new(&Fixture::new(&body("$x"))).moves_in_loops(), []);
}

#[test]
fn an_increment_waits_for_the_last_use_of_the_old_value() {
    let fixture = Fixture::new(
        "(loop (local.set $y (i32.add (local.get $x) (i32.const 4)))
           (i32.store (local.get $x) (local.get $b))
           (br_if 0 (i32.lt_u (local.tee $x (local.get $y)) (local.get $a))))
         (local.get $b)",
    );
    assert_eq!(Allocated::new(&fixture).moves_in_loops(), []);
}

#[test]
fn values_that_trade_places_are_swapped() {
    let fixture = Fixture::new(
        "(loop (local.get $a) (local.set $a (local.get $b)) (local.set $b) (br_if 0 (i32.load (local.get $a)))) (local.get $b)",
    );
    assert!(matches!(Allocated::new(&fixture).moves_in_loops()[..], [Move::Swap(..)] | []));
}

#[test]
fn a_rare_call_spills_only_on_its_own_path() {
    let fixture = Fixture::new(
        "(loop (if (i32.load (local.get $x)) (then (drop (call $callee (local.get $x)))))
           (local.set $y (i32.add (i32.mul (local.get $y) (local.get $b)) (local.get $c)))
           (br_if 0 (i32.lt_u (local.tee $x (i32.add (local.get $x) (i32.const 4))) (local.get $a))))
         (local.get $y)",
    );
    let allocated = Allocated::new(&fixture.profiled(10, &[[99_999, 1], [99_990, 10]]));
    assert_eq!(allocated.moves_in_loops(), []);
    assert!(allocated.moves_from(0.0).iter().any(touches_slot));
}

#[test]
fn values_in_a_loop_that_calls_stay_in_callee_saved_registers() {
    let fixture = Fixture::new(
        "(loop (local.set $y (i32.add (local.get $y) (call $callee (local.get $x))))
           (br_if 0 (i32.lt_u (local.tee $x (i32.add (local.get $x) (i32.const 1))) (local.get $a))))
         (local.get $y)",
    );
    assert!(!Allocated::new(&fixture).moves_in_loops().iter().any(touches_slot));
}

#[test]
fn an_early_return_saves_no_registers() {
    let fixture = Fixture::new(
        "(if (local.get $c) (then
           (loop (br_if 0 (i32.lt_u (local.tee $x (i32.add (local.get $x) (call $callee (local.get $b)))) (local.get $a))))))
         (local.get $x)",
    );
    let allocated = Allocated::new(&fixture.profiled(1000, &[[900, 100], [300, 100]]));
    assert!(allocated.moves_from(0.0).iter().any(touches_slot));
    assert!(!allocated.moves_from(0.8).iter().any(touches_slot));
}

#[test]
fn a_cycle_with_two_entries_is_scheduled_and_allocated() {
    let nodes = irreducible_loop(|nodes| nodes.add(Op::Projection(2), Some(Type::I32), &[Graph::START]));
    let allocated = Allocated::of_graph(&Fixture::new("(local.get $a)"), nodes.graph);
    let is_second_entry = |block| {
        allocated.cfg.predecessors[block]
            .iter()
            .any(|&from| from >= block && !allocated.cfg.dominators.dominates(block, from))
    };
    assert!(allocated.cfg.blocks.ids().any(is_second_entry));
}

#[test]
fn the_checker_misses_no_move_that_is_left_out() {
    let fixture = Fixture::new(
        "(loop (local.set $y (i32.div_u (local.get $y) (call $callee (local.get $c))))
           (local.get $a) (local.set $a (local.get $b)) (local.set $b) (br_if 0 (local.get $y)))
         (i32.add (local.get $a) (local.get $y))",
    );
    let mut allocated = Allocated::new(&fixture);
    let moves = &allocated.allocation.moves;
    let all: Vec<(InstId, Move)> =
        allocated.code.insts.ids().flat_map(|inst| moves[inst].iter().map(move |&step| (inst, step))).collect();
    assert!(all.len() > 4);
    for left_out in 0..all.len() {
        let mut rest = all.clone();
        let missing = rest.remove(left_out);
        allocated.allocation.moves = Groups::new(allocated.code.insts.len(), &rest);
        assert!(allocated.check().is_err(), "{missing:?}");
    }
}

#[test]
fn the_checker_finds_a_result_in_the_register_of_a_late_use() {
    let mut allocated = Allocated::new(&Fixture::new("(i32.sub (local.get $a) (local.get $b))"));
    let subtraction = allocated.code.insts.values().find(|inst| matches!(inst.op, MachineOp::Binary(..))).unwrap();
    let [_, right, result] = &mut allocated.allocation.locations[subtraction.operands.range()] else { unreachable!() };
    *result = *right;
    assert!(allocated.check().unwrap_err().contains("constraint"));
}
