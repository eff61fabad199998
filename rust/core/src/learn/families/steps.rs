//! Steps: a threshold on an axis becomes an axis with two values, and so can enter products too.

use std::sync::Arc;

use super::{Look, Profile, Stock, search_cost};
use crate::learn::axis::{Axis, Source};
use crate::learn::basis::Basis;
use crate::learn::criterion::threshold;
use crate::learn::scan::{Sums, merged};
use crate::learn::terms::Term;
use crate::learn::{Quad, each_target};
use crate::numeric::dense::Mat;
use crate::numeric::linalg::{dot, sum};
use crate::numeric::parallel;
use crate::tuning;

/// About the number of independent places for a step along one axis.
pub const PLACES: usize = 20;
/// Steps are sought between bins of at most this many halvings, and then moved to their rows.
pub const HALVINGS: usize = 12;
/// There may be this many steps, and one more for each column.
pub const MAX_STEPS: usize = 100;

/// The steps on `parent`: each one's axis, and the number of rows below it.
pub fn steps_on<'a>(
    stock: &'a Stock,
    parent: &'a Arc<Axis>,
) -> impl Iterator<Item = (usize, usize)> + 'a {
    let axes = stock.dictionary.axes.iter().enumerate();
    axes.filter(|(_, axis)| {
        axis.is_step() && axis.parent().is_some_and(|on| Arc::ptr_eq(on, parent))
    })
    .map(|(at, axis)| (at, axis.column.ranks().counts[0] as usize))
}

/// The value halfway between the row at `place` in the axis's order and the one before it.
pub fn value_at(axis: &Axis, place: usize) -> f64 {
    let [below, above] =
        [place - 1, place].map(|place| axis.values()[axis.column.order()[place] as usize]);
    let middle = below / 2.0 + above / 2.0;
    if middle < above { middle } else { below }
}

/// The thresholds at which the cumulative sum of the residuals in `cells`, a histogram along `axis`,
/// has a cusp that pays, with a chi-square of at `least` this. The fit follows about `curves` half waves there.
pub fn find(
    stock: &Stock,
    look: &Look,
    axis: usize,
    cells: &[Sums],
    curves: f64,
    least: f64,
) -> Vec<f64> {
    let parent = &stock.dictionary.axes[axis];
    if parent.resolution < PLACES.min(parent.level_count - 2) {
        return Vec::new();
    }
    let bin = parent.bin(cells.len().ilog2() as usize);
    let cell_of = |row: &u32| bin(&parent.levels()[*row as usize]);
    let mut ends = Vec::from_iter(
        steps_on(stock, parent).map(|(_, place)| cell_of(&parent.column.order()[place])),
    );
    ends.extend([0, cells.len()]);
    ends.sort_unstable();
    let effect = look.scan.effect.of(parent.persistence);
    let bar = effect
        * threshold(
            look.scan.targets,
            search_cost(3 * PLACES * stock.dictionary.axes.len()),
            look.scan.freedom,
        );
    let size: f64 = cells.iter().map(Sums::weight).sum();
    let mut found = Vec::new();
    for ends in ends.windows(2) {
        let cells = &cells[ends[0]..ends[1]];
        // A step is only as informative as the rows around it that no curve or other step can follow.
        let mut peaks = peaks(cells, 7.0 * curves.max(1.0) / size, bar.max(least));
        peaks.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut taken = Vec::new();
        for peak in peaks {
            if taken
                .iter()
                .all(|below: &f64| (below - peak.below).abs() > size / (curves + 2.0))
            {
                taken.push(peak.below);
                let place = parent
                    .column
                    .order()
                    .partition_point(|row| cell_of(row) <= ends[0] + peak.cell);
                found.extend(is_sharp(cells, &peak, bar).then(|| value_at(parent, place)));
            }
        }
    }
    found
}

/// A possible step after `cell`.
pub struct Peak {
    pub score: f64,
    pub cell: usize,
    /// The weight of the cells up to it.
    below: f64,
    jump: Quad,
}

simd! {
    /// Each place at which the chi-square for a step is above `bar`.
    pub fn peaks(cells: &[Sums], curves: f64, bar: f64) -> Vec<Peak> {
        let total = cells.iter().fold(Sums::default(), |sum, &cell| sum.plus(cell));
        let (size, mean) = (total.weight(), each_target(|target| total.residuals()[target] / total.weight()));
        let (mut sums, mut peaks) = (Sums::default(), Vec::new());
        for (cell, &own) in cells.iter().enumerate() {
            sums = sums.plus(own);
            let (residuals, below) = (sums.residuals(), sums.weight());
            let gap = each_target(|target| below * mean[target] - residuals[target]);
            let (square, both) = ((gap[0] * gap[0] + gap[1] * gap[1]) + (gap[2] * gap[2] + gap[3] * gap[3]), below * (size - below));
            if square * (size + curves * both) > bar * both && both > 1e-3 * size && below < size && own.weight() > 0.0 {
                let variance = size / both + curves;
                peaks.push(Peak { score: square * variance, cell, below, jump: gap.map(|gap| gap * variance) });
            }
        }
        peaks
    }
}

/// Whether the fewest rows on either side that could show the jump do show it, clear of their own
/// scatter. A curve that the fit has yet to follow makes peaks too, but rounded ones, and so does an outlier.
fn is_sharp(cells: &[Sums], peak: &Peak, bar: f64) -> bool {
    let square = dot(&peak.jump, &peak.jump);
    let side = |cells: &mut dyn Iterator<Item = &Sums>, weight: f64| {
        let mut sums = Sums::default();
        while sums.weight() < weight
            && let Some(&cell) = cells.next()
        {
            sums = sums.plus(cell);
        }
        let (totals, weight) = (sums.residuals(), sums.weight());
        let scatter = (sums.square() - dot(&totals, &totals) / weight) / (weight - 1.0).max(1e-3);
        (
            dot(&totals, &peak.jump) / weight,
            if weight < 1.5 {
                sums.square()
            } else {
                scatter / weight
            },
        )
    };
    let contrast = |weight: f64| {
        let (below, above) = (
            side(&mut cells[..=peak.cell].iter().rev(), weight),
            side(&mut cells[peak.cell + 1..].iter(), weight),
        );
        (above.0 - below.0, above.1 + below.1)
    };
    let weight = (2.0 * bar).max(peak.score / 8.0) / square;
    let (rise, variance) = contrast(weight.max(3.0));
    contrast(weight).0 > tuning::CUSP * square && rise * rise / square > 4.0 * variance
}

/// Adds steps on `axis` at `thresholds`, and their products with the axes in `partners`.
pub fn offer(
    stock: &mut Stock,
    look: &Look,
    axis: usize,
    thresholds: &[f64],
    partners: &[usize],
) -> bool {
    let parent = stock.dictionary.axes[axis].clone();
    let known = stock
        .dictionary
        .axes
        .iter()
        .filter(|axis| axis.is_step())
        .count();
    // Steps that the criterion turned down show that the peaks along this axis mislead.
    let fitted = steps_on(stock, &parent).filter(|(at, _)| *at < look.model.axes.len());
    if thresholds.is_empty()
        || steps_on(stock, &parent).any(|(at, _)| at >= look.model.axes.len())
        || fitted
            .map(|(at, _)| if look.uses(at) { 1 } else { -1 })
            .sum::<i32>()
            < -(thresholds.len() as i32)
    {
        return false;
    }
    let (among, mut offered) = (PLACES * look.design.columns, false);
    for &value in thresholds
        .iter()
        .take((MAX_STEPS + look.design.columns).saturating_sub(known))
    {
        if let Some(axis) = Axis::derive(Source::Step(parent.clone(), value), &look.design.sampling)
        {
            let step = stock.dictionary.add_axis(Arc::new(axis), among);
            if !partners.is_empty() {
                stock
                    .dictionary
                    .offer(&[[partners, &[step]].concat()], 0, among);
            }
            offered = true;
        }
    }
    // The curves that stood in for a step must earn their place again beside it.
    let blocks = stock.dictionary.blocks.iter_mut().filter(|block| {
        offered
            && block.sets.len() <= 8.max(4 * known)
            && block.sets.iter().any(|set| set.contains(&axis))
    });
    blocks.for_each(|block| block.variance = 0.0);
    offered
}

/// Steps that would do the work of a column's curves, found in the targets as they were before those.
pub(super) fn offer_for_curves(stock: &mut Stock, look: &Look, profiles: &[Profile]) -> bool {
    let curved = Vec::from_iter(profiles.iter().filter(|profile| {
        profile.axis < look.design.columns && look.curve_freedom(profile.axis) > 2.0
    }));
    if curved.is_empty() || look.are_features {
        return false;
    }
    let scan = look.scan.of(look.targets, &look.design.sampling);
    let found = parallel::each(
        curved,
        |&Profile {
             axis, ref cells, ..
         }| {
            let after = merged(cells, cells.len().div_ceil(512));
            let before = scan.along(
                &stock.dictionary.axes[axis],
                after.len().ilog2() as usize,
                &[],
            );
            let square =
                |cell: &Sums| dot(&cell.residuals(), &cell.residuals()) / cell.weight().max(1e-12);
            let gain: f64 = before
                .iter()
                .zip(&after)
                .map(|(before, after)| square(before) - square(after))
                .sum();
            // One step must gain about as much as the curves did. A stronger one stands out beside them anyway.
            (
                axis,
                if gain < 400.0 {
                    find(stock, look, axis, &before, 0.0, 0.8 * gain)
                } else {
                    Vec::new()
                },
            )
        },
    );
    found.into_iter().fold(false, |any, (axis, thresholds)| {
        offer(stock, look, axis, &thresholds, &[]) | any
    })
}

/// Steps in the slope along one axis of a pair in use, as the other crosses a threshold.
pub fn offer_in_slopes(stock: &mut Stock, look: &Look) -> bool {
    let blocks = stock
        .dictionary
        .used()
        .filter(|block| block.sets.len() == 1 && block.sets[0].len() == 2);
    let mut pairs = Vec::from_iter(
        blocks.flat_map(|block| [[0, 1], [1, 0]].map(|order| order.map(|at| block.sets[0][at]))),
    );
    pairs.sort_unstable();
    pairs.dedup();
    let mut offered = false;
    for [axis, partner] in pairs {
        let axes = &stock.dictionary.axes;
        let Some(cut) = stock
            .along(axis)
            .filter(|_| axes[partner].linear(true).len() == 1)
        else {
            continue;
        };
        let mut values = axes[partner].even_values();
        let mean = sum(&values, |value| value) / values.len() as f64;
        values.iter_mut().for_each(|value| *value -= mean);
        let cells = look
            .scan
            .along(&axes[axis], cut.halved.len().min(HALVINGS), &values);
        let is_paired = |term: &Term| {
            [axis, partner]
                .iter()
                .all(|at| term.iter().any(|factor| factor.0 == *at))
        };
        let freedom: f64 = look
            .terms()
            .filter(|(term, _)| is_paired(term))
            .map(|term| term.1)
            .sum();
        let thresholds = find(stock, look, axis, &cells, freedom.sqrt(), 0.0);
        offered |= offer(stock, look, axis, &thresholds, &[partner]);
    }
    offered
}

/// Moves each step in use to the row at which it fits best. Returns whether any moved.
pub fn relocate(stock: &mut Stock, look: &Look) -> bool {
    let count = look.model.axes.iter().filter(|axis| axis.is_step()).count();
    // Together the moves that are not made leave half of a negligible bias.
    let least = (tuning::NEGLIGIBLE_BIAS * look.scan.freedom.sqrt() / (2 * count) as f64).max(1.0);
    let mut moved = false;
    for (at, step) in look.model.axes.iter().enumerate() {
        let (Source::Step(parent, _), Some(scale)) = (&step.source, &step.scale) else {
            continue;
        };
        if !stock
            .dictionary
            .used()
            .any(|block| block.sets[0].contains(&at))
        {
            continue;
        }
        // The jump at each row is the rest of the terms that hold the step.
        let holders = Vec::from_iter(
            (0..look.model.terms.len())
                .filter(|&term| look.model.terms[term].iter().any(|factor| factor.0 == at)),
        );
        let rests = Vec::from_iter(holders.iter().map(|&term| {
            Term::from_iter(
                look.model.terms[term]
                    .iter()
                    .copied()
                    .filter(|factor| factor.0 != at),
            )
        }));
        let coefficients = Mat::from_fn(holders.len(), look.targets.len(), |term, target| {
            look.model.coefficients[(holders[term], target)] * look.scan.units[target]
        });
        let mut jumps = vec![vec![0.0; look.design.rows]; look.targets.len()];
        Basis::new(&look.model.axes, look.design.rows, &rests).add_to(
            &mut jumps,
            scale.raw(1.0) - scale.raw(0.0),
            coefficients.as_ref(),
        );
        let place = step.column.ranks().counts[0] as usize;
        let others = || steps_on(stock, parent).map(|(_, other)| other);
        let lowest = others().filter(|&other| other < place).max().unwrap_or(0) + 1;
        let highest = others()
            .filter(|&other| other > place)
            .min()
            .unwrap_or(look.design.rows)
            - 1;
        let down = best_move(
            look,
            parent,
            &jumps,
            1.0,
            (lowest..place).rev().map(|to| (to, to)),
        );
        let up = best_move(
            look,
            parent,
            &jumps,
            -1.0,
            (place..highest).map(|row| (row, row + 1)),
        );
        let (gain, to) = if down.0 > up.0 { down } else { up };
        if gain > least
            && let Some(axis) = Axis::derive(
                Source::Step(parent.clone(), value_at(parent, to)),
                &look.design.sampling,
            )
        {
            Arc::make_mut(&mut stock.dictionary.axes)[at] = Arc::new(axis);
            stock.dictionary.gram.outdate(at);
            (moved, stock.changed) = (true, true);
        }
    }
    moved
}

/// The greatest fall in the residual sum of squares as rows, by their places in the axis's order, get
/// `sign` times their `jumps` added to their fit one by one; and the step's place then.
fn best_move(
    look: &Look,
    parent: &Axis,
    jumps: &[Vec<f64>],
    sign: f64,
    moves: impl Iterator<Item = (usize, usize)>,
) -> (f64, usize) {
    let order = parent.column.order();
    let (mut gain, mut best) = (0.0, (0.0, 0));
    for (row, place) in moves {
        let (sums, jump) = (
            &look.scan.rows[order[row] as usize],
            &each_target(|at| {
                jumps
                    .get(at)
                    .map_or(0.0, |jumps| jumps[order[row] as usize])
            }),
        );
        gain += 2.0 * sign * dot(jump, &sums.residuals()) - sums.weight() * dot(jump, jump);
        if gain < best.0 - 50.0 {
            break;
        }
        if gain > best.0
            && parent.values()[order[place - 1] as usize] != parent.values()[order[place] as usize]
        {
            best = (gain, place);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use crate::learn::Source;
    use crate::learn::trial::Trial;

    fn thresholds(trial: &Trial) -> Vec<f64> {
        trial
            .sources()
            .filter_map(|source| {
                if let Source::Step(_, at) = source {
                    Some(*at)
                } else {
                    None
                }
            })
            .collect()
    }

    #[test]
    fn a_step_is_placed_at_its_row() {
        let trial = Trial::on_normal(2, 2000, 0.3, |z| z[0] + f64::from(z[1] > 0.4));
        assert!(thresholds(&trial).iter().any(|at| (at - 0.4).abs() < 0.005));
        assert!(trial.error < 0.03);
    }

    #[test]
    fn a_step_in_a_slope_is_found() {
        let trial = Trial::on_normal(3, 2000, 0.3, |z| z[0] * f64::from(z[1] > -0.5));
        assert!(thresholds(&trial).iter().any(|at| (at + 0.5).abs() < 0.01));
    }

    #[test]
    fn a_smooth_rise_is_no_step() {
        assert_eq!(
            thresholds(&Trial::on_normal(1, 20_000, 0.3, |z| z[0].tanh())),
            [0.0; 0]
        );
    }
}
