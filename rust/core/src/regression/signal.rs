//! How much of the residuals some terms would explain.

use std::iter::Sum;
use std::ops::Add;

/// A prefix of rungs pays this much more in normal score for each choice of where it ends.
const CHOICE_PENALTY: f64 = 0.3;
/// Strong signal leaks this share into later rungs, which are not quite orthogonal to it.
const LEAK: f64 = 0.04;

/// A sum of squares in units of the noise, and its mean if there is nothing to explain.
#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub explained: f64,
    pub expected: f64,
}

impl Add for Signal {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            explained: self.explained + other.explained,
            expected: self.expected + other.expected,
        }
    }
}

impl Sum for Signal {
    fn sum<I: Iterator<Item = Self>>(signals: I) -> Self {
        signals.fold(Self::default(), Add::add)
    }
}

impl Signal {
    pub fn excess(self) -> f64 {
        self.explained - self.expected
    }

    /// The Wilson-Hilferty normal score of a chi-square.
    pub fn score(self) -> f64 {
        if self.excess() <= 0.0 {
            return 0.0;
        }
        let variance = 2.0 / (9.0 * self.expected);
        ((self.explained / self.expected).cbrt() - 1.0 + variance) / variance.sqrt()
    }
}

/// The number of rungs up to the last stretch of them that shows signal, and their excess.
pub fn best_prefix(rungs: &[Signal], threshold: f64, negligible: f64) -> Option<(usize, f64)> {
    let (mut best, mut total, mut pending) = (None, Signal::default(), Signal::default());
    for (index, &rung) in rungs.iter().enumerate() {
        (total, pending) = (total + rung, pending + rung);
        let needed = threshold + if index == 0 { 0.0 } else { CHOICE_PENALTY };
        if pending.excess() > negligible.max(LEAK * total.excess()).max(1.0)
            && pending.score().max(rung.score() - CHOICE_PENALTY) > needed
        {
            (best, pending) = (Some((index + 1, total.excess())), Signal::default());
        }
    }
    best
}
