//! How the rows were drawn: their weights, and which of them may depend on each other.

use std::borrow::Cow;

use super::serial;
use crate::numeric::linalg::dot;
use crate::numeric::random::hash;
use crate::table::{Column, Strata};

/// With g groups, no pattern of signs has a two-sided chance below 2^(1-g): 0.03 for six.
pub const MIN_GROUPS: usize = 6;

/// The default is independent rows of equal weight.
#[derive(Clone, Default)]
pub struct Sampling {
    /// Positive, with mean 1.
    weights: Option<Vec<f64>>,
    /// The clusters or, for a series, batches that outlast its memory.
    groups: Option<Strata>,
    /// For series, the rows in time order within each cluster, and where each cluster starts.
    series: Option<(Vec<u32>, Vec<u32>)>,
    /// 0 for the default.
    id: u64,
}

/// Sets of rows whose sums of scores are independent.
pub struct Groups<'a> {
    pub strata: Cow<'a, Strata>,
    /// The factor by which those sums understate the variance, since neighbouring batches touch.
    pub understatement: f64,
}

impl Sampling {
    /// Rows of which the user has said what they are, so that equal ones are not taken for repeats.
    /// `weights` must be positive numbers. Clusters cover any dependence in time within them, so
    /// `serial` matters only if they are too few, or absent.
    pub fn new(
        rows: usize,
        weights: Option<&Column>,
        clusters: Option<&Column>,
        serial: bool,
    ) -> Self {
        let ids = [weights, clusters].map(|column| column.map_or(u64::MAX, Column::id));
        let weights = weights.map(|column| {
            let relative = column.values().iter().map(|w| w / column.range().1);
            let mean = relative.clone().sum::<f64>() / rows as f64;
            relative.map(|weight| weight / mean).collect()
        });
        let mut groups = clusters.map(|column| column.ranks().clone());
        let mut series = None;
        if serial
            && groups
                .as_ref()
                .is_none_or(|groups| groups.len() < 2 * MIN_GROUPS)
        {
            let units = groups.unwrap_or_else(|| Strata::from_codes(vec![0; rows], 1));
            let (order, starts) = (units.rows_by_group(), units.starts());
            groups = Some(serial::batches(&order, &starts, 3 * rows.isqrt() / 2));
            series = Some((order, starts));
        }
        let id = hash(hash(ids[0], ids[1]), serial.into()) | 1;
        Self {
            weights,
            groups,
            series,
            id,
        }
    }

    /// Equal for samplings made of the same columns: the key for anything cached.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Whether the user said anything about the rows.
    pub fn is_stated(&self) -> bool {
        self.id != 0
    }

    /// Whether the rows are independent and of equal weight.
    pub fn is_simple(&self) -> bool {
        self.weights.is_none() && self.groups.is_none()
    }

    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Groups that do not depend on any variable, for the learner.
    pub fn coarse_groups(&self) -> Option<&Strata> {
        self.groups.as_ref()
    }

    /// The groups within which to sum products of the series in each of `pairs`. `None` if the rows
    /// are independent.
    pub fn groups(&self, pairs: &[[&[f64]; 2]]) -> Option<Groups<'_>> {
        match &self.series {
            Some((order, starts)) => serial::groups(order, starts, pairs),
            None => self.groups.as_ref().map(|clusters| Groups {
                strata: Cow::Borrowed(clusters),
                understatement: 1.0,
            }),
        }
    }

    /// Kish's design effect for a centred variable: its persistence, times what the weights cost.
    pub fn design_effect(&self, rows: usize, value: impl Fn(usize) -> f64) -> f64 {
        let [plain, weighted] = [1, 2].map(|power| {
            (0..rows)
                .map(|row| self.weight(row).powi(power) * value(row).powi(2))
                .sum::<f64>()
        });
        self.persistence(rows, &value) * (weighted / plain).max(1.0)
    }

    /// The variance of the sum of a centred variable, over what independent rows would give: from 1, up
    /// to the size of a group if the variable is constant within each.
    pub fn persistence(&self, rows: usize, value: impl Fn(usize) -> f64) -> f64 {
        let Some(groups) = &self.groups else {
            return 1.0;
        };
        let (mut sums, mut alone) = (vec![0.0; groups.len()], f64::MIN_POSITIVE);
        for row in 0..rows {
            let score = self.weight(row) * value(row);
            sums[groups.codes[row] as usize] += score;
            alone += score * score;
        }
        (dot(&sums, &sums) / alone).max(1.0)
    }
}
