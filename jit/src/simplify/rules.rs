//! Which rules are tried on which node, in order.
//!
//! A rule returns a node to use in place of the one that it is given. For an effect, that is the node for its value,
//! and the effect itself leaves the control chain. A rule that edits a pinned node where it is returns that node.

use super::{
    Simplifier, arithmetic, bits, choice, comparison, control, diamond, division, float, memory, phi, split, vector,
    vector_bits, vector_bytes, vector_masks,
};
use crate::graph::{NodeId, Op};
use crate::operator::BinaryOp::*;
use crate::operator::{Unary, VectorKind};

pub struct Rule {
    pub name: &'static str,
    pub apply: fn(&mut Simplifier, NodeId) -> Option<NodeId>,
}

pub type RuleSet = fn(Op) -> &'static [Rule];

macro_rules! rules {
    ($($theme:ident::$rule:ident),* $(,)?) => {
        &[$(Rule { name: stringify!($rule), apply: $theme::$rule }),*]
    };
}

/// The rules that look only at what a node is computed from, and so can run while the graph is being built.
pub fn local(op: Op) -> &'static [Rule] {
    macro_rules! binary {
        ($($rest:tt)*) => { rules![arithmetic::fold_constant, arithmetic::order_operands, $($rest)*] };
    }
    macro_rules! integer {
        ($($rest:tt)*) => { binary![arithmetic::drop_identity, $($rest)*] };
    }
    match op {
        Op::Binary(Add) => integer![arithmetic::combine_constants, arithmetic::cancel_terms],
        Op::Binary(Sub) => integer![arithmetic::subtract_constant, arithmetic::cancel_terms, bits::absolute_by_mask],
        Op::Binary(Mul) => integer![arithmetic::multiply_by_power_of_two],
        Op::Binary(And) => integer![
            bits::drop_redundant_mask,
            arithmetic::combine_constants,
            comparison::merge_comparisons,
            choice::select_by_mask,
        ],
        Op::Binary(Or) => integer![arithmetic::combine_constants, comparison::merge_comparisons, bits::form_rotation],
        Op::Binary(Xor) => integer![arithmetic::combine_constants, comparison::invert_comparison],
        Op::Binary(Shl | Shr(_)) => integer![bits::drop_count_mask, bits::combine_shifts, bits::extend_by_shifts],
        Op::Binary(Rotl | Rotr) => integer![bits::drop_count_mask],
        Op::Binary(FAdd | FSub) => binary![float::absorb_negation, float::drop_neutral_operand],
        Op::Binary(FMul) => binary![float::absorb_negation, float::drop_neutral_operand, float::double_by_adding],
        Op::Binary(FDiv) => binary![float::divide_by_power_of_two],
        Op::Binary(FMin | FMax) => binary![float::bound_by_comparing],
        Op::Binary(_) => binary![],
        Op::Unary(unary) if unary.from.is_float() && unary.to.is_float() => {
            rules![arithmetic::fold_constant, float::drop_sign_change, float::compute_in_single_precision]
        }
        Op::Unary(_) => rules![arithmetic::fold_constant, bits::undo_extension, bits::drop_redundant_extension],
        Op::Compare(..) => rules![
            arithmetic::fold_constant,
            comparison::constant_to_right,
            comparison::test_boolean,
            comparison::compare_with_itself,
            comparison::compare_choice,
        ],
        Op::Select(_) => rules![
            choice::decide_select,
            choice::select_on_value,
            choice::choose_between_equals,
            choice::add_condition,
            choice::absolute_value,
        ],
        Op::Vector(op) => on_vectors(op.kind),
        Op::Truncate(_) => rules![arithmetic::fold_constant],
        Op::Divide(_) => rules![arithmetic::fold_constant, division::divide_by_constant],
        Op::Load(_) => rules![memory::look_past_store, memory::forward_store, memory::reuse_earlier_effect],
        Op::Store(_) => rules![memory::drop_silent_store],
        Op::Check(_) => rules![control::drop_passing_check, memory::reuse_earlier_effect],
        Op::If | Op::Switch(_) => rules![control::decide_branch],
        Op::Region => rules![control::dissolve_region],
        Op::Phi => rules![phi::single_value, phi::single_value_in_cycle],
        _ => &[],
    }
}

fn on_vectors(kind: VectorKind) -> &'static [Rule] {
    use VectorKind::*;
    macro_rules! moving_bytes {
        ($($rest:tt)*) => { rules![vector_bytes::simplify_shuffle, vector_bytes::compose_shuffles, $($rest)*] };
    }
    match kind {
        Shuffle | RelaxedSwizzle | Shl | Shr(_) => moving_bytes![],
        Swizzle => moving_bytes![vector_bits::skip_impossible_case],
        And => moving_bytes![
            vector::vector_constant_to_right,
            vector_bits::drop_vector_mask,
            vector_masks::absorb_inversion
        ],
        Or => moving_bytes![vector::vector_constant_to_right],
        Extend(..) => moving_bytes![vector_bits::skip_impossible_case, vector::merge_extensions],
        Splat | Replace(_) => moving_bytes![vector::fold_lanes],
        ZeroFill => rules![vector::fold_lanes],
        Extract(..) => rules![vector::fold_lanes, vector::extract_scalar, vector_bytes::extract_from_source],
        Not => rules![vector_masks::invert_mask, vector_masks::step_past_limit],
        AndNot | Blend => rules![vector_masks::absorb_inversion],
        Bitselect => moving_bytes![vector_masks::absorb_inversion, vector_masks::select_whole_lanes],
        Compare(_) => rules![vector::vector_constant_to_right, vector_masks::expose_negation],
        AnyTrue | AllTrue => rules![vector_masks::test_by_bitmask],
        Convert(_) => rules![vector_bits::skip_impossible_case],
        FractionMul => rules![vector::vector_constant_to_right, vector_bits::skip_impossible_case],
        ExtendMul(..) => rules![vector::split_widening_product],
        Mul => rules![vector::vector_constant_to_right, vector::multiply_by_dot],
        _ => rules![vector::vector_constant_to_right],
    }
}

/// The rules that must know all of a node's users, or that look further up than a change can wake them from.
pub fn global(op: Op) -> &'static [Rule] {
    match op {
        Op::Region => rules![control::flatten_regions, diamond::remove_empty_diamond],
        Op::Loop { .. } => rules![control::remove_empty_loop],
        Op::Phi => rules![phi::sink_conversion],
        Op::Unary(Unary::ZERO_EXTEND) => rules![bits::undo_extension],
        Op::Compare(..) => rules![comparison::compare_without_offset],
        Op::Select(_) => rules![choice::clip_after_converting],
        Op::Load(_) => rules![
            memory::look_past_store,
            memory::drop_unused_load,
            memory::load_through_phi,
            memory::choose_between_loads
        ],
        Op::Store(_) => rules![memory::drop_overwritten_store],
        _ => &[],
    }
}

/// The rules that bring constants to the branches after a merge, for those to be threaded.
pub fn phi_splitting(op: Op) -> &'static [Rule] {
    match op {
        Op::Phi => rules![split::split_operation, split::split_choice],
        _ => &[],
    }
}

/// These would hide constants from threading, so they run after it.
pub fn diamonds(op: Op) -> &'static [Rule] {
    match op {
        Op::Region => rules![diamond::collapse_diamond],
        _ => &[],
    }
}

/// The rules that trade work for a branch that the profile says is easy to predict.
pub fn branches(op: Op) -> &'static [Rule] {
    match op {
        Op::If => rules![control::branch_on_each_condition],
        _ => &[],
    }
}

/// These would hide strides from the passes on loops, or shuffles and shifts from other rules, so they run last.
pub fn strength_reduction(op: Op) -> &'static [Rule] {
    match op {
        Op::Binary(Mul) => rules![arithmetic::multiply_by_shifting],
        Op::Vector(_) => rules![
            vector_bytes::split_shuffle,
            vector::prepare_shift_count,
            vector::prepare_indexes,
            vector_bits::multiply_small_lanes
        ],
        Op::Store(_) => rules![vector::store_lane_as_float],
        _ => &[],
    }
}
