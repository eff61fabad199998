//! Products of two or more axes. One matrix product scores them all against the residuals, by their
//! terms of lowest order.

use std::ops::Range;

use super::{Look, Profile, Stock};
use crate::learn::axis::{Function, Source};
use crate::learn::basis::Basis;
use crate::learn::criterion::threshold;
use crate::learn::dictionary::persistence;
use crate::learn::scan::{Sums, merged};
use crate::learn::terms::{Term, block};
use crate::numeric::dense::{Mat, MatRef, add_lower_product, add_product};
use crate::numeric::linalg::{dot, multiply, sum};
use crate::tuning;

/// With at most this many linear terms, every triple is scored.
const FEW_TERMS: usize = 16;
/// The most terms on either side of the matrix product.
const MAX_TERMS: usize = 512;
/// A pool of all pairs, or of all triples, has at most this many terms.
const MAX_POOL: usize = 200;

/// Terms on one set of axes, which the order `order` covers.
struct Factor {
    axes: Vec<usize>,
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

    let spread = |at: usize| {
        profiles
            .iter()
            .find(|profile| profile.axis == at)
            .map_or(0.0, |profile| profile.spread)
    };
    let mut singles = Vec::from_iter((0..look.model.axes.len()).filter(|&at| {
        !axes[at].is_absorbed() && (at < look.design.dictionary.axes.len() || look.uses(at))
    }));
    singles.sort_by(|&a, &b| spread(b).total_cmp(&spread(a)));
    let width = |set: &[usize]| {
        set.iter()
            .map(|&at| axes[at].linear(true).len())
            .product::<usize>()
    };
    let mut room = MAX_TERMS;
    singles.retain(|&at| {
        room.checked_sub(width(&[at]))
            .map(|left| room = left)
            .is_some()
    });
    if singles.len() < 2 {
        return (false, false);
    }
    let are_few = MAX_TERMS - room <= FEW_TERMS;
    let mut suspects = Vec::from_iter(
        singles
            .iter()
            .copied()
            .take(6)
            .filter(|&at| spread(at) > 3.0 || singles.len() <= 5),
    );
    singles.sort_unstable();
    suspects.sort_unstable();
    // Two-valued axes hide their products even from the spread.
    let paired = Vec::from_iter(
        singles
            .iter()
            .copied()
            .filter(|at| {
                *at < look.design.columns
                    && (are_few || suspects.contains(at) || axes[*at].level_count == 2)
            })
            .take(32),
    );
    let mut parents = subsets(&paired, 2);
    parents.extend((3..suspects.len()).flat_map(|size| subsets(&suspects, size)));
    parents.extend(
        stock
            .dictionary
            .used()
            .filter(|block| block.sets.len() == 1 && block.sets[0].len() > 1)
            .map(|block| block.sets[0].clone()),
    );
    parents.sort_unstable();
    parents.dedup();
    let mut room = MAX_TERMS;
    parents.retain(|set| {
        singles.len() > set.len()
            && room
                .checked_sub(width(set))
                .map(|left| room = left)
                .is_some()
    });

    let (mut terms, mut factors) = (Vec::<Term>::new(), Vec::new());
    let mut add = |set: &[usize], new: Vec<Term>, order| {
        factors.push(Factor {
            axes: set.to_vec(),
            terms: terms.len()..terms.len() + new.len(),
            order,
        });
        terms.extend(new);
        (terms.len(), factors.len())
    };
    let linear = |set: &[usize]| {
        block(
            &axes,
            set,
            usize::from(set.iter().any(|&at| axes[at].bends())),
        )
    };
    let mut end = (0, 0);
    for &at in &singles {
        end = add(&[at], linear(&[at]), 1);
        if singles.len() <= 5
            && at < look.design.columns
            && axes[at].curves()
            && axes[at].level_count > 3
        {
            end = add(
                &[at],
                vec![Term::from_slice(&[(at, Function::Cosine(2))])],
                4,
            );
        }
    }
    parents.iter().for_each(|set| _ = add(set, linear(set), 1));
    let (scores, targets) = score(stock, look, &terms, end.0);

    // For pairs and for triples: their number, and the sums of their chi-squares and degrees of freedom.
    let (mut found, mut pools) = (Vec::new(), [[0.0; 2]; 2]);
    let among = |size: usize| {
        (0..size).fold(1.0, |count, taken| {
            count * singles.len().saturating_sub(taken).max(1) as f64 / (taken + 1) as f64
        })
    };
    let (costs, mut is_plain) = (
        [2, 3, 4, 5].map(|size| among(size).ln() + size as f64 - 0.5),
        false,
    );
    for (position, parent) in factors.iter().enumerate() {
        for single in factors[..position.min(end.1)]
            .iter()
            .filter(|single| !parent.axes.contains(&single.axes[0]))
        {
            let size = parent.axes.len() + 1;
            // An index is only tilted towards a column.
            let indexes = parent
                .axes
                .iter()
                .chain(&single.axes)
                .filter(|&&at| axes[at].is_index())
                .count();
            if size > 2 && single.order > 1 || indexes > usize::from(size == 2) {
                continue;
            }
            let effect = look.scan.effect.of(match look.scan.effect.grouping {
                1.0 => 1.0,
                _ => persistence(&axes, parent.axes.iter().chain(&single.axes).copied()),
            });
            let square = parent
                .terms
                .clone()
                .flat_map(|i| single.terms.clone().map(move |j| (i, j)))
                .map(|at| scores[at])
                .sum::<f64>()
                / effect;
            let (freedom, order) = (
                targets * (parent.terms.len() * single.terms.len()) as f64,
                parent.order.max(single.order),
            );
            if order == 1
                && size <= 3
                && single.axes[0] < parent.axes[0]
                && parent.axes[size - 2] < look.design.columns
            {
                pools[size - 2] = [pools[size - 2][0] + square, pools[size - 2][1] + freedom];
            }
            let cost = costs[size.min(5) - 2] + if order > 1 { 1.5 } else { 0.0 };
            if square > freedom && square > threshold(freedom, cost, look.scan.freedom) {
                let mut set = [&parent.axes[..], &single.axes].concat();
                set.sort_unstable();
                // A step beside a few rows has products with long tails.
                is_plain |= order == 1
                    && !set.iter().any(|&at| axes[at].is_step())
                    && square > threshold(freedom, cost + 3.0, look.scan.freedom);
                found.push((square / freedom, set, order));
            }
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut offered = false;
    for (_, set, order) in &found {
        for order in 0..=*order {
            offered |= stock.dictionary.offer(
                std::slice::from_ref(set),
                order,
                among(set.len()).ceil() as usize,
            );
        }
    }
    // Where one pair acts, others may whose terms the scores miss for being nearly in the fit.
    let columns = Vec::from_iter(
        singles
            .iter()
            .copied()
            .filter(|&at| matches!(axes[at].source, Source::Column(_))),
    );
    for (size, [square, freedom]) in (2..).zip(pools) {
        if freedom > 0.0
            && (square > threshold(freedom, 3.0, look.scan.freedom) || size == 2 && is_plain)
            && among(size) <= 2.0 * MAX_POOL as f64
        {
            is_plain |= square > threshold(freedom, 5.0, look.scan.freedom);
            let sets = subsets(&columns, size);
            if sets.iter().map(|set| width(set)).sum::<usize>() <= MAX_POOL {
                (0..2)
                    .for_each(|order| offered |= stock.dictionary.offer(&sets, order, sets.len()));
            }
        }
    }
    (offered, is_plain)
}

/// The chi-square of the product of each term with each earlier one of the first `singles`, summed over
/// the targets; and the number of those.
fn score(stock: &Stock, look: &Look, terms: &[Term], singles: usize) -> (Mat<f64>, f64) {
    // Later targets are higher moments, or a category's rarer levels.
    let most = if terms.len() <= FEW_TERMS { 4 } else { 2 };
    let targets = Vec::from_iter((0..most).filter(|&target| look.scan.units[target] > 0.0));
    let (rows, last) = (look.design.rows as f64, singles * targets.len());
    let basis = Basis::new(&stock.dictionary.axes, look.design.rows, terms);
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
