//! Finds jumps along an axis, which smooth terms fit badly at any order.

use super::Axis;
use super::terms::Variable;

/// Windows on each side of a cut hold about these shares of the axis.
const WINDOWS: [f64; 4] = [0.25, 0.06, 0.015, 0.004];

pub struct Step {
    /// The squared normal score of the jump.
    pub evidence: f64,
    pub position: f32,
}

/// The sharpest difference between the residuals just below and just above some position.
pub fn best_step(axis: &Axis, residuals: impl Iterator<Item = f64>) -> Step {
    let rows = axis.positions.len();
    // Rows in the cut's own bin may land on the wrong side: far fewer than the root of n may do so.
    let bins = rows.min(32 * rows.isqrt()) | 1;
    let mut totals = vec![[0.0f64; 2]; bins + 1];
    for (&position, residual) in axis.positions.iter().zip(residuals) {
        let total = &mut totals[(position * bins as f32) as u32 as usize + 1];
        *total = [total[0] + residual, total[1] + residual * residual];
    }
    let (mut sums, mut squares) = (vec![0.0; bins + 1], vec![0.0; bins + 1]);
    for bin in 1..=bins {
        (sums[bin], squares[bin]) = (
            sums[bin - 1] + totals[bin][0],
            squares[bin - 1] + totals[bin][1],
        );
    }
    let mut best = Step {
        evidence: 0.0,
        position: 0.0,
    };
    let mut evidence = vec![0.0; bins];
    for share in WINDOWS
        .into_iter()
        .filter(|share| share * rows as f64 >= 12.0)
    {
        let window = (share * bins as f64) as usize;
        let evidence = &mut evidence[..=bins - 2 * window];
        let most = contrasts(&sums, &squares, window, evidence);
        // Rounding must not choose among the empty bins of one gap.
        if let Some(start) = evidence
            .iter()
            .position(|&e| most > best.evidence && e >= most * (1.0 - 1e-9))
        {
            best = Step {
                evidence: most,
                position: (start + window) as f32 / bins as f32,
            };
        }
    }
    best
}

simd! {
    /// Scaled by the windows' own squares, so that no outlier or noisy stretch passes for a jump.
    fn contrasts(sums: &[f64], squares: &[f64], window: usize, evidence: &mut [f64]) -> f64 {
        let len = evidence.len();
        let (low, middle, high) = (&sums[..len], &sums[window..][..len], &sums[2 * window..][..len]);
        let (before, after) = (&squares[..len], &squares[2 * window..][..len]);
        let floor = 1e-3 * squares[squares.len() - 1] * window as f64 / squares.len() as f64 + 1e-300;
        for i in 0..len {
            evidence[i] = (high[i] - 2.0 * middle[i] + low[i]).powi(2) / (after[i] - before[i] + floor);
        }
        crate::table::range(evidence).1
    }
}

/// The two-level variable that tells the sides of a cut apart.
pub fn split(axis: &Axis, position: f32) -> Variable {
    let codes = Vec::from_iter(axis.positions.iter().map(|&p| u8::from(p >= position)));
    let share = codes.iter().map(|&code| code as usize).sum::<usize>() as f64 / codes.len() as f64;
    Variable {
        codes,
        shares: vec![1.0 - share, share],
        ..Variable::default()
    }
}
