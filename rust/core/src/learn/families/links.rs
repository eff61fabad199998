//! Links: the fitted values become an axis. Curves on it are the link functions of a generalised
//! model, and sharpen the edges that smooth terms blur.

use std::sync::Arc;

use super::{Look, Stock};
use crate::learn::axis::{Axis, Source};
use crate::learn::grid::Cut;
use crate::learn::{Quad, each_target};
use crate::numeric::dense::{Mat, eigenpairs};
use crate::numeric::linalg::{add_scaled, sum, weighted_dot};
use crate::tuning;

const MAX_LINKS: usize = 4;
/// With this resolution, a row's own noise is too small a part of its fitted value to be learned.
pub const PRECISE: usize = 8;

#[derive(Default)]
pub struct Links {
    /// The latest fitted values, whether or not any terms are built on them.
    pub latest: Option<Arc<Axis>>,
    /// Whether the fit has changed since they were taken. They are taken of a learner's first fit only.
    pub are_stale: bool,
    /// Their standard error, over their standard deviation.
    error: f64,
    is_offered: bool,
    /// The positions of those that became axes.
    offered: Vec<usize>,
    /// That of the last link whose curves learned some noise. It bounds the next one's, whose residuals
    /// understate their noise.
    resolution: Option<usize>,
    /// The scan's units when they were offered, and whether their gain is yet to be seen.
    units: Quad,
    is_on_trial: bool,
    /// The squared bias that their curves are thought to miss.
    pub leftover: f64,
    /// That is shared between two fits only as far as the index is a shrunken one.
    most_leftover: f64,
}

impl Links {
    /// Offers curves on the fitted values, if those have at least this resolution and the residuals
    /// bend along them.
    pub fn offer(&mut self, stock: &mut Stock, look: &Look, resolution: usize) -> bool {
        // Until the fit has gained much, a new link would order the rows as the last one does.
        let is_same = self.is_offered && look.scan.is_as_noisy_as(self.units);
        if std::mem::take(&mut self.are_stale) && look.design.columns > 1 && !is_same {
            let (axis, error) = fitted_axis(look, self.resolution).unzip();
            (self.latest, self.error, self.is_offered) = (axis, error.unwrap_or(0.0), false);
        }
        let is_fit = |axis: &Arc<Axis>| axis.resolution >= resolution && axis.curves();
        let Some(axis) = self.latest.clone().filter(is_fit) else {
            return false;
        };
        if self.is_offered || self.offered.len() == MAX_LINKS {
            return false;
        }
        let halvings = Cut::along(std::slice::from_ref(&axis), 0)
            .halved
            .len()
            .min(super::steps::HALVINGS);
        let levels = look.scan.levels(
            look.scan.along(&axis, halvings, &[]),
            halvings,
            |_| 2.0,
            axis.persistence,
        );
        // Coarse cells get the benefit of the doubt, as the criterion sees a bend better than they do.
        if !levels.iter().any(|level| {
            level.pays(if level.cells <= 16.0 {
                tuning::ENTRY_COST
            } else {
                4.0
            })
        }) {
            return false;
        }
        // The fitted values hold the fit so far, so it must not be traded for them.
        stock.dictionary.settle();
        if self.offered.is_empty() || resolution < PRECISE {
            self.most_leftover =
                tuning::MAX_BLUR * look.freedom[look.base.terms.len()..].iter().sum::<f64>();
        }
        self.resolution = (axis.resolution < PRECISE).then_some(axis.resolution - 1);
        self.offered.push(stock.dictionary.add_axis(axis, 1));
        (self.is_offered, self.is_on_trial, self.units) = (true, true, look.scan.units);
        true
    }

    /// Whether `axis` is a link, but not the last one in use. They order the rows nearly alike, so a look
    /// along each would offer the same terms several times.
    pub fn is_superseded(&self, axis: usize, look: &Look) -> bool {
        let used = self.offered.iter().rfind(|&&link| look.uses(link));
        self.offered.contains(&axis) && used.or(self.offered.last()) != Some(&axis)
    }

    /// Call this at the first look after an offer. A link whose index is blurred by its own error finds
    /// only part of its curve. And where a second link still gains, the index is off by more than that.
    pub fn review(&mut self, look: &Look) {
        if std::mem::take(&mut self.is_on_trial) {
            let gain = ((precision(look.scan.units) - precision(self.units)) * look.scan.freedom
                / look.scan.targets
                - 2.0)
                .max(0.0);
            let blurred =
                (gain * tuning::BLUR * self.error.powi(2).min(0.125)).min(self.most_leftover);
            let missed = if self.offered.len() > 1 {
                gain - 10.0
            } else {
                0.0
            };
            self.leftover = (self.leftover + blurred)
                .min(self.most_leftover)
                .max(self.leftover)
                .max(missed);
        }
    }
}

/// The log of the residuals' precision.
fn precision(units: Quad) -> f64 {
    units
        .iter()
        .filter(|&&unit| unit > 0.0)
        .map(|unit| 2.0 * unit.ln())
        .sum()
}

/// The leading principal component of the fitted values, in units of the noise.
fn fitted_axis(look: &Look, most: Option<usize>) -> Option<(Arc<Axis>, f64)> {
    let (rows, units) = (look.design.rows, look.scan.units);
    let mut fitted = look.given.to_vec();
    let mut means = Vec::new();
    for (fitted, residuals) in fitted.iter_mut().zip(look.residuals) {
        add_scaled(fitted, -1.0, residuals);
        means.push(sum(fitted, |value| value) / rows as f64);
    }
    let covariance = Mat::from_fn(fitted.len(), fitted.len(), |i, j| {
        (weighted_dot(&fitted[i], &fitted[j], None) / rows as f64 - means[i] * means[j])
            * units[i]
            * units[j]
    });
    let (variance, direction) = match fitted.len() {
        1 => (covariance[(0, 0)], vec![1.0]),
        _ => eigenpairs(covariance.as_ref()).pop()?,
    };
    if variance < 1e-12 {
        return None;
    }
    let sign = direction
        .iter()
        .find(|part| part.abs() > 0.4)
        .map_or(1.0, |part| part.signum());
    let weights =
        each_target(|at| sign * direction.get(at).unwrap_or(&0.0) * units[at] / variance.sqrt());
    let mut values = vec![0.0; rows];
    fitted
        .iter()
        .zip(weights)
        .for_each(|(fitted, weight)| add_scaled(&mut values, weight, fitted));
    let model = look.model.clone().plus_base(look.base).combined(weights);
    let mut axis = Axis::with_values(
        Source::Index(Arc::new(model)),
        values,
        &look.design.sampling,
    )?;
    // Each row's own noise is in its fitted value, so finer curves would only learn that noise.
    let leverage = look.scan.effect.of(axis.persistence) * (1.0 - look.scan.freedom / rows as f64);
    let error = (leverage / variance).sqrt();
    axis.resolution = axis
        .resolution
        .min((tuning::RESOLUTION / error).min(0.6 / leverage) as usize)
        .min(most.unwrap_or(usize::MAX));
    Some((Arc::new(axis), error))
}

#[cfg(test)]
mod tests {
    use crate::learn::Source;
    use crate::learn::trial::{Trial, codes, normal};
    use crate::table::Column;

    #[test]
    fn a_link_spares_the_products() {
        let trial = Trial::on_normal(12, 5000, 0.3, |z| (z.iter().sum::<f64>() / 3.0).tanh());
        assert!(
            trial
                .sources()
                .any(|source| matches!(source, Source::Index(_)))
        );
        assert!(trial.error < 0.02 && trial.fit.degrees_of_freedom < 60.0);
    }

    #[test]
    fn an_index_of_many_columns_does_not_learn_its_own_noise() {
        // Two classes in 300 rows: least squares leaves two thirds of their variance, and no link may cut that much.
        let z = Vec::from_iter((0..80).map(|seed| Column::numeric(normal(seed, 300))));
        let class = codes(7, 300, 2);
        let trial = Trial::new(z, 1e-3, |row| class[row] as f64);
        assert!(crate::learn::squares(&trial.fit.residuals, None)[0] > 0.5 * 300.0 * 0.25);
    }
}
