//! Terms, each a product of functions of axes, and the blocks in which they are offered.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::axis::{Axis, Function};

/// Factors, each an axis and a function of it. The empty product is the intercept.
pub type Term = SmallVec<[(usize, Function); 2]>;

/// The highest frequency in the block of each order. Orders 0 and 1 are linear, on the raw and on
/// the even scale.
pub const FREQUENCIES: [usize; 15] = [0, 0, 1, 2, 3, 5, 7, 10, 13, 17, 22, 29, 38, 50, 64];
/// The order that holds a single axis's square, and the logarithms of the distances to its edges.
pub const POWERS: usize = FREQUENCIES.len();

/// The terms of one order on a set of axes: a shell of the tensor product of their cosines.
pub fn block(axes: &[Arc<Axis>], set: &[usize], order: usize) -> Vec<Term> {
    // An index's line is in the fit already. It, or the first cosine, which is nearly straight, would stand
    // in for the terms that make it up.
    if let [at] = *set
        && axes[at].is_index()
        && !(3..POWERS).contains(&order)
        && order > 0
    {
        return Vec::new();
    }
    if order == POWERS {
        let (at, scale) = (set[0], axes[set[0]].scale.as_ref());
        let ends = (0..2).filter(|&end| scale.is_some_and(|scale| scale.edges[end].is_some()));
        let logs = ends.map(|end| smallvec![(at, Function::Log(end))]);
        let square = axes[at].curves().then(|| smallvec![(at, Function::Raw); 2]);
        return logs.chain(square).collect();
    }
    if order == 1 && !set.iter().any(|&at| axes[at].bends()) {
        return Vec::new();
    }
    if let ([at], 2..) = (set, order) {
        let top = if axes[*at].curves() {
            FREQUENCIES[order].min(axes[*at].resolution)
        } else {
            0
        };
        return (FREQUENCIES[order - 1] + 1..=top)
            .map(|k| smallvec![(*at, Function::Cosine(k))])
            .collect();
    }
    // Each factor adds k^2 - 1 to the squared frequency, and a linear one counts as k = 1.
    let top = FREQUENCIES[order];
    let mut terms = vec![(Term::new(), 1)];
    for &at in set {
        let linear = axes[at]
            .linear(order > 0)
            .into_iter()
            .map(|function| (function, 0));
        let highest = if axes[at].curves() {
            top.min(axes[at].resolution)
        } else {
            0
        };
        let factors =
            Vec::from_iter(linear.chain((1..=highest).map(|k| (Function::Cosine(k), k * k - 1))));
        let longer = terms.iter().flat_map(|(term, square)| {
            let fitting = factors
                .iter()
                .filter(move |factor| square + factor.1 <= (top * top).max(1));
            fitting.map(move |&(function, more)| {
                (
                    term.iter().copied().chain([(at, function)]).collect(),
                    square + more,
                )
            })
        });
        terms = longer.collect();
    }
    let is_wave = |term: &Term| {
        term.iter()
            .any(|factor| matches!(factor.1, Function::Cosine(_)))
    };
    terms.retain(|(term, square)| {
        order < 2 || is_wave(term) && *square > FREQUENCIES[order - 1].pow(2)
    });
    terms.into_iter().map(|(term, _)| term).collect()
}
