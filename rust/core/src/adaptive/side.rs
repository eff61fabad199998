//! Features of x, or of y, with z's influence removed.
//!
//! A side never sees the other one. That keeps the two independent under the null, and lets a graph
//! search reuse a side for every test with the same z.

use super::contrast::Labels;
use super::residualised::{Bounds, FitSummary, Residualised};
use crate::learn::{Design, canonical_order};
use crate::numeric::linalg::{add_scaled, dot};
use crate::numeric::parallel;
use crate::table::{SharedColumn, Strata};

pub struct Side {
    /// Orthogonal, the `leading` ones first. Each has the root mean square in `weights`.
    pub features: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
    /// How many features describe location: one for a number, and all of a category's.
    pub leading: usize,
    pub labels: Labels,
    /// The positions of the columns that z determines.
    pub determined: Vec<usize>,
    /// Of the column with the most degrees of freedom.
    pub fit: FitSummary,
    pub bounds: Option<Bounds>,
}

impl Side {
    pub fn new(columns: &[SharedColumn], design: &Design) -> Self {
        let order = canonical_order(columns);
        let found = parallel::each(&order, |&at| Residualised::new(&columns[at], design));
        let determined = order
            .iter()
            .zip(&found)
            .filter(|(_, found)| found.is_none())
            .map(|(&at, _)| at)
            .collect();
        let mut found = Vec::from_iter(found.into_iter().flatten());
        let is_lone = found.len() == 1;
        if found.len() > 1 {
            found.push(Residualised::crossed(&found, design));
        }
        let heaviest = found
            .iter_mut()
            .map(|column| &mut column.fit)
            .max_by(|a, b| a.degrees_of_freedom.total_cmp(&b.degrees_of_freedom));
        let fit = heaviest.map(std::mem::take).unwrap_or_default();
        let levels = || {
            Labels::Levels(Strata::of(
                columns.iter().map(|c| &**c).filter(|c| c.is_discrete()),
                design.rows,
            ))
        };
        let mut side = Self {
            features: Vec::new(),
            weights: Vec::new(),
            leading: 0,

            labels: found
                .iter_mut()
                .find_map(|column| column.labels.take())
                .unwrap_or_else(levels),

            bounds: found
                .first_mut()
                .and_then(|column| column.bounds.take())
                .filter(|_| is_lone),
            determined,
            fit,
        };
        let mut features = Vec::from_iter(found.into_iter().flat_map(|column| column.features));
        features.sort_by_key(|feature| feature.order);
        for feature in features {
            if orthogonalise(
                feature.values,
                feature.weight,
                &mut side.features,
                &side.weights,
            ) {
                side.weights.push(feature.weight);
                side.leading += usize::from(feature.order == 0 || side.leading == 0);
            }
        }
        side
    }

    pub fn bytes(&self) -> usize {
        let link = self
            .fit
            .link
            .as_ref()
            .map_or(0, |axis| axis.bytes() + 8 * self.fit.kept.len());
        self.fit.kept.len() * (8 * (self.features.len() + self.fit.detail.len()) + 17) + link
    }
}

simd! {
    /// Appends the part of `feature` that is new, scaled to `weight`, if there is any.
    fn orthogonalise(mut feature: Vec<f64>, weight: f64, features: &mut Vec<Vec<f64>>, weights: &[f64]) -> bool {
        parallel::checkpoint();
        let (rows, mut removed) = (feature.len() as f64, 0.0);
        for (earlier, weight) in features.iter().zip(weights) {
            let product = dot(earlier, &feature);
            let overlap = product / (rows * weight * weight);
            add_scaled(&mut feature, -overlap, earlier);
            removed += overlap * product;
        }
        let after = dot(&feature, &feature);
        let is_new = after > 1e-6 * removed + 1e-18 * rows;
        if is_new {
            let scale = weight * (rows / after).sqrt();
            feature.iter_mut().for_each(|value| *value *= scale);
            features.push(feature);
        }
        is_new
    }
}
