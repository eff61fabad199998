//! The local part: MixCIT's fine-minus-coarse contrast, on residual features.
//!
//! A coarse group is a set of rows near in z, and a fine group is those of them that are also alike
//! in one side. Under dependence, the other side agrees more within fine groups than coarse ones.

use super::features::smooth_ranks;
use super::side::Side;
use crate::inference::null::{Cumulants, Evidence, combine};
use crate::learn::Axis;
use crate::numeric::linalg::{dot, sum};
use crate::numeric::parallel;
use crate::table::Strata;

const ROWS_PER_SLICE: f64 = 100.0;
const MAX_SLICES: f64 = 64.0;

/// What makes two rows alike in one side.
pub enum Labels {
    Levels(Strata),
    /// The residual's rank as a share, and the same within slices of the fitted value.
    Ranks {
        shares: Vec<f32>,
        slices: Option<Slices>,
    },
}

/// Groups of rows with nearly the same fitted value. Within one, the column itself can be ranked
/// without bringing z back in, and an effect that oscillates with it keeps its phase.
pub struct Slices {
    groups: Strata,
    shares: Vec<f32>,
}

impl Slices {
    /// The fitted values are a function of `axis`.
    pub fn new(axis: &Axis, values: Vec<f64>, residuals: &[f64]) -> Self {
        let (rows, noise) = (values.len() as f64, dot(residuals, residuals));
        let signal = dot(&values, &values) - sum(&values, |value| value).powi(2) / rows - noise;
        let wanted = (0.8 * rows.cbrt() * (signal.max(0.0) / noise).sqrt()).ceil();
        let count = wanted.min(rows / ROWS_PER_SLICE).clamp(1.0, MAX_SLICES) as usize;
        let stride = ((count as u64) << 31) / axis.level_count as u64;
        let codes = axis
            .levels()
            .iter()
            .map(|&level| (((2 * u64::from(level) + 1) * stride) >> 32) as u32);
        let groups = Strata::from_codes(codes.collect(), count);
        // Slices too thick for that rank the residual instead.
        let mut ranked = if wanted <= count as f64 {
            values
        } else {
            residuals.to_vec()
        };
        let mut means = vec![0.0; count];
        groups
            .codes
            .iter()
            .zip(&ranked)
            .for_each(|(&code, value)| means[code as usize] += value);
        means
            .iter_mut()
            .zip(&groups.counts)
            .for_each(|(sum, &size)| *sum /= f64::from(size));
        ranked
            .iter_mut()
            .zip(&groups.codes)
            .for_each(|(value, &code)| *value -= means[code as usize]);
        Self {
            groups,
            shares: smooth_ranks(&ranked),
        }
    }
}

/// Over a group's rows, each with a share w in it and two features a and b: the sums of w, wa, wb and
/// ((wa)² + (wb)²)²; and of (wa)², (wa)(wb), (wb)² and w².
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Group([f64; 8]);

impl Group {
    #[inline(always)]
    fn of_row([a, b]: [f64; 2]) -> Self {
        Self([1.0, a, b, (a * a + b * b).powi(2), a * a, a * b, b * b, 1.0])
    }

    /// Adds the rows of `other`, each with this share.
    #[inline(always)]
    fn add(&mut self, share: f64, other: &Self) {
        let square = share * share;
        let factors = [
            share,
            share,
            share,
            square * square,
            square,
            square,
            square,
            square,
        ];
        let mut sums = self.0;
        for lane in 0..8 {
            sums[lane] += factors[lane] * other.0[lane];
        }
        self.0 = sums;
    }

    /// The sum over rows of each one's product with the mean of the others; half its variance if the
    /// features were standard normal; and its value if they were all 1.
    #[inline(always)]
    fn agreement(&self) -> (Cumulants, f64, f64) {
        let [size, a, b, fourth, aa, ab, bb, shares] = self.0;
        let own = shares / (size + 1e-300);
        let weight = (size - own).max(0.5).recip();
        let square = aa * aa + 2.0 * ab * ab + bb * bb;
        let variance = 2.0 * (square - fourth).max(0.0) * weight * weight;
        let scale =
            weight * square / (aa + bb + 1e-300) * (size - 2.0 * own).max(0.0) / (size + 1e-300);
        let cumulants = Cumulants {
            excess: weight * (a * a + b * b - aa - bb),
            variance,
            third: 4.0 * variance * scale,
        };
        (
            cumulants,
            shares * (shares - own * own) * weight * weight,
            (size * size - shares) * weight,
        )
    }
}

/// A coarse group, and the sums over its fine ones of what [`Group::agreement`] gives.
#[derive(Clone, Copy, Default)]
struct Contrast {
    coarse: Group,
    fine: Cumulants,
    freedom: f64,
    mass: f64,
}

impl Contrast {
    #[inline(always)]
    fn add_fine(&mut self, group: &Group) {
        let (cumulants, freedom, mass) = group.agreement();
        self.fine += cumulants;
        (self.freedom, self.mass) = (self.freedom + freedom, self.mass + mass);
    }

    /// The fine groups' `overlap` multiplies their variance.
    #[inline(always)]
    fn cumulants(&self, overlap: f64) -> Cumulants {
        // What all rows of the coarse group share must cancel, also where sparse bins count for less.
        let (coarse, lost, whole) = self.coarse.agreement();
        let share = self.mass / (whole + 1e-300);
        let left = (overlap - share * share * lost / (self.freedom + 1e-300)).max(0.0);
        Cumulants {
            excess: self.fine.excess - share * coarse.excess,
            variance: self.fine.variance * left,
            third: self.fine.third * left * overlap * overlap,
        }
    }
}

/// The first two features of a side, or its only one.
#[derive(Clone, Copy)]
struct Measured<'a>(&'a [f64], &'a [f64], f64);

impl Measured<'_> {
    #[inline(always)]
    fn rows(self) -> impl Iterator<Item = Group> {
        self.0
            .iter()
            .zip(self.1)
            .map(move |(&a, &b)| Group::of_row([a, b * self.2]))
    }
}

simd! {
    /// Fine groups are bins of rank, whose number grows with the rows so that any dependence shows in the
    /// end. A row is shared between the two around it, so that the statistic moves smoothly with its rank.
    fn by_rank(shares: &[f32], measured: Measured, cells: &Strata) -> Cumulants {
        let mut spans = Vec::with_capacity(cells.len());
        let mut end = 0;
        for &rows in &cells.counts {
            let count = (rows.isqrt() * 3 / 2).clamp(2, 16 + f64::from(rows).cbrt() as u32 * 2);
            spans.push((end, count));
            end += count + 1;
        }
        let (mut bins, mut contrasts) = (vec![Group::default(); end as usize], vec![Contrast::default(); cells.len()]);
        for ((row, &rank), &cell) in measured.rows().zip(shares).zip(&cells.codes) {
            let (start, count) = spans[cell as usize];
            let place = f64::from(rank) * (f64::from(count) - 1e-6);
            let (bin, share) = (start as usize + usize::from(place as u16), place - place.floor());
            bins[bin].add(1.0 - share, &row);
            bins[bin + 1].add(share, &row);
            contrasts[cell as usize].coarse.add(1.0, &row);
        }
        let mut sum = Cumulants::default();
        for (contrast, (start, count)) in contrasts.iter_mut().zip(spans) {
            bins[start as usize..=(start + count) as usize].iter().for_each(|bin| contrast.add_fine(bin));
            // Two neighbouring bins have a correlation of 1/4, so their squares one of 1/16.
            sum += contrast.cumulants(1.125);
        }
        sum
    }
}

simd! {
    /// Fine groups are levels. A row alone in its level is left out.
    fn by_level(levels: &Strata, measured: Measured, cells: &Strata) -> Cumulants {
        let fine = Strata::crossing([cells, levels], cells.codes.len());
        let (mut groups, mut homes) = (vec![Group::default(); fine.len()], vec![0; fine.len()]);
        for ((row, &code), &cell) in measured.rows().zip(&fine.codes).zip(&cells.codes) {
            groups[code as usize].add(1.0, &row);
            homes[code as usize] = cell;
        }
        let mut contrasts = vec![Contrast::default(); cells.len()];
        for ((group, cell), _) in groups.iter().zip(homes).zip(&fine.counts).filter(|(_, size)| **size > 1) {
            contrasts[cell as usize].add_fine(group);
            contrasts[cell as usize].coarse.add(1.0, group);
        }
        let mut sum = Cumulants::default();
        contrasts.iter().for_each(|contrast| sum += contrast.cumulants(1.0));
        sum
    }
}

/// Both directions, within the cells and within wider groups. `inflation` multiplies the variance.
pub fn test(sides: [&Side; 2], cells: &Strata, inflation: f64) -> Option<Evidence> {
    let rows = cells.codes.len();
    let found = parallel::map(4, |task| {
        let (grouping, other) = (sides[task % 2], sides[1 - task % 2]);
        let (first, second) = (other.features.first()?, other.features.get(1));
        let measured = Measured(first, second.unwrap_or(first), f64::from(second.is_some()));
        let within = |cells: &Strata| match &grouping.labels {
            Labels::Ranks { shares, .. } => by_rank(shares, measured, cells),
            Labels::Levels(levels) => by_level(levels, measured, cells),
        };
        let sum = match &grouping.labels {
            _ if task < 2 => within(cells),
            _ if cells.len() == 1 => return None,
            Labels::Ranks {
                slices: Some(slices),
                ..
            } => by_rank(&slices.shares, measured, &slices.groups),
            // The products already cover a category whose levels all have a feature.
            Labels::Levels(levels) if levels.len() <= grouping.features.len() + 1 => return None,
            _ => within(&Strata::whole(rows)),
        };
        let total = rows as f64 * other.weights.iter().take(2).map(|w| w * w).sum::<f64>();
        Some(Evidence {
            pvalue: Cumulants {
                excess: sum.excess / inflation.sqrt(),
                ..sum
            }
            .pvalue()?,
            effect: (sum.excess / total).clamp(0.0, 1.0).sqrt(),
        })
    });
    let pvalue = combine(
        found
            .iter()
            .flatten()
            .map(|evidence| (evidence.pvalue, 1.0)),
    )?;
    let best = found.iter().flatten().min_by(|a, b| {
        a.pvalue
            .total_cmp(&b.pvalue)
            .then(b.effect.total_cmp(&a.effect))
    })?;
    Some(Evidence {
        pvalue,
        effect: best.effect,
    })
}
