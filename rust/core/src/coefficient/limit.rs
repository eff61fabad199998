//! What the nearest-neighbour graph of an absolutely continuous x tends to, by its dimension.
//!
//! Both constants (Shi, Drton and Han, 2024) are integrals over two balls whose surfaces meet at a
//! common point, and depend only on the volume of their union.

use std::f64::consts::{FRAC_PI_3, PI};

use statrs::function::beta::beta_reg;

use super::moments::GraphMoments;

/// Midpoints in each of the two variables of integration; enough for three digits.
const STEPS: usize = 48;

pub fn graph_moments(dimensions: usize) -> GraphMoments {
    let d = dimensions as f64;
    let mutual = 1.0 / union_volume(d, 1.0, FRAC_PI_3);
    GraphMoments::second_order(
        1.0 + mutual,
        if dimensions == 1 {
            0.5
        } else {
            shared_neighbors(d)
        },
    )
}

/// The mean number of ordered pairs of points that have a given point as their nearest neighbour.
fn shared_neighbors(d: f64) -> f64 {
    let midpoints = || (0..STEPS).map(|step| (step as f64 + 0.5) / STEPS as f64);
    let for_radius = |radius: f64| {
        // At a narrower angle the two points would be nearer to each other than to the given one.
        let least = (radius / 2.0).acos();
        let angles = midpoints().map(|share| least + share * (PI - least));
        let (sum, mass) = angles.fold((0.0, 0.0), |(sum, mass), angle| {
            let density = angle.sin().powf(d - 2.0);
            (
                sum + density / union_volume(d, radius, angle).powi(2),
                mass + density,
            )
        });
        sum / mass * (1.0 - cap(d - 2.0, least))
    };
    2.0 * midpoints()
        .map(|volume| for_radius(volume.powf(1.0 / d)))
        .sum::<f64>()
        / STEPS as f64
}

/// The union of a unit ball and one of `radius`, in unit balls. Both touch a point from which their
/// centres are `angle` apart.
fn union_volume(d: f64, radius: f64, angle: f64) -> f64 {
    let at_unit_centre = (radius * angle.sin()).atan2(1.0 - radius * angle.cos());
    let at_other_centre = PI - angle - at_unit_centre;
    1.0 - cap(d, at_unit_centre) + radius.powf(d) * (1.0 - cap(d, at_other_centre))
}

/// The share of a `d`-dimensional ball in a cap of the given half-angle, at most a right angle.
fn cap(d: f64, half_angle: f64) -> f64 {
    beta_reg((d + 1.0) / 2.0, 0.5, half_angle.sin().powi(2)) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_known_constants() {
        let plane = PI / (4.0 * PI / 3.0 + 3f64.sqrt() / 2.0);
        for (dimensions, mutual, shared) in [
            (1, 2.0 / 3.0, 0.5),
            (2, plane, 0.633),
            (3, 16.0 / 27.0, 0.709),
        ] {
            let moments = graph_moments(dimensions);
            assert!((moments.link_squared - 1.0 - mutual).abs() < 1e-12);
            assert!(
                (moments.excess_squared - shared).abs() < 2e-3,
                "{}",
                moments.excess_squared
            );
        }
    }
}
