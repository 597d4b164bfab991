//! Comparisons, as sets of the ways that two values can relate.

use super::Sign::{Signed, Unsigned};
use super::{Sign, Type};

/// A comparison. The set is closed under negation, which for floats needs the `FNot` forms: they hold for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt(Sign),
    Le(Sign),
    Gt(Sign),
    Ge(Sign),
    FEq,
    FNe,
    FLt,
    FLe,
    FGt,
    FGe,
    FNotLt,
    FNotLe,
    FNotGt,
    FNotGe,
    /// Less or greater.
    FApart,
    FNotApart,
    /// Neither operand is a NaN.
    FOrdered,
    FUnordered,
}

/// Some of the ways that two values can relate. Unequal integers have a signed and an unsigned order, in any pairing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcomes(u8);

impl Outcomes {
    pub const NONE: Outcomes = Outcomes(0);
    pub const EQUAL: Outcomes = Outcomes(1);
    const UNORDERED: Outcomes = Outcomes(2);

    /// All that values of `ty` can have.
    pub fn all(ty: Type) -> Outcomes {
        let (equal, unequal) =
            if ty.is_float() { (Condition::FEq, Condition::FNe) } else { (Condition::Eq, Condition::Ne) };
        equal.outcomes() | unequal.outcomes()
    }

    pub fn includes(self, other: Outcomes) -> bool {
        self & other == other
    }

    /// The outcome of `condition`, if it is the same for all of these.
    pub fn decide(self, condition: Condition) -> Option<bool> {
        let holds = condition.outcomes().includes(self);
        (holds || self & condition.outcomes() == Outcomes::NONE).then_some(holds)
    }
}

impl std::ops::BitAnd for Outcomes {
    type Output = Outcomes;

    fn bitand(self, other: Outcomes) -> Outcomes {
        Outcomes(self.0 & other.0)
    }
}

impl std::ops::BitOr for Outcomes {
    type Output = Outcomes;

    fn bitor(self, other: Outcomes) -> Outcomes {
        Outcomes(self.0 | other.0)
    }
}

impl Condition {
    const ON_INTEGERS: [Condition; 10] = {
        use Condition::*;
        [Eq, Ne, Lt(Signed), Le(Signed), Gt(Signed), Ge(Signed), Lt(Unsigned), Le(Unsigned), Gt(Unsigned), Ge(Unsigned)]
    };
    const ON_FLOATS: [Condition; 14] = {
        use Condition::*;
        [FEq, FNe, FLt, FLe, FGt, FGe, FNotLt, FNotLe, FNotGt, FNotGe, FApart, FNotApart, FOrdered, FUnordered]
    };

    /// All that compare values of `ty`.
    pub fn all(ty: Type) -> &'static [Condition] {
        if ty.is_float() { &Condition::ON_FLOATS } else { &Condition::ON_INTEGERS }
    }

    /// Those for which it holds.
    pub fn outcomes(self) -> Outcomes {
        use Condition::*;
        const EQUAL: u8 = Outcomes::EQUAL.0;
        const UNORDERED: u8 = Outcomes::UNORDERED.0;
        let less = |sign| if sign == Signed { 0b0011 << 2 } else { 0b0101 << 2 };
        let greater = |sign| less(sign) ^ 0b1111 << 2;
        let (below, above) = (less(Signed), greater(Signed));
        Outcomes(match self {
            Eq | FEq => EQUAL,
            Ne | FApart => below | above,
            Lt(sign) => less(sign),
            Le(sign) => less(sign) | EQUAL,
            Gt(sign) => greater(sign),
            Ge(sign) => greater(sign) | EQUAL,
            FLt => below,
            FLe => below | EQUAL,
            FGt => above,
            FGe => above | EQUAL,
            FOrdered => below | above | EQUAL,
            _ => self.negated().outcomes().0 ^ (below | above | EQUAL | UNORDERED),
        })
    }

    /// The comparison of values of `ty` that holds for exactly these.
    pub fn with_outcomes(outcomes: Outcomes, ty: Type) -> Option<Condition> {
        Condition::all(ty).iter().copied().find(|condition| condition.outcomes() == outcomes)
    }

    /// The condition that holds exactly when this one does not.
    pub fn negated(self) -> Condition {
        use Condition::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Lt(sign) => Ge(sign),
            Le(sign) => Gt(sign),
            Gt(sign) => Le(sign),
            Ge(sign) => Lt(sign),
            FEq => FNe,
            FNe => FEq,
            FLt => FNotLt,
            FLe => FNotLe,
            FGt => FNotGt,
            FGe => FNotGe,
            FNotLt => FLt,
            FNotLe => FLe,
            FNotGt => FGt,
            FNotGe => FGe,
            FApart => FNotApart,
            FNotApart => FApart,
            FOrdered => FUnordered,
            FUnordered => FOrdered,
        }
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Condition {
        use Condition::*;
        match self {
            Eq | Ne | FEq | FNe | FApart | FNotApart | FOrdered | FUnordered => self,
            Lt(sign) => Gt(sign),
            Le(sign) => Ge(sign),
            Gt(sign) => Lt(sign),
            Ge(sign) => Le(sign),
            FLt => FGt,
            FLe => FGe,
            FGt => FLt,
            FGe => FLe,
            FNotLt => FNotGt,
            FNotLe => FNotGe,
            FNotGt => FNotLt,
            FNotGe => FNotLe,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_say_exactly_which_conditions_imply_which() {
        let floats = [0.0, 1.0, f64::NAN].map(f64::to_bits);
        for (ty, values) in [(Type::I64, [0, 1, u64::MAX]), (Type::F64, floats)] {
            let pairs = || values.into_iter().flat_map(|x| values.map(|y| (x, y)));
            for (&known, &asked) in
                Condition::all(ty).iter().flat_map(|a| Condition::all(ty).iter().map(move |b| (a, b)))
            {
                let seen: Vec<bool> =
                    pairs().filter(|&(x, y)| known.evaluate(ty, x, y)).map(|(x, y)| asked.evaluate(ty, x, y)).collect();
                let agreed = seen.iter().all(|&holds| holds == seen[0]).then_some(seen[0]);
                assert_eq!(known.outcomes().decide(asked), agreed, "{known:?} {asked:?}");
            }
        }
    }
}
