//! A whole staircase in place of an axis's many terms. Its steps hide each other, so that no cusp shows.

use std::sync::Arc;

use super::steps::{self, HALVINGS, MAX_STEPS, PLACES, peaks, steps_on, value_at};
use super::{Look, Profile, Stock, search_cost};
use crate::learn::Targets;
use crate::learn::criterion::threshold;
use crate::learn::scan::{Sums, merged};
use crate::numeric::linalg::dot;

/// A split must gain this many times a step's cost, since noise of uneven spread makes many that just pay.
const MARGIN: f64 = 1.6;

pub(super) fn offer(stock: &mut Stock, look: &Look, profile: &Profile) -> bool {
    let (axis, parent) = (profile.axis, stock.dictionary.axes[profile.axis].clone());
    let (partial, freedom) = partial_residuals(look, axis);
    let halvings = HALVINGS.min((2 * parent.level_count).next_power_of_two().ilog2() as usize);
    let cells = look
        .scan
        .of(&partial, &look.design.sampling)
        .along(&parent, halvings, &[]);

    // Against the terms that they would replace and the cells that would follow, in twice the log likelihood.
    let (total, now) = (
        merged(&cells, cells.len())[0],
        look.scan.freedom * look.scan.targets,
    );
    let (mut needed, mut most, price) = (0.0f64, freedom, 2.0 * look.scan.targets);
    for level in profile
        .view
        .levels
        .iter()
        .filter(|level| level.pays(search_cost(PLACES)))
    {
        let left = (now - look.scan.targets * (level.signal + level.cells)).max(0.02 * now);
        (needed, most) = (
            needed.max(now * (now / left).ln() - price * level.cells),
            most.max(level.cells),
        );
    }
    let mut left = total.square() / look.scan.effect.weighting
        - dot(&total.residuals(), &total.residuals()) / total.weight();
    let (cost, effect) = (
        MARGIN * threshold(look.scan.targets, search_cost(PLACES), 0.0),
        look.scan.effect.of(parent.persistence),
    );
    let (splits, mut best) = (
        segment(&cells, MAX_STEPS.min(most as usize)),
        (needed - price * freedom, 0, now),
    );
    for (count, (score, _)) in (1..).zip(&splits) {
        left = (left - score).max(1e-5 * now);
        let gain = now * (now / left).ln() / effect - cost * count as f64;
        best = if gain > best.0 {
            (gain, count, left)
        } else {
            best
        };
    }

    let (bin, known) = (
        parent.bin(halvings),
        Vec::from_iter(steps_on(stock, &parent).map(|(_, place)| place)),
    );
    let place = |cut: usize| {
        parent
            .column
            .order()
            .partition_point(|&row| bin(&parent.levels()[row as usize]) < cut)
    };
    let places = splits[..best.1]
        .iter()
        .map(|split| place(split.1))
        .filter(|place| !known.contains(place));
    if !steps::offer(
        stock,
        look,
        axis,
        &Vec::from_iter(places.map(|place| value_at(&parent, place))),
        &[],
    ) {
        return false;
    }
    // They start in use, or the curves would come back first and hide them again.
    let steps = Vec::from_iter(steps_on(stock, &parent).map(|(at, _)| vec![at]));
    for block in stock
        .dictionary
        .blocks
        .iter_mut()
        .filter(|block| block.order == 0 && steps.contains(&block.sets[0]))
    {
        block.variance = total.square() / total.weight() * now / best.2;
    }
    true
}

/// The residuals plus all that the fit makes of this axis alone, and the degrees of freedom of that.
fn partial_residuals(look: &Look, axis: usize) -> (Targets, f64) {
    let (mut own, axes, mut freedom) = (
        look.model.clone().plus_base(look.base),
        &look.model.axes,
        0.0,
    );
    let is_on_axis = |at: usize| {
        at == axis
            || axes[at]
                .parent()
                .is_some_and(|on| Arc::ptr_eq(on, &axes[axis]))
    };
    for (at, (term, spent)) in look.terms().enumerate() {
        if term.iter().all(|factor| is_on_axis(factor.0)) {
            freedom += spent;
        } else {
            own.coefficients.row_mut(at).fill(0.0);
        }
    }
    own.cells.clear();
    let mut partial = look.residuals.to_vec();
    own.add_to(&mut partial, 1.0);
    (partial, freedom)
}

/// Binary segmentation: up to so many splits, each with its chi-square and the first cell after it.
/// It goes on through splits that would not pay on their own.
fn segment(cells: &[Sums], count: usize) -> Vec<(f64, usize)> {
    let split = |start: usize, end: usize| {
        let best = peaks(&cells[start..end], 0.0, 0.0)
            .into_iter()
            .max_by(|a, b| a.score.total_cmp(&b.score))?;
        Some((best.score, [start, start + best.cell + 1, end]))
    };
    let (mut open, mut splits) = (Vec::from_iter(split(0, cells.len())), Vec::new());
    while splits.len() < count
        && let Some((score, [start, cut, end])) = open.pop()
    {
        splits.push((score, cut));
        open.extend([split(start, cut), split(cut, end)].into_iter().flatten());
        open.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    splits
}

#[cfg(test)]
mod tests {
    use crate::learn::trial::{Trial, codes};
    use crate::table::Column;

    #[test]
    fn short_runs_are_fitted_by_their_steps() {
        let (level, runs) = (
            codes(1, 30, 3),
            Column::numeric((0..360).map(f64::from).collect()),
        );
        let trial = Trial::new(vec![runs], 0.1, |row| level[row / 12] as f64);
        assert!(
            trial.error < 0.15 && trial.fit.degrees_of_freedom < 40.0,
            "{}",
            trial.error
        );
    }
}
