//! Products of two or more axes. One matrix product scores them all against the residuals, by their
//! terms of lowest order.

use std::ops::Range;
use std::sync::Arc;

use super::{Look, Profile, Stock};
use crate::learn::axis::{Axis, Function};
use crate::learn::basis::Basis;
use crate::learn::criterion::threshold;
use crate::learn::dictionary::persistence;
use crate::learn::scan::{Sums, merged};
use crate::learn::terms::{Term, block};
use crate::numeric::dense::{Mat, MatRef, add_lower_product, add_product};
use crate::numeric::linalg::{add_scaled, dot, multiply, sum};
use crate::tuning;

/// With at most this many linear terms, every triple is scored.
const FEW_TERMS: usize = 16;
/// The most terms on either side of the matrix product.
const MAX_TERMS: usize = 512;
/// A pool of all pairs, or of all triples, has at most this many terms.
const MAX_POOL: usize = 200;

/// Terms on one set of axes, which the order `order` covers.
struct Factor<'a> {
    axes: &'a [usize],
    terms: Range<usize>,
    order: usize,
}

/// How plainly the residuals' spread changes along a histogram. A product with no effect of lower
/// order shows there.
pub fn spread_score(cells: &[Sums]) -> f64 {
    let mut eighths = merged(cells, cells.len().div_ceil(8));
    let total = merged(&eighths, 8)[0];
    eighths.retain(|cell| cell.weight() > 0.0);
    let (mean, freedom) = (total.square() / total.weight(), eighths.len() as f64 - 1.0);
    let square: f64 = eighths
        .iter()
        .map(|cell| (cell.square() - mean * cell.weight()).powi(2) / cell.weight())
        .sum();
    (square / (total.fourth() / total.weight() - mean * mean).max(1e-12) - freedom)
        / (2.0 * freedom).sqrt()
}

/// Returns whether any offer is new, and whether the evidence for products is beyond doubt.
pub(super) fn offer(stock: &mut Stock, look: &Look, profiles: &[Profile]) -> (bool, bool) {
    let axes = stock.dictionary.axes.clone();
    let Some((singles, parents)) = candidates(stock, look, profiles) else {
        return (false, false);
    };
    let among = |size: usize| {
        (0..size)
            .map(|taken| singles.len().saturating_sub(taken).max(1) as f64 / (taken + 1) as f64)
            .product::<f64>()
    };
    let costs = [2, 3, 4, 5].map(|size| among(size).ln() + size as f64 - 0.5);
    let pays = |[square, freedom]: [f64; 2], cost: f64| {
        square > freedom && square > threshold(freedom, cost, look.scan.freedom)
    };

    // For all pairs and for all triples of columns, the sums of their chi-squares and degrees of freedom.
    let (mut found, mut pools, mut is_plain) = (Vec::new(), [[0.0; 2]; 2], false);
    for_products(
        &axes,
        look,
        &singles,
        &parents,
        |parent, single, order, evidence| {
            let size = parent.len() + 1;
            if order == 1
                && size <= 3
                && single < parent[0]
                && parent[size - 2] < look.design.columns
            {
                add_scaled(&mut pools[size - 2], 1.0, &evidence);
            }
            let cost = costs[size.min(5) - 2] + if order > 1 { 1.5 } else { 0.0 };
            if pays(evidence, cost) {
                let mut set = [parent, &[single]].concat();
                set.sort_unstable();
                // A step beside a few rows has products with long tails.
                is_plain |= order == 1
                    && !set.iter().any(|&at| axes[at].is_step())
                    && pays(evidence, cost + 3.0);
                found.push((evidence[0] / evidence[1], set, order));
            }
        },
    );
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut offered = false;
    for (_, set, order) in &found {
        let among = among(set.len()).ceil() as usize;
        (0..=*order).for_each(|order| {
            offered |= stock
                .dictionary
                .offer(std::slice::from_ref(set), order, among)
        });
    }
    // Where one pair acts, others may whose terms the scores miss for being nearly in the fit.
    let columns = Vec::from_iter(
        singles
            .iter()
            .copied()
            .filter(|&at| at < look.design.columns),
    );
    for (size, pool) in (2..)
        .zip(pools)
        .filter(|(size, pool)| pool[1] > 0.0 && among(*size) <= 2.0 * MAX_POOL as f64)
    {
        if pays(pool, 3.0) || size == 2 && is_plain {
            is_plain |= pays(pool, 5.0);
            let sets = subsets(&columns, size);
            if sets.iter().map(|set| width(&axes, set)).sum::<usize>() <= MAX_POOL {
                (0..2)
                    .for_each(|order| offered |= stock.dictionary.offer(&sets, order, sets.len()));
            }
        }
    }
    (offered, is_plain)
}

/// The number of linear terms on a set of axes.
fn width(axes: &[Arc<Axis>], set: &[usize]) -> usize {
    set.iter().map(|&at| axes[at].linear(true).len()).product()
}

/// The axes to multiply with each other, and the sets of them to multiply with each axis: all pairs if
/// there are few, those along which the spread changes, and those in use.
fn candidates(
    stock: &Stock,
    look: &Look,
    profiles: &[Profile],
) -> Option<(Vec<usize>, Vec<Vec<usize>>)> {
    let axes = &stock.dictionary.axes;
    let mut spreads = vec![0.0; axes.len()];
    profiles
        .iter()
        .for_each(|profile| spreads[profile.axis] = profile.spread);
    let fits = |room: &mut usize, set: &[usize]| {
        room.checked_sub(width(axes, set))
            .map(|left| *room = left)
            .is_some()
    };
    let is_open = |&at: &usize| {
        !axes[at].is_absorbed() && (at < look.design.dictionary.axes.len() || look.uses(at))
    };
    let (mut singles, mut room) = (
        Vec::from_iter((0..look.model.axes.len()).filter(is_open)),
        MAX_TERMS,
    );
    singles.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
    singles.retain(|&at| fits(&mut room, &[at]));
    let mut suspects = Vec::from_iter(
        singles
            .iter()
            .copied()
            .take(6)
            .filter(|&at| spreads[at] > 3.0 || singles.len() <= 5),
    );
    singles.sort_unstable();
    suspects.sort_unstable();
    // Two-valued axes hide their products even from the spread.
    let is_paired = |at: &usize| {
        *at < look.design.columns
            && (MAX_TERMS - room <= FEW_TERMS
                || suspects.contains(at)
                || axes[*at].level_count == 2)
    };
    let mut parents = subsets(
        &Vec::from_iter(singles.iter().copied().filter(is_paired).take(32)),
        2,
    );
    parents.extend((3..suspects.len()).flat_map(|size| subsets(&suspects, size)));
    let used = stock
        .dictionary
        .used()
        .filter(|block| block.sets.len() == 1 && block.sets[0].len() > 1);
    parents.extend(used.map(|block| block.sets[0].clone()));
    parents.sort_unstable();
    parents.dedup();
    let mut room = MAX_TERMS;
    parents.retain(|set| singles.len() > set.len() && fits(&mut room, set));
    (singles.len() > 1).then_some((singles, parents))
}

/// Hands `visit` each set of axes and a further one, the order that covers the terms of their product,
/// and those terms' chi-square and degrees of freedom.
fn for_products(
    axes: &[Arc<Axis>],
    look: &Look,
    singles: &[usize],
    parents: &[Vec<usize>],
    mut visit: impl FnMut(&[usize], usize, usize, [f64; 2]),
) {
    let (mut terms, mut factors) = (Vec::<Term>::new(), Vec::new());
    let linear = |set: &[usize]| {
        block(
            axes,
            set,
            usize::from(set.iter().any(|&at| axes[at].bends())),
        )
    };
    for set in singles.chunks(1).chain(parents.iter().map(Vec::as_slice)) {
        let has_bowl = set.len() == 1
            && singles.len() <= 5
            && set[0] < look.design.columns
            && axes[set[0]].curves()
            && axes[set[0]].level_count > 3;
        let bowl = has_bowl.then(|| (vec![Term::from_slice(&[(set[0], Function::Cosine(2))])], 4));
        for (new, order) in std::iter::once((linear(set), 1)).chain(bowl) {
            factors.push(Factor {
                axes: set,
                terms: terms.len()..terms.len() + new.len(),
                order,
            });
            terms.extend(new);
        }
    }
    let count = factors.partition_point(|factor| factor.axes.len() == 1);
    let (scores, targets) = score(axes, look, &terms, factors[count - 1].terms.end);
    for (position, parent) in factors.iter().enumerate() {
        for single in factors[..position.min(count)]
            .iter()
            .filter(|single| !parent.axes.contains(&single.axes[0]))
        {
            let (all, is_pair) = (
                parent.axes.iter().chain(single.axes).copied(),
                parent.axes.len() == 1,
            );
            // An index is only tilted towards a column.
            if !is_pair && single.order > 1
                || all.clone().filter(|&at| axes[at].is_index()).count() > usize::from(is_pair)
            {
                continue;
            }
            let effect = look.scan.effect.of(if look.scan.effect.grouping > 1.0 {
                persistence(axes, all)
            } else {
                1.0
            });
            let square: f64 = single
                .terms
                .clone()
                .flat_map(|term| &scores.col_as_slice(term)[parent.terms.clone()])
                .sum();
            let freedom = targets * (parent.terms.len() * single.terms.len()) as f64;
            visit(
                parent.axes,
                single.axes[0],
                parent.order.max(single.order),
                [square / effect, freedom],
            );
        }
    }
}

/// The chi-square of the product of each term with each earlier one of the first `singles`, summed over
/// the targets; and the number of those.
fn score(axes: &[Arc<Axis>], look: &Look, terms: &[Term], singles: usize) -> (Mat<f64>, f64) {
    // Later targets are higher moments, or a category's rarer levels.
    let most = if terms.len() <= FEW_TERMS { 4 } else { 2 };
    let targets = Vec::from_iter((0..most).filter(|&target| look.scan.units[target] > 0.0));
    let (rows, last) = (look.design.rows as f64, singles * targets.len());
    let basis = Basis::new(axes, look.design.rows, terms);
    let sums = basis.sum((terms.len(), last + 2), |mut sums, rows, values| {
        let (values, mut scaled) = (values.as_ref(), Mat::zeros(rows.len(), singles));
        let (first, others) = values.split_at_col(singles);
        for (at, &target) in targets.iter().enumerate() {
            let weighted = rows
                .clone()
                .map(|row| look.design.sampling.weight(row) * look.residuals[target][row]);
            scale_columns(&mut scaled, first, &Vec::from_iter(weighted));
            let (upper, lower) = sums
                .as_mut()
                .subcols_mut(at * singles, singles)
                .split_at_row_mut(singles);
            add_lower_product(
                upper,
                look.scan.units[target],
                first.transpose(),
                scaled.as_ref(),
            );
            add_product(
                lower,
                look.scan.units[target],
                others.transpose(),
                scaled.as_ref(),
            );
        }
        for term in 0..terms.len() {
            let [first, second] = moments(column(values, term));
            sums[(term, last)] += first;
            sums[(term, last + 1)] += second;
        }
    });
    let variance = |term: usize| {
        (sums[(term, last + 1)] / rows - (sums[(term, last)] / rows).powi(2)).max(1e-12)
    };
    let precisions = Vec::from_iter((0..terms.len()).map(|term| variance(term).recip()));
    let squares = Mat::from_fn(terms.len(), singles, |term, single| {
        let square: f64 = (0..targets.len())
            .map(|at| sums[(term, at * singles + single)].powi(2))
            .sum();
        square * precisions[single] * precisions[term] / rows
    });
    (squares, targets.len() as f64)
}

#[inline(always)]
fn column<'a>(values: MatRef<'a, f64>, at: usize) -> &'a [f64] {
    values
        .col(at)
        .try_as_col_major()
        .expect("tiles are stored by column")
        .as_slice()
}

simd! {
    fn scale_columns(scaled: &mut Mat<f64>, values: MatRef<f64>, factors: &[f64]) {
        for at in 0..values.ncols() {
            multiply(scaled.col_as_slice_mut(at), column(values, at), factors);
        }
    }
}

simd! {
    fn moments(values: &[f64]) -> [f64; 2] {
        [sum(values, |value| value), dot(values, values)]
    }
}

/// The columns on whose joint effect the fit spends more than a few degrees of freedom.
pub fn acting(look: &Look) -> Vec<usize> {
    let (columns, axes) = (look.design.columns, &look.model.axes);
    let mut freedom = vec![0.0; columns];
    for (term, spent) in look.terms() {
        if term.len() > 1 && term[0].0 != term[1].0 {
            term.iter()
                .filter(|factor| factor.0 < columns)
                .for_each(|factor| freedom[factor.0] += spent);
        } else if term.first().is_some_and(|factor| axes[factor.0].is_index()) {
            freedom.iter_mut().for_each(|freedom| *freedom += spent);
        }
    }
    let most = freedom.iter().copied().fold(0.0, f64::max);
    (0..columns)
        .filter(|&at| freedom[at] > (most / 4.0).max(tuning::JOINT_FREEDOM))
        .collect()
}

/// Offers the pools of all products of a few axes, up to a middle order: a smooth function of them all,
/// with no shape assumed. Returns whether any is new.
pub fn deepen(stock: &mut Stock, axes: &[usize]) -> bool {
    let mut axes = axes.to_vec();
    axes.sort_unstable();
    axes.dedup();
    let mut offered = false;
    // The highest order for pairs, triples and so on, which comes to about a hundred terms.
    let orders: &[usize] = match axes.len() {
        2 => &[6],
        3 => &[5, 4],
        4 => &[4, 2, 0],
        5 | 6 => &[3, 0],
        _ => &[],
    };
    for (size, &highest) in (2..).zip(orders) {
        let sets = subsets(&axes, size);
        (0..=highest).for_each(|order| offered |= stock.dictionary.offer(&sets, order, sets.len()));
    }
    offered
}

fn subsets(items: &[usize], size: usize) -> Vec<Vec<usize>> {
    if size == 0 {
        return vec![Vec::new()];
    }
    let starting = |at: usize| {
        subsets(&items[at + 1..], size - 1)
            .into_iter()
            .map(move |rest| [&[items[at]], &rest[..]].concat())
    };
    (0..items.len()).flat_map(starting).collect()
}

#[cfg(test)]
mod tests {
    use crate::learn::trial::Trial;

    #[test]
    fn one_pair_among_many_is_found() {
        assert!(Trial::on_normal(25, 2000, 1.0, |z| z[4] * z[17]).error < 0.04);
    }

    #[test]
    fn a_triple_with_no_lower_effect_is_found_by_its_spread() {
        assert!(Trial::on_normal(25, 3000, 0.5, |z| z[1] * z[8] * z[20]).error < 0.05);
    }

    #[test]
    fn a_surface_with_no_low_frequency_is_found() {
        // The signal's own variance is 1.
        assert!(
            Trial::on_normal(2, 2000, 0.5, |z| (3.0 * z[0]).cos() * (3.0 * z[1]).cos()).error
                < 0.15
        );
    }
}
