//! A smooth, increasing map of a numeric column onto a scale with short, even tails.
//!
//! It is a Johnson transformation fitted to quantiles: a logarithm against skew, then an inverse
//! hyperbolic sine against heavy tails. Unlike ranks it is smooth in the value, so a smooth effect
//! stays smooth. The quantiles are those of the distinct values, so that a spike does not count.

use crate::numeric::linalg::sum;
use crate::table::Column;
use crate::tuning::FENCE;

/// The normal law's quantiles at -2, -1, 0, 1 and 2 standard deviations.
const SHARES: [f64; 5] = [0.023, 0.159, 0.5, 0.841, 0.977];

/// All values are halved first, so that no difference overflows.
#[derive(Clone)]
pub struct Scale {
    /// The mean, or the median if the scale bends.
    origin: f64,
    /// The reciprocal of the root mean square about it.
    unit: f64,
    /// The logarithm's origin, and the side of it on which the values lie.
    log: Option<(f64, f64)>,
    centre: f64,
    /// The half-width of the part that the inverse hyperbolic sine leaves straight.
    core: Option<f64>,
    spread: f64,
    /// Whether [`Self::even`] differs from [`Self::raw`].
    pub bends: bool,
    /// The standard deviation of the bulk, in the units of [`Self::raw`].
    pub bulk: f64,
    /// For each end at which the values stop abruptly, a point just beyond it.
    pub edges: [Option<f64>; 2],
    /// Whether they pile up against it, as shares do against 0.
    pub piles_up: bool,
}

impl Scale {
    /// The column must hold at least two different numbers.
    pub fn new(column: &Column) -> Self {
        let ((low, high), rows) = (column.range(), column.len() as f64);
        let [first, second, third, fourth] = column.powers();
        let square = (second - first * first).max(0.0);
        let cube = third - first * (3.0 * square + first * first);
        let fourth = fourth - first * (4.0 * cube + first * (6.0 * square + first * first));
        let reach = (high / 2.0 - low / 2.0).max(f64::MIN_POSITIVE) / 2.0;
        let mean = low / 4.0 + high / 4.0 + first * reach;
        let unit = (reach * square.sqrt()).recip().min(f64::MAX);
        let ends = [low, high].map(|end| end / 2.0);
        let plain = Self {
            origin: mean,
            unit,
            log: None,
            centre: mean,
            core: None,
            spread: unit.recip(),
            bends: false,
            bulk: 1.0,
            piles_up: false,
            edges: [0, 1].map(|end| {
                let edge = ends[end] + (ends[end] - ends[1 - end]) / (2.0 * rows);
                ((edge - mean).abs() * unit < 2.0).then_some(edge)
            }),
        };
        // Most columns need no bending, which their moments show without a sort.
        let noise = (6.0 / rows).sqrt();
        let is_mild = (cube / square.powf(1.5)).abs() < 0.4 + 2.0 * noise
            && fourth / square.powi(2) < 4.0 + 6.0 * noise;
        if is_mild && ends.iter().all(|end| (end - mean).abs() * unit < FENCE) {
            plain
        } else {
            Self::from_quantiles(column)
        }
    }

    fn from_quantiles(column: &Column) -> Self {
        let last = column.levels() - 1;
        let inner = SHARES.map(|share| share * last as f64);
        let mut wanted = vec![0, 1, last - 1, last];
        wanted.extend(
            inner
                .iter()
                .flat_map(|at| [*at as usize, at.ceil() as usize]),
        );
        let found = Vec::from_iter(column.distinct_at(&wanted).iter().map(|value| value / 2.0));
        let quantiles: [f64; 5] = std::array::from_fn(|i| {
            found[4 + 2 * i] + inner[i].fract() * (found[5 + 2 * i] - found[4 + 2 * i])
        });
        let ([low, below, median, above, high], [least, most]) = (quantiles, [found[0], found[3]]);
        let beyond = [
            least - (found[1] - least) / 2.0,
            most + (most - found[2]) / 2.0,
        ];

        let reach = (most - least).max(f64::MIN_POSITIVE).recip();
        let square = sum(column.values(), |value| {
            ((value / 2.0 - median) * reach).powi(2)
        });
        let unit = (reach / (square / column.len() as f64).sqrt()).min(f64::MAX);
        let mut scale = Self {
            origin: median,
            unit,
            log: None,
            centre: 0.0,
            core: None,
            spread: 1.0,
            bends: true,
            piles_up: (below - least) < 0.05 * (median - least)
                || (most - above) < 0.05 * (most - median),
            bulk: (above - below) / 2.0 * unit,
            edges: [(beyond[0], below), (beyond[1], above)]
                .map(|(edge, near)| ((near - edge) / (median - edge) < 0.45).then_some(edge)),
        };
        // What sampling noise alone could give is ignored, and more phases in, so nothing jumps.
        let noise = 0.2 + 5.0 / (column.levels() as f64).sqrt();
        let phased = |found: f64| found * (found / noise - 1.0).clamp(0.0, 1.0);
        let skew = (high - median).ln() - (median - low).ln();
        if phased(skew.abs()) > 0.0 {
            let (short, edge) = if skew > 0.0 {
                (low, beyond[0])
            } else {
                (high, beyond[1])
            };
            let side = skew.signum();
            let origin = short - (median - short) / phased(skew.abs()).exp_m1();
            let origin = side * (side * origin).min(side * edge);
            // An origin far from the bulk, as where both tails are long, would bend nothing and cost digits.
            scale.log =
                ((median - origin).abs() < 20.0 * (above - below)).then_some((origin, side));
        }
        let [low, below, centre, above, high] = quantiles.map(|value| scale.unskewed(value).0);
        let half = ((above - below) / 2.0).max(f64::MIN_POSITIVE);
        let tails = phased(((high - low) / (4.0 * half)).ln() / 1.5) * 1.5;
        let stretch = tails.clamp(0.0, 300.0).exp().acosh();
        (scale.centre, scale.spread) = (centre, half);
        if stretch > 1e-6 {
            (scale.core, scale.spread) = (Some(half / stretch.sinh()), stretch);
        }
        let outside = |end: f64| scale.even(2.0 * end).abs() > FENCE;
        scale.bends =
            scale.log.is_some() || scale.core.is_some() || outside(least) || outside(most);
        scale
    }

    /// The value itself, with its centre at 0 and mean square 1.
    #[inline(always)]
    pub fn raw(&self, value: f64) -> f64 {
        (value / 2.0 - self.origin) * self.unit
    }

    /// The value on the even scale, where the bulk has standard deviation 1.
    #[inline(always)]
    pub fn even(&self, value: f64) -> f64 {
        self.with_slope(value).0
    }

    /// The logarithm of the slope of [`Self::even`] against [`Self::raw`].
    pub fn log_slope(&self, value: f64) -> f64 {
        (self.with_slope(value).1 / self.unit)
            .max(f64::MIN_POSITIVE)
            .ln()
    }

    #[inline(always)]
    fn unskewed(&self, half: f64) -> (f64, f64) {
        let Some((origin, side)) = self.log else {
            return (half, 1.0);
        };
        let distance = (side * (half - origin)).max(f64::MIN_POSITIVE);
        (side * distance.ln(), distance.recip())
    }

    #[inline(always)]
    fn with_slope(&self, value: f64) -> (f64, f64) {
        let (mut value, mut slope) = self.unskewed(value / 2.0);
        value -= self.centre;
        if let Some(core) = self.core {
            let ratio = (value / core).clamp(-1e150, 1e150);
            let root = (ratio * ratio + 1.0).sqrt();
            (value, slope) = (
                (ratio.abs() + root).ln().copysign(ratio),
                slope / (core * root),
            );
        }
        (value, slope) = (value / self.spread, slope / self.spread);
        if value.abs() > FENCE {
            let inside = 2.0 / (2.0 + value.abs() - FENCE);
            (value, slope) = (
                (FENCE + 2.0 - 2.0 * inside).copysign(value),
                slope * inside * inside,
            );
        }
        (value, slope)
    }
}

#[cfg(test)]
mod tests {
    use super::Scale;
    use crate::learn::trial::normal;
    use crate::numeric::linalg::dot;
    use crate::table::Column;

    #[test]
    fn long_tails_come_out_nearly_normal() {
        let scores = normal(1, 5000);
        let warps: [fn(f64) -> f64; 4] = [
            |z| 3e200 * z,
            f64::exp,
            |z| -(9.0 * z).exp(),
            |z| (9.0 * z).sinh(),
        ];
        for warp in warps {
            let scale = Scale::new(&Column::numeric(scores.iter().map(|&z| warp(z)).collect()));
            let even = Vec::from_iter(scores.iter().map(|&z| scale.even(warp(z))));
            let correlation =
                dot(&even, &scores) / (dot(&even, &even) * dot(&scores, &scores)).sqrt();
            assert!(correlation.abs() > 0.98, "{correlation}");
        }
    }
}
