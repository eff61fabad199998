//! Curves in one axis. Each block in use brings on the next, so this only starts a curve whose
//! low frequencies are silent.

use super::{Profile, Stock, search_cost};
use crate::learn::terms::FREQUENCIES;

pub const TOP_FREQUENCY: f64 = FREQUENCIES[FREQUENCIES.len() - 1] as f64;

pub(super) fn offer(stock: &mut Stock, profile: &Profile) -> bool {
    let cost = search_cost(stock.dictionary.axes.len());
    let shown = profile
        .view
        .levels
        .iter()
        .filter(|level| level.cells <= TOP_FREQUENCY && level.pays(cost));
    let Some(best) = shown.max_by(|a, b| (a.signal / a.error).total_cmp(&(b.signal / b.error)))
    else {
        return false;
    };
    // That many cells resolve about as many half waves.
    let orders =
        (2..FREQUENCIES.len()).take_while(|&order| (FREQUENCIES[order - 1] as f64) < best.cells);
    orders.fold(false, |any, order| {
        stock.dictionary.offer(&[vec![profile.axis]], order, 2) | any
    })
}

#[cfg(test)]
mod tests {
    use crate::learn::trial::Trial;

    #[test]
    fn a_line_gets_no_curves() {
        assert!(
            Trial::on_normal(3, 2000, 1.0, |z| z[0] - z[1])
                .fit
                .degrees_of_freedom
                < 10.0
        );
    }

    #[test]
    fn a_curve_is_followed_as_far_as_the_noise_allows() {
        let [loud, quiet] =
            [1.0, 0.01].map(|noise| Trial::on_normal(1, 2000, noise, |z| (2.0 * z[0]).tanh()));
        assert!(loud.error < 0.015 && quiet.error < 0.03);
        assert!(quiet.fit.degrees_of_freedom > loud.fit.degrees_of_freedom);
    }

    #[test]
    fn curves_too_faint_alone_are_found_together() {
        // Each has a chi-square near 6, and all of them a variance of 0.09.
        let trial = Trial::on_normal(30, 2000, 1.0, |z| z.iter().map(|z| 0.039 * z * z).sum());
        assert!(trial.error < 0.07, "{}", trial.error);
    }
}
