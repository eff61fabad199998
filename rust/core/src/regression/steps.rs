//! Finds jumps along an axis, which smooth terms fit badly at any order.

use super::terms::Variable;

/// Windows on each side of a cut hold about these shares of the axis.
const WINDOWS: [f64; 4] = [0.22, 0.06, 0.015, 0.004];
const MIN_WINDOW_ROWS: f64 = 12.0;
const MAX_PER_WINDOW: usize = 4;

pub struct Step {
    /// The squared normal score of the jump.
    pub evidence: f64,
    pub position: f32,
    /// Cuts nearer than this may be the same jump.
    pub reach: f32,
}

/// The places where `residuals`, or their slope on `partner`, differ sharply on the two sides.
pub fn find(
    variable: &Variable,
    partner: Option<&Variable>,
    residuals: &[f64],
    least: f64,
) -> Vec<Step> {
    let positions = &variable.axis().positions;
    let [sums, squares] = match partner {
        None => running_sums(positions, residuals.iter().copied()),
        Some(Variable { axis: Some(by), .. }) => running_sums(
            positions,
            residuals.iter().zip(&by.values).map(|(r, by)| r * by),
        ),
        Some(by) => {
            let weights = by
                .codes
                .iter()
                .map(|&code| f64::from(code == 1) - by.shares[1]);
            running_sums(
                positions,
                residuals.iter().zip(weights).map(|(r, by)| r * by),
            )
        }
    };
    let bins = sums.len() - 1;
    let floor = 1e-3 * squares[bins] / bins as f64 + 1e-300;
    let (mut steps, mut evidence) = (Vec::new(), vec![0.0; bins]);
    for share in WINDOWS
        .into_iter()
        .filter(|share| share * positions.len() as f64 >= MIN_WINDOW_ROWS)
    {
        let window = (share * bins as f64) as usize;
        let evidence = &mut evidence[..=bins - 2 * window];
        contrasts(&sums, &squares, window, floor, evidence);
        for _ in 0..MAX_PER_WINDOW {
            let most = crate::table::range(evidence).1;
            if most < least {
                break;
            }
            // Rounding must not choose among the empty bins of one gap.
            let start = evidence
                .iter()
                .position(|&e| e >= most * (1.0 - 1e-9))
                .unwrap_or(0);
            let cut = start + window;
            let confirms = |width: usize| {
                6.0 * sharpness(&sums, &squares, cut, width.max(1), floor)
                    > most * width as f64 / window as f64
            };
            let widest = window.min(cut / 2).min((bins - cut) / 2);
            if confirms(widest)
                && confirms(widest / 3)
                && sharpness(&sums, &squares, cut, widest, floor) > 0.4 * least
            {
                steps.push(Step {
                    evidence: most,
                    position: cut as f32 / bins as f32,
                    reach: share as f32 / 2.0,
                });
            }
            let near = start.saturating_sub(window)..(start + window + 1).min(evidence.len());
            evidence[near].fill(0.0);
        }
    }
    steps
}

/// The evidence for a jump at `cut` that no slope or curvature explains, from two windows a side.
/// A true jump keeps 40% of its plain evidence.
fn sharpness(sums: &[f64], squares: &[f64], cut: usize, width: usize, floor: f64) -> f64 {
    let (mut contrast, mut variance) = (0.0, 20.0 * floor * width as f64);
    for (window, weight) in [1.0, -3.0, 3.0, -1.0].into_iter().enumerate() {
        let Some(start) = (cut + window * width)
            .checked_sub(2 * width)
            .filter(|start| start + width < sums.len())
        else {
            return 0.0;
        };
        contrast += weight * (sums[start + width] - sums[start]);
        variance += weight * weight * (squares[start + width] - squares[start]);
    }
    contrast * contrast / variance
}

/// The sums of the values, and of their squares, below each edge of some fine bins.
fn running_sums(positions: &[f32], values: impl Iterator<Item = f64>) -> [Vec<f64>; 2] {
    // Rows in the cut's own bin may land on the wrong side: far fewer than the root of n may do so.
    let bins = positions.len().min(16 * positions.len().isqrt()) | 1;
    let mut totals = vec![[0.0f64; 2]; bins + 1];
    for (&position, value) in positions.iter().zip(values) {
        let total = &mut totals[((position * bins as f32) as i32 as usize + 1).min(bins)];
        *total = [total[0] + value, total[1] + value * value];
    }
    let (mut running, mut sums, mut squares) = ([0.0; 2], vec![0.0; bins + 1], vec![0.0; bins + 1]);
    for ((total, sum), square) in totals.iter().zip(&mut sums).zip(&mut squares) {
        running = [running[0] + total[0], running[1] + total[1]];
        [*sum, *square] = running;
    }
    [sums, squares]
}

simd! {
    /// Scaled by the windows' own squares, so that no outlier or noisy stretch passes for a jump.
    fn contrasts(sums: &[f64], squares: &[f64], window: usize, floor: f64, evidence: &mut [f64]) {
        let (len, floor) = (evidence.len(), floor * window as f64);
        let (low, middle, high) = (&sums[..len], &sums[window..][..len], &sums[2 * window..][..len]);
        let (before, after) = (&squares[..len], &squares[2 * window..][..len]);
        for i in 0..len {
            evidence[i] = (high[i] - 2.0 * middle[i] + low[i]).powi(2) / (after[i] - before[i] + floor);
        }
    }
}

/// The two-level variable that tells the sides of a cut apart.
pub fn split(variable: &Variable, position: f32) -> Variable {
    let codes = Vec::from_iter(
        variable
            .axis()
            .positions
            .iter()
            .map(|&p| u8::from(p >= position)),
    );
    let share = codes.iter().map(|&code| code as usize).sum::<usize>() as f64 / codes.len() as f64;
    Variable {
        codes,
        shares: vec![1.0 - share, share],
        ..Variable::default()
    }
}
