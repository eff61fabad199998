//! Features of x, or of y, with z's influence removed.
//!
//! A side never sees the other one. That keeps the two independent under the null, and lets a graph
//! search reuse a side for every test with the same z.

use super::basis::{discrete_features, rank_features};
use crate::linalg::{add_scaled, dot};
use crate::parallel;
use crate::regression::{self, Axis, Columns, Design, Variable, Warp, knob, standardise};
use crate::table::{Column, Kind, SharedColumn, Strata};

/// Residuals this small against the column's spread are rounding error.
const EXACT_FIT: f64 = 1e-18;
/// Products are made from the leading features of this many columns.
const MAX_CROSSED: usize = 5;
/// Centring within blocks costs a little power, and removes bias only if their rows are near.
const MAX_NEAR_DIMENSIONS: usize = 4;

/// What the local contrast calls alike.
pub enum Labels {
    Levels(Strata),
    /// The residual's rank as a share, and the fitted value's slice out of so many.
    Ranks {
        shares: Vec<f32>,
        slices: Vec<u8>,
        slice_count: usize,
    },
}

/// All vectors follow the design's order of rows.
pub struct Side {
    /// Orthogonal, the `leading` ones first. Each has the root mean square in `weights`.
    pub features: Columns,
    pub weights: Vec<f64>,
    /// How many features describe location: one for a number, and all of a category's.
    pub leading: usize,
    pub labels: Labels,
    /// The position of the fitted value, along which an effect may vary.
    pub index: Option<Vec<f32>>,
    /// For each row, about what share of its noise variance is left.
    pub kept: Vec<f32>,
    /// How strongly near rows agreed after the global fit, as a normal score.
    pub roughness: f64,
    pub leftover: f64,
}

/// The features of one column, or of the products of several.
struct Piece {
    features: Columns,
    weights: Vec<f64>,
    leading: usize,
    labels: Option<Labels>,
    index: Option<Vec<f32>>,
    kept: Vec<f32>,
    roughness: f64,
}

impl Side {
    /// `None` if z determines every column.
    pub fn new(columns: &[SharedColumn], design: &Design) -> Option<Self> {
        let pieces = parallel::each(columns, |column| match column.kind() {
            Kind::Continuous => Piece::continuous(column, design),
            _ => Some(Piece::discrete(column, design)),
        });
        let mut pieces = Vec::from_iter(pieces.into_iter().flatten());
        if pieces.len() > 1 {
            pieces.push(Piece::crossed(&pieces, design));
        }
        let labels = match pieces.iter_mut().find_map(|piece| piece.labels.take()) {
            Some(labels) => labels,
            None => {
                let cells = Strata::of(
                    columns.iter().map(|c| &**c).filter(|c| c.is_discrete()),
                    design.rows(),
                );
                Labels::Levels(Strata {
                    codes: design.neighborhoods.arrange(&cells.codes),
                    counts: cells.counts,
                })
            }
        };
        let index = pieces.iter_mut().find_map(|piece| piece.index.take());
        let roughness = pieces
            .iter()
            .fold(f64::MIN, |most, piece| most.max(piece.roughness));
        let mut kept = std::mem::take(&mut pieces.first_mut()?.kept);

        let mut ranked = Vec::new();
        for piece in pieces {
            let features = piece.features.into_iter().zip(piece.weights).enumerate();
            ranked.extend(
                features
                    .map(|(order, feature)| ((order + 1).saturating_sub(piece.leading), feature)),
            );
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let near = &design.neighborhoods;
        let runs = if near.dimensions() <= knob("NEAR", MAX_NEAR_DIMENSIONS as f64) as usize {
            &near.blocks
        } else {
            &near.leaves
        };
        parallel::each(&mut ranked, |(_, (feature, _))| {
            runs.subtract_means(feature)
        });
        for run in runs.iter() {
            let share = 1.0 - (run.len() as f32).recip();
            kept[run].iter_mut().for_each(|kept| *kept *= share);
        }

        let mut side = Self {
            features: Vec::new(),
            weights: Vec::new(),
            leading: 0,
            labels,
            index,
            kept,
            roughness,
            leftover: 0.0,
        };
        for (rank, (feature, weight)) in ranked {
            if orthogonalise(feature, weight, &mut side.features) {
                side.weights.push(weight);
                side.leading += usize::from(rank == 0);
            }
        }
        side.leading = side.leading.max(1);
        (!side.features.is_empty()).then_some(side)
    }

    pub fn bytes(&self) -> usize {
        self.kept.len() * (8 * self.features.len() + 13)
    }
}

simd! {
    /// Appends the part of `feature` that is new, scaled to `weight`, if there is any.
    fn orthogonalise(mut feature: Vec<f64>, weight: f64, features: &mut Columns) -> bool {
        let (rows, before) = (feature.len() as f64, dot(&feature, &feature));
        for earlier in features.iter() {
            let overlap = dot(earlier, &feature) / dot(earlier, earlier);
            add_scaled(&mut feature, -overlap, earlier);
        }
        let after = dot(&feature, &feature);
        let is_new = after > 1e-6 * before + 1e-12;
        if is_new {
            let scale = weight * (rows / after).sqrt();
            feature.iter_mut().for_each(|value| *value *= scale);
            features.push(feature);
        }
        is_new
    }
}

/// Higher orders count for less, since smooth effects are the common ones.
fn falling_weights(count: usize) -> Vec<f64> {
    (1..=count)
        .map(|order| (order as f64).powf(-knob("DECAY", 0.5)))
        .collect()
}

impl Piece {
    /// The residuals of `targets`, and their values under the global fit.
    fn regress(design: &Design, targets: Columns, indexes: &[&Variable]) -> (Self, Columns) {
        let (weights, leading) = (falling_weights(targets.len()), 1);
        let (mut features, mut fitted, mut kept) = (targets, Vec::new(), vec![1.0; design.rows()]);
        if !design.is_exact() {
            let fit = regression::fit(design, &features, indexes);
            (fitted, features, kept) = (features, fit.residuals, fit.kept);
            fitted
                .iter_mut()
                .zip(&features)
                .for_each(|(fitted, residual)| add_scaled(fitted, -1.0, residual));
        }
        let roughness = design.neighborhoods.refine(&mut features, &mut kept);
        (
            Self {
                features,
                weights,
                leading,
                labels: None,
                index: None,
                kept,
                roughness,
            },
            fitted,
        )
    }

    fn discrete(column: &Column, design: &Design) -> Self {
        let codes = design.neighborhoods.arrange(column.codes());
        let tables = discrete_features(column, knob("LEVELS", 11.0) as usize);
        let targets = parallel::each(tables, |table| {
            codes.iter().map(|&code| table[code as usize]).collect()
        });
        let (mut piece, mut fitted) = Self::regress(design, targets, &[]);
        if column.kind() == Kind::Categorical {
            piece.leading = piece.features.len();
            piece.weights.fill(1.0);
        }
        if piece.leading == 1 && !fitted.is_empty() {
            piece.index = Some(Axis::new(fitted.swap_remove(0)).positions);
        }
        piece
    }

    /// Features of the residual, not of the column: where z explains most of a column, features of
    /// the column itself would describe mostly z.
    fn continuous(column: &Column, design: &Design) -> Option<Self> {
        let near = &design.neighborhoods;
        let (values, warp) = (near.arrange(column.values()), Warp::new(column.values()));
        let warped = (warp.bends && !design.is_exact()).then(|| warp.apply(values.clone()));
        let straight = warp.straight().apply(values);
        let spread = robust_variance(&straight);
        let (mut first, mut fitted) =
            Self::regress(design, [straight].into_iter().chain(warped).collect(), &[]);
        if design.is_exact() {
            centre_cells(&mut first.features[0], design);
        }
        if dot(&first.features[0], &first.features[0]) < EXACT_FIT * spread * design.rows() as f64 {
            return None;
        }
        let scale = if fitted.len() > 1 {
            better_scale(&fitted, &first.features)
        } else {
            0
        };
        let residual = first.features.swap_remove(scale);
        let fitted = (!fitted.is_empty()).then(|| fitted.swap_remove(scale));
        let (slices, slice_count) = fitted
            .as_ref()
            .map_or((Vec::new(), 1), |fitted| slices(fitted, &residual));
        let shares = Axis::new(residual).shares();

        let index = fitted.map(|fitted| Variable::numeric(Axis::new(fitted)));
        let indexes = Vec::from_iter(index.iter().filter(|_| design.has_several_predictors()));
        let (mut piece, _) = Self::regress(design, rank_features(&shares), &indexes);
        piece.labels = Some(Labels::Ranks {
            shares,
            slices,
            slice_count,
        });
        piece.index = index
            .and_then(|index| index.axis)
            .map(|axis| axis.positions);
        piece.roughness = piece.roughness.max(first.roughness);
        piece
            .kept
            .iter_mut()
            .zip(first.kept)
            .for_each(|(kept, first)| *kept = kept.min(first));
        Some(piece)
    }

    /// Dependence on several columns may lie in their product, as in an exclusive or.
    fn crossed(pieces: &[Self], design: &Design) -> Self {
        let firsts = Vec::from_iter(pieces.iter().take(MAX_CROSSED).map(|piece| {
            let mut first = piece.features[0].clone();
            standardise(&mut first);
            first
        }));
        let pairs = firsts
            .iter()
            .enumerate()
            .flat_map(|(i, a)| firsts[..i].iter().map(move |b| (a, b)));
        let products = pairs.map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).collect());
        let (mut piece, _) = Self::regress(design, products.collect(), &[]);
        piece.weights.fill(falling_weights(2)[1]);
        Self {
            leading: 0,
            ..piece
        }
    }
}

/// Shifts each cell to a common centre, which an outlier must not drag away from the bulk.
fn centre_cells(values: &mut [f64], design: &Design) {
    let cells = &design.neighborhoods.leaves;
    if cells.len() > 1 {
        let mut scratch = Vec::new();
        for cell in cells.iter() {
            scratch.clear();
            scratch.extend_from_slice(&values[cell.clone()]);
            let median = *scratch
                .select_nth_unstable_by(cell.len() / 2, f64::total_cmp)
                .1;
            values[cell].iter_mut().for_each(|value| *value -= median);
        }
    }
}

/// A measure of spread that outliers can only shrink.
fn robust_variance(values: &[f64]) -> f64 {
    let rows = crate::table::spread_rows(values.len(), 16);
    let mut gaps = Vec::from_iter(
        rows.windows(2)
            .map(|pair| (values[pair[0]] - values[pair[1]]).powi(2)),
    );
    gaps.retain(|&gap| gap > 0.0);
    gaps.sort_unstable_by(f64::total_cmp);
    gaps.get(gaps.len() / 2).map_or(1.0, |gap| gap.min(1.0))
}

/// Whether the raw (0) or the warped (1) fit orders the rows better. A near tie goes to raw values.
fn better_scale(fitted: &Columns, residuals: &Columns) -> usize {
    let mut observed = fitted[1].clone();
    add_scaled(&mut observed, 1.0, &residuals[1]);
    let observed = Axis::new(observed).shares();
    let disorder = |scale: usize| {
        let predicted = Axis::new(fitted[scale].clone()).shares();
        predicted
            .iter()
            .zip(&observed)
            .map(|(a, b)| f64::from(a - b).powi(2))
            .sum::<f64>()
    };
    usize::from(disorder(1) < knob("RAWBIAS", 0.9) * disorder(0))
}

/// Slices of the fitted value so thin that rows with like residuals have like values.
fn slices(fitted: &[f64], residual: &[f64]) -> (Vec<u8>, usize) {
    let rows = fitted.len();
    let mean = fitted.iter().sum::<f64>() / rows as f64;
    let ratio =
        (dot(fitted, fitted) - mean * mean * rows as f64).max(0.0) / dot(residual, residual);
    let count = ((14.0 * ratio.sqrt()) as usize).min(rows / 60).clamp(1, 64);
    let shares = Axis::new(fitted.to_vec()).shares();
    (
        shares
            .iter()
            .map(|share| (share * count as f32) as u8)
            .collect(),
        count,
    )
}
