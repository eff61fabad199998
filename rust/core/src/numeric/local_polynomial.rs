//! Intercepts of local polynomial least-squares fits, for eight anchors at once.
//!
//! Each vector lane holds one anchor, so neither the sums nor the Cholesky factorisation ever
//! combine lanes. Many products of two monomials are the same monomial, and each is summed once: a
//! cubic in three variables has 84 moments where its Gram matrix has 210 entries.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::numeric::lanes::Lanes;

/// Neighbours are added to a fit this many at a time.
pub const STEP: usize = 8;
/// The most terms of a fit. This bounds its memory, at 17 MB.
pub const MAX_TERMS: usize = 512;
/// Added to the mean square of every term but the intercept.
///
/// Offsets are at most 1, so this keeps every pivot far above rounding error. Where ties make the
/// design singular it drops just the redundant terms; lowering the order would drop useful ones too.
const RIDGE: f64 = 1e-6;
/// A fit is refined where its intercept has this many times the variance of a plain mean. The anchor then
/// lies outside its neighbours, as an outlier does, and only the ridge bounds the condition number: a
/// last bit of a sum would move the intercept by 1e-10.
const MAX_INFLATION: f64 = 300.0;
/// The factorisation works on this many rows at once, to reuse each row that it loads.
const PANEL: usize = 4;

/// The highest order up to `order` whose fit has at most half as many terms as `neighbors`.
pub fn supported_order(dimensions: usize, order: usize, neighbors: usize) -> usize {
    let mut terms = 1;
    for next in 1..=order {
        terms = terms * (dimensions + next) / next;
        if terms > MAX_TERMS.min(neighbors / 2) {
            return next - 1;
        }
    }
    order
}

/// The fewest neighbours that support `order`, if any number does.
pub fn fewest_neighbors(dimensions: usize, order: usize) -> Option<usize> {
    let terms = (1..=order).try_fold(1, |terms, next| {
        Some(terms * (dimensions + next) / next).filter(|&terms| terms <= MAX_TERMS)
    });
    terms.map(|terms| 2 * terms)
}

/// The monomials up to some order, and a plan for summing their products.
pub struct Basis {
    /// Each monomial after the constant is an earlier one times an axis.
    recipes: Vec<(usize, usize)>,
    /// For each monomial, and last for the response, the monomials to multiply it by.
    /// The moments are numbered in this order.
    partners: Vec<Vec<usize>>,
    /// The moment at each place of the normal equations' lower triangle. The constant comes last,
    /// and the response is a further row.
    layout: Vec<Vec<u32>>,
}

impl Basis {
    pub fn new(dimensions: usize, order: usize) -> Self {
        // A monomial is the sorted list of its factors' axes.
        let mut monomials: Vec<Vec<usize>> = vec![Vec::new()];
        let mut recipes = Vec::new();
        let mut parent = 0;
        while parent < monomials.len() && monomials[parent].len() < order {
            for axis in monomials[parent].last().copied().unwrap_or(0)..dimensions {
                monomials.push([monomials[parent].as_slice(), &[axis]].concat());
                recipes.push((parent, axis));
            }
            parent += 1;
        }

        let terms = monomials.len();
        let mut moments: HashMap<Vec<usize>, u32> = HashMap::new();
        let mut partners = vec![Vec::new(); terms];
        let mut layout = vec![Vec::new(); terms];
        for left in (0..terms).rev() {
            for right in (left..terms).rev() {
                let mut product = [monomials[left].as_slice(), &monomials[right]].concat();
                product.sort_unstable();
                let next = moments.len() as u32;
                let moment = moments.entry(product);
                if matches!(moment, Entry::Vacant(_)) {
                    partners[left].push(right);
                }
                layout[terms - 1 - left].push(*moment.or_insert(next));
            }
        }
        partners.reverse();
        partners.push((0..terms).rev().collect());
        layout.push((moments.len() as u32..).take(terms).collect());
        Self {
            recipes,
            partners,
            layout,
        }
    }

    fn terms(&self) -> usize {
        self.recipes.len() + 1
    }
}

/// The running sums of eight fits.
pub struct Fit<'a> {
    basis: &'a Basis,
    neighbors: usize,
    monomials: Vec<[Lanes; STEP]>,
    moments: Vec<Lanes>,
    factor: Vec<Lanes>,
    inverse_diagonal: Vec<Lanes>,
    /// While a fit is being refined, its first solution, with the constant last; otherwise empty.
    start: Vec<Lanes>,
}

impl<'a> Fit<'a> {
    pub fn new(basis: &'a Basis) -> Self {
        let terms = basis.terms();
        Self {
            basis,
            neighbors: 0,
            monomials: vec![[Lanes::ZERO; STEP]; terms],
            moments: vec![Lanes::ZERO; basis.partners.iter().map(Vec::len).sum()],
            factor: vec![Lanes::ZERO; (terms + 1).next_multiple_of(PANEL) * terms],
            inverse_diagonal: vec![Lanes::ZERO; terms],
            start: Vec::new(),
        }
    }

    /// The number of axes whose offsets the fit reads: none at order 0.
    pub fn axes(&self) -> usize {
        self.basis
            .recipes
            .last()
            .map_or(0, |&(_, last_axis)| last_axis + 1)
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.neighbors = 0;
        self.moments.fill(Lanes::ZERO);
        self.start.clear();
    }

    /// After [`Self::intercept`], whether rounding may have cost it many digits. If so, add the same
    /// neighbours again: the fit of their residuals is one step of iterative refinement.
    #[inline(always)]
    pub fn needs_refining(&mut self) -> bool {
        let terms = self.basis.terms();
        let inflation = |root: f64| root * root * self.neighbors as f64;
        let roots = self.inverse_diagonal[terms - 1].0;
        if !self.start.is_empty()
            || roots
                .into_iter()
                .all(|root| inflation(root) < MAX_INFLATION)
        {
            return false;
        }
        self.clear();
        self.start.extend(&self.factor[terms * terms..][..terms]);
        for term in (0..terms).rev() {
            let solved = self.start[term] * self.inverse_diagonal[term];
            self.start[term] = solved;
            for (earlier, &entry) in self
                .start
                .iter_mut()
                .zip(&self.factor[term * terms..][..term])
            {
                *earlier -= entry * solved;
            }
        }
        true
    }

    /// Adds the first `count` of these neighbours: their `offsets[axis]` from the anchors, which
    /// must be at most 1, and their `responses`.
    #[inline(always)]
    pub fn add(&mut self, offsets: &[[Lanes; STEP]], responses: &[Lanes; STEP], count: usize) {
        self.neighbors += count;
        // Every monomial is a multiple of the constant, so a zero there removes a neighbour.
        for (slot, constant) in self.monomials[0].iter_mut().enumerate() {
            *constant = Lanes::splat(f64::from(slot < count));
        }
        for (term, &(parent, axis)) in self.basis.recipes.iter().enumerate() {
            let (parent, offsets) = (self.monomials[parent], &offsets[axis]);
            for (slot, monomial) in self.monomials[term + 1].iter_mut().enumerate() {
                *monomial = parent[slot] * offsets[slot];
            }
        }
        let mut responses = *responses;
        for (&coefficient, monomial) in self.start.iter().zip(self.monomials.iter().rev()) {
            (0..STEP).for_each(|slot| responses[slot] -= coefficient * monomial[slot]);
        }
        let mut moments = self.moments.iter_mut();
        let factors = self.monomials.iter().rev().chain([&responses]);
        for (&left, partners) in factors.zip(&self.basis.partners) {
            for (&partner, moment) in partners.iter().zip(&mut moments) {
                let right = &self.monomials[partner];
                let pair =
                    |slot: usize| left[slot] * right[slot] + left[slot + 1] * right[slot + 1];
                *moment += (pair(0) + pair(2)) + (pair(4) + pair(6));
            }
        }
    }

    /// The mean response: the intercept of order 0.
    #[inline(always)]
    pub fn mean(&self) -> Lanes {
        self.moments[self.moments.len() - 1].map(|sum| sum / self.neighbors as f64)
    }

    /// The fitted value at the anchors.
    ///
    /// With the constant as the last unknown and the response as an extra row, the Cholesky
    /// factorisation ends on the intercept, and no back-substitution is needed.
    #[inline(always)]
    pub fn intercept(&mut self) -> Lanes {
        let (terms, ridge) = (
            self.basis.terms(),
            Lanes::splat(RIDGE * self.neighbors as f64),
        );
        for (index, row) in self.factor.chunks_exact_mut(terms).enumerate() {
            let layout = self.basis.layout.get(index).map_or(&[][..], Vec::as_slice);
            for (entry, &moment) in row.iter_mut().zip(layout) {
                *entry = self.moments[moment as usize];
            }
            if index + 1 < terms {
                row[index] += ridge;
            }
        }
        for (entry, &start) in self.factor[terms * terms..][..terms - 1]
            .iter_mut()
            .zip(&self.start)
        {
            *entry -= ridge * start;
        }
        for first in (0..=terms).step_by(PANEL) {
            for column in 0..terms.min(first + PANEL) {
                let row = |index: usize| &self.factor[index * terms..][..column];
                let (above, panel) = (
                    row(column),
                    [row(first), row(first + 1), row(first + 2), row(first + 3)],
                );
                let mut sums = [Lanes::ZERO; PANEL];
                for (earlier, &shared) in above.iter().enumerate() {
                    for (sum, row) in sums.iter_mut().zip(panel) {
                        *sum += row[earlier] * shared;
                    }
                }
                let start = column.max(first);
                if start == column {
                    let pivot = self.factor[column * terms + column] - sums[column - first];
                    self.inverse_diagonal[column] = pivot.map(|pivot| 1.0 / pivot.sqrt());
                }
                for (index, sum) in (first..).zip(sums) {
                    if index >= start {
                        let entry = &mut self.factor[index * terms + column];
                        *entry = (*entry - sum) * self.inverse_diagonal[column];
                    }
                }
            }
        }
        let step = self.factor[terms * terms + terms - 1] * self.inverse_diagonal[terms - 1];
        step + self.start.last().copied().unwrap_or(Lanes::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_products_share_a_moment() {
        let basis = Basis::new(3, 3);
        assert_eq!(basis.terms(), 20);
        assert_eq!(Fit::new(&basis).moments.len(), 84 + 20);
    }

    #[test]
    fn order_falls_until_the_neighbors_are_twice_the_terms() {
        assert_eq!(
            [39, 40].map(|neighbors| supported_order(3, 3, neighbors)),
            [2, 3]
        );
        assert_eq!(supported_order(50, 50, 100), 0);
        assert_eq!(supported_order(50, 50, 100_000), 1);
    }

    #[test]
    fn a_constant_axis_does_not_spoil_the_fit_along_another() {
        let basis = Basis::new(2, 2);
        let mut fit = Fit::new(&basis);
        let along: [Lanes; STEP] =
            std::array::from_fn(|slot| Lanes::splat(slot as f64 / 4.0 - 0.9));
        let responses = along.map(|offset| offset.map(|u| 3.0 + u - 2.0 * u * u));
        fit.add(&[along, [Lanes::ZERO; STEP]], &responses, 7);
        assert!((fit.intercept().0[0] - 3.0).abs() < 1e-4);
    }
}
