//! Products of two or more axes. They are scored by their terms of lowest order.

use std::sync::Arc;

use super::product_scores::{FEW_TERMS, for_products};
use super::{Look, Profile, Stock};
use crate::learn::Quad;
use crate::learn::axis::Axis;
use crate::learn::criterion::threshold;
use crate::learn::scan::{Scan, Sums, merged};
use crate::numeric::linalg::add_scaled;
use crate::tuning;

/// The most terms on either side of the matrix product.
const MAX_TERMS: usize = 512;
/// A pool of all pairs, or of all triples, has at most this many terms.
const MAX_POOL: usize = 200;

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

/// What a look at the products covered.
#[derive(Default)]
pub struct Covered {
    singles: Vec<usize>,
    parents: Vec<Vec<usize>>,
    units: Quad,
}

impl Covered {
    /// The number of this look's first singles whose products an `earlier` one has scored as well.
    fn known(&self, earlier: &Self, scan: &Scan) -> usize {
        let is_as_noisy = scan.is_as_noisy_as(earlier.units);
        let shared = self.singles.iter().zip(&earlier.singles);
        shared
            .take_while(|(a, b)| a == b && is_as_noisy && self.parents == earlier.parents)
            .count()
    }
}

/// Returns whether any offer is new, and whether the evidence for products is beyond doubt. `barren` is
/// the last look of this fit, if it found nothing.
pub(super) fn offer(
    stock: &mut Stock,
    look: &Look,
    profiles: &[Profile],
    barren: &mut Covered,
) -> (bool, bool) {
    let axes = stock.dictionary.axes.clone();
    let (covered, earlier) = (candidates(stock, look, profiles), std::mem::take(barren));
    let (singles, known) = (&covered.singles, covered.known(&earlier, look.scan));
    if singles.len() < 2 || known == singles.len() {
        *barren = earlier;
        return (false, false);
    }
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
        singles,
        &covered.parents,
        known,
        |parent, single, order, evidence| {
            let size = parent.len() + 1;
            if order == 1 && size <= 3 && parent[size - 2] < single && single < look.design.columns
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
    if found.is_empty() && !offered && !is_plain {
        *barren = if known == 0 {
            covered
        } else {
            Covered {
                units: earlier.units,
                ..covered
            }
        };
    }
    (offered, is_plain)
}

/// The number of linear terms on a set of axes.
fn width(axes: &[Arc<Axis>], set: &[usize]) -> usize {
    set.iter().map(|&at| axes[at].linear(true).len()).product()
}

/// The axes to multiply with each other, and the sets of them to multiply with each axis: all pairs if
/// there are few, those along which the spread changes, and those in use.
fn candidates(stock: &Stock, look: &Look, profiles: &[Profile]) -> Covered {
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
    Covered {
        singles,
        parents,
        units: look.scan.units,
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
