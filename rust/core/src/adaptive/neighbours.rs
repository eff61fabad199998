//! Each row's few nearest rows, with weights that fall to 0, so that ties and small moves do not matter.

use crate::learn::Axis;
use crate::numeric::neighbors::{Candidate, Groups, search_groups};
use crate::table::Strata;
use crate::tuning;

/// No weight reaches beyond this many sites.
const MOST_SITES: usize = 8;

pub struct Neighbours {
    /// Rows that are equal in the columns.
    sites: Strata,
    /// Two sites, and the weight that each row of the first gives each row of the second but itself.
    links: Vec<(u32, u32, f64)>,
    /// The variance of a sum of products with neighbours' means, over that with the rows themselves.
    pub noise: f64,
}

impl Neighbours {
    /// Categories are matched exactly, and each number is stretched by its weight.
    pub fn new(weighted: &[(&Axis, f64)], rows: usize) -> Self {
        let axes = Vec::from_iter(weighted.iter().map(|&(axis, _)| axis));
        let sites = match axes
            .iter()
            .any(|axis| axis.scale.is_some() && axis.column.is_distinct())
        {
            true => Strata::from_codes((0..rows as u32).collect(), rows),
            false => Strata::of(axes.iter().map(|axis| &*axis.column), rows),
        };
        let numbers = weighted.iter().filter(|(axis, _)| axis.scale.is_some());
        let coordinates = Vec::from_iter(numbers.map(|(axis, weight)| {
            Vec::from_iter(axis.even_values().into_iter().map(|value| weight * value))
        }));
        let categories = axes.iter().filter(|axis| axis.scale.is_none());
        let groups = Groups::new(
            sites.last_rows(),
            &Strata::of(categories.map(|axis| &*axis.column), rows),
        );
        let coordinates = Vec::from_iter(coordinates.iter().map(Vec::as_slice));
        let links = search_groups(
            &coordinates,
            &groups,
            MOST_SITES,
            |_| true,
            |search| {
                let mut links = Vec::new();
                search(&mut |row, near| link(row, near, &sites, &mut links));
                links
            },
        )
        .concat();
        let size = |site: u32| f64::from(sites.counts[site as usize]);
        let squares = links.iter().map(|&(site, other, weight)| {
            size(site) * (size(other) - f64::from(site == other)) * weight * weight
        });
        // Most neighbours are mutual, and the others count half.
        let noise = 0.85 * squares.sum::<f64>() / rows as f64 + 1e-6;
        Self {
            sites,
            links,
            noise,
        }
    }

    /// Each row's weighted mean of its neighbours' values.
    pub fn means(&self, values: &[f64]) -> Vec<f64> {
        let rows = || {
            self.sites
                .codes
                .iter()
                .map(|&site| site as usize)
                .zip(values)
        };
        let (mut sums, mut totals) = (
            vec![0.0; self.sites.len()],
            vec![[0.0; 2]; self.sites.len()],
        );
        rows().for_each(|(site, value)| sums[site] += value);
        for &(site, other, weight) in &self.links {
            let [total, own] = &mut totals[site as usize];
            *total += weight * sums[other as usize];
            *own += if site == other { weight } else { 0.0 };
        }
        rows()
            .map(|(site, value)| totals[site][0] - totals[site][1] * value)
            .collect()
    }
}

/// Epanechnikov's weights, which reach twice the mean squared distance of the nearest few rows.
fn link(row: u32, near: &mut [Candidate], sites: &Strata, links: &mut Vec<(u32, u32, f64)>) {
    let site_of = |row: u32| sites.codes[row as usize];
    let size = |row: u32| f64::from(sites.counts[site_of(row) as usize]);
    near.sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance));
    let (near, own) = (&near[..near.len().min(MOST_SITES)], size(row) - 1.0);
    let (mut wanted, mut total) = ((tuning::NEIGHBOURS - own).max(0.0), 0.0);
    for other in near {
        let taken = wanted.min(size(other.row));
        (wanted, total) = (wanted - taken, total + taken * other.distance.powi(2));
    }
    let reach = (2.0 * total / tuning::NEIGHBOURS)
        .min(near.last().map_or(0.0, |last| last.distance.powi(2)));
    let within = near
        .iter()
        .take_while(|other| other.distance.powi(2) < reach * (1.0 - 1e-9));
    let weights = within.map(|other| (other.row, 1.0 - other.distance.powi(2) / reach));
    let sum = (own
        + weights
            .clone()
            .map(|(other, weight)| size(other) * weight)
            .sum::<f64>())
    .max(0.1);
    let all = weights.chain((own > 0.0).then_some((row, 1.0)));
    links.extend(all.map(|(other, weight)| (site_of(row), site_of(other), weight / sum)));
}
