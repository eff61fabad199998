//! Optimal scoring: the numbers for a category's levels that z predicts best.
//!
//! In any other order, levels that were cut from one quantity give features whose dependence on z lies
//! mostly in its interactions, and a fit cannot find those one by one.

use super::basis::{Basis, scale_rows};
use super::design::Design;
use super::ridge::Ridge;
use crate::numeric::dense::{Mat, add_product};
use crate::numeric::linalg::dot;
use crate::numeric::parallel;
use crate::table::Strata;

/// A fixed number keeps the scores a smooth function of the data, also where z predicts nothing.
const ITERATIONS: usize = 12;
/// Of the table of levels by terms.
const MAX_ENTRIES: f64 = (1 << 23) as f64;
/// Chance gives squared canonical correlations a spread of 2 √entries / rows. With more than this, no
/// variate would stand out.
const MAX_SPREAD: f64 = 0.6;
/// Added to each level's size, or two rare levels that meet would look like a perfect prediction.
const DAMPING: f64 = 5.0;

impl Design {
    /// The first canonical variate of some `levels` with z's first terms, by power iteration from `start`.
    /// Absorbed categories are taken to be orthogonal to all else.
    pub fn score_levels(&self, levels: &Strata, start: &[f64]) -> Option<Vec<f64>> {
        let gram = &self.dictionary.gram;
        let cells: usize = gram.absorbed.grids().map(|grid| grid.sizes.len()).sum();
        let entries = levels.len() * (cells + gram.base.terms.len() + gram.terms.len());
        if entries as f64
            > (MAX_SPREAD * self.rows as f64 / 2.0)
                .powi(2)
                .min(MAX_ENTRIES)
        {
            return None;
        }
        let (tables, sizes) = (self.tables(levels), levels.sizes(self.sampling.weights()));
        let mut vector = Mat::from_fn(start.len(), 1, |level, _| start[level]);
        for _ in 0..ITERATIONS {
            parallel::checkpoint();
            let values = vector.col_as_slice_mut(0);
            let mean = dot(values, &sizes) / self.rows as f64;
            values.iter_mut().for_each(|value| *value -= mean);
            let mut sums = Mat::zeros(start.len(), 1);
            for table in &tables {
                let mut fit = Mat::zeros(table.nrows(), 1);
                add_product(fit.as_mut(), 1.0, table.as_ref(), vector.as_ref());
                add_product(sums.as_mut(), 1.0, table.transpose(), fit.as_ref());
            }
            vector = Mat::from_fn(start.len(), 1, |at, _| {
                sums[(at, 0)] / (sizes[at] + DAMPING)
            });
            let largest = vector.norm_max();
            // In a balanced design every level has the same z, and the sums hold only rounding error.
            if largest < 1e-12 {
                return None;
            }
            vector /= largest;
        }
        Some(vector.col_as_slice(0).to_vec())
    }

    /// The sums within each level, which has a column, of the dense terms and of each absorbed grid's
    /// indicators, all scaled to length 1.
    fn tables(&self, levels: &Strata) -> Vec<Mat<f64>> {
        let (dictionary, sampling) = (&self.dictionary, &*self.sampling);
        let mut tables = parallel::each(dictionary.gram.absorbed.grids(), |grid| {
            let mut table = grid.table(&levels.codes, levels.len(), &[], sampling);
            let units = Vec::from_iter(
                grid.sizes
                    .iter()
                    .map(|size| (size + DAMPING).sqrt().recip()),
            );
            scale_rows(table.as_mut(), &units);
            table
        });
        let ridge = Ridge::new(&dictionary.gram, &vec![1.0; dictionary.gram.terms.len()]);
        let basis = Basis::new(&dictionary.axes, self.rows, &ridge.terms);
        tables.push(ridge.forward(basis.group_sums(levels, sampling.weights())));
        tables
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::learn::Design;
    use crate::learn::trial::{codes, normal};
    use crate::numeric::linalg::dot;
    use crate::table::Column;

    #[test]
    fn levels_cut_from_a_quantity_get_their_order_back() {
        let (group, effect, number, noise) = (
            codes(1, 8000, 30),
            normal(2, 30),
            normal(3, 8000),
            normal(4, 8000),
        );
        let cut = |row: usize| {
            (4.0 * (effect[group[row] as usize] + number[row] + noise[row]))
                .clamp(-12.0, 12.0)
                .round()
        };
        let x = Column::categorical(&Vec::from_iter(
            (0..8000).map(|row| (cut(row) + 12.0) as u64),
        ));
        let z = [Column::categorical(&group), Column::numeric(number.clone())].map(Arc::new);
        let design = Design::new(&z, 8000, &Arc::default());
        let scores = design
            .score_levels(x.ranks(), &normal(5, x.levels()))
            .unwrap();
        let truth = Vec::from_iter(x.ranks().last_rows().iter().map(|&row| cut(row as usize)));
        assert!(dot(&scores, &truth).powi(2) > 0.95 * dot(&scores, &scores) * dot(&truth, &truth));
    }
}
