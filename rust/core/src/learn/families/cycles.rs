//! Cycles: the phase of an axis at the peak of the residuals' periodogram becomes an axis. It serves
//! for days and seasons, and for the sawtooth that rounding leaves.

use std::f64::consts::{LN_2, TAU};
use std::sync::Arc;

use crate::numeric::dense::{Complex32, Complex64, fourier};

use super::{Look, Profile, Stock, search_cost};
use crate::learn::axis::{Axis, Function, Source};
use crate::learn::criterion::threshold;
use crate::learn::scan::Scan;

/// A curve describes fewer cycles than this as cheaply.
const MIN_CYCLES: usize = 8;
const MAX_CYCLES_OF_A_FIT: usize = 6;

pub(super) fn offer(stock: &mut Stock, look: &Look, profile: &Profile) -> bool {
    let (axes, parent) = (
        &stock.dictionary.axes,
        stock.dictionary.axes[profile.axis].clone(),
    );
    let known = axes
        .iter()
        .filter(|axis| matches!(axis.source, Source::Phase(..)));
    // The transform is dear, so the cells must show at least a hint.
    let hint = search_cost(axes.len() * if look.are_features { 20 } else { 2 });
    let finest = profile
        .view
        .levels
        .iter()
        .find(|level| level.cells >= 4.0 * MIN_CYCLES as f64 && level.pays(hint));
    let Some(level) = finest.filter(|_| known.clone().count() < MAX_CYCLES_OF_A_FIT) else {
        return false;
    };
    let mut places = vec![0.0; look.design.rows];
    parent.evaluate(Function::Raw, 0..places.len(), &mut places);
    let (low, high) = crate::table::range(&places);
    let bins = (4 * level.cells as usize).next_power_of_two();
    let (power, cycles, target) = peak(look.scan, &places, (low, high), bins);
    let effect = look.scan.effect.of(parent.persistence);
    // The power has two degrees of freedom, so its tail is exactly exponential.
    if power <= effect * threshold(2.0, search_cost(bins * axes.len()), look.scan.freedom) {
        return false;
    }
    let frequency = refine(
        look.scan,
        target,
        &places,
        cycles / (high - low),
        0.25 / (high - low),
    );
    let is_known = |axis: &Arc<Axis>| matches!(&axis.source, Source::Phase(on, other) if Arc::ptr_eq(on, &parent) && (other - frequency).abs() * (high - low) < 0.5);
    if known.clone().any(is_known) {
        return false;
    }
    let axis = Axis::derive(Source::Phase(parent, frequency), &look.design.sampling);
    axis.map(|axis| stock.dictionary.add_axis(Arc::new(axis), 1))
        .is_some()
}

/// The greatest chi-square in any target's periodogram, with its cycles over the range and its target.
fn peak(scan: &Scan, places: &[f64], (low, high): (f64, f64), bins: usize) -> (f64, f64, usize) {
    // Twice as many frequencies as bins leave no peak far from one of them.
    let mut best = (0.0, 0.0, 0);
    for target in (0..4).filter(|&target| scan.units[target] > 0.0) {
        let (mut series, mut square) = (vec![Complex32::ZERO; 2 * bins], 0.0);
        for (place, row) in places.iter().zip(&scan.rows) {
            let residual = row.residual(target);
            series[((place - low) / (high - low) * bins as f64) as usize].re += residual;
            square += f64::from(residual * residual);
        }
        fourier(&mut series, 2 * bins);
        // Evenly spaced places repeat each peak at higher frequencies, where binning weakens it.
        let mut powers = Vec::from_iter(
            series[..bins]
                .iter()
                .map(|sum| 2.0 * f64::from(sum.norm_sqr()) / square),
        );
        let top = (0..bins)
            .max_by(|&a, &b| powers[a].total_cmp(&powers[b]))
            .unwrap_or(0);
        let first = (0..top)
            .find(|&at| powers[at] > 0.8 * powers[top])
            .unwrap_or(top);
        // An effect of each value raises all frequencies alike, and a cycle must stand out from that.
        let height = powers[top];
        let median = *powers.select_nth_unstable_by(bins / 2, f64::total_cmp).1;
        let power = height / (median / (2.0 * LN_2)).max(1.0);
        if first >= 2 * MIN_CYCLES && power > best.0 {
            best = (power, first as f64 / 2.0, target);
        }
    }
    best
}

/// Newton's method on the power, by steps of at most `reach`.
fn refine(scan: &Scan, target: usize, places: &[f64], mut frequency: f64, reach: f64) -> f64 {
    for _ in 0..8 {
        crate::numeric::parallel::checkpoint();
        let mut sums = [Complex64::ZERO; 3];
        for (place, row) in places.iter().zip(&scan.rows) {
            let (wave, rate) = (
                Complex64::from_polar(row.residual(target).into(), TAU * frequency * place),
                Complex64::new(0.0, TAU * place),
            );
            sums = [
                sums[0] + wave,
                sums[1] + wave * rate,
                sums[2] + wave * rate * rate,
            ];
        }
        let slope = (sums[0].conj() * sums[1]).re;
        let curvature = sums[1].norm_sqr() + (sums[0].conj() * sums[2]).re;
        let step = (slope / (-curvature).max(f64::MIN_POSITIVE)).clamp(-reach, reach);
        frequency += step;
        if step.abs() < 1e-3 * reach {
            break;
        }
    }
    frequency
}

#[cfg(test)]
mod tests {
    use crate::learn::Source;
    use crate::learn::trial::Trial;
    use crate::table::Column;

    #[test]
    fn a_cycle_costs_a_few_terms_however_often_it_repeats() {
        let hours = Column::numeric((0..6000).map(f64::from).collect());
        let trial = Trial::new(vec![hours], 1.0, |hour| {
            (std::f64::consts::TAU * hour as f64 / 17.3).sin()
        });
        assert!(
            trial
                .sources()
                .any(|source| matches!(source, Source::Phase(..)))
        );
        assert!(trial.error < 0.01 && trial.fit.degrees_of_freedom < 30.0);
    }
}
