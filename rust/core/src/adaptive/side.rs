//! Features of x, or of y, with z's influence removed.
//!
//! A side never sees the other one. That keeps the two independent under the null, and lets a graph
//! search reuse a side for every test with the same z.

use super::basis::{discrete_features, rank_features};
use crate::linalg::{add_scaled, dot};
use crate::parallel;
use crate::regression::{
    self, Axis, Columns, Design, Fit, Targets, Variable, Warp, knob, standardise,
};
use crate::table::{Column, Kind, SharedColumn, Strata};

/// Residuals this small against the column's spread are rounding error.
const EXACT_FIT: f64 = 1e-18;
/// Products are made from the leading features of this many columns.
const MAX_CROSSED: usize = 5;

/// What the local contrast calls alike.
pub enum Labels {
    Levels(Strata),
    /// The residual's rank as a share, and the same within slices of the fitted value.
    Ranks {
        shares: Vec<f32>,
        slices: Option<Slices>,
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
    /// The barely detectable part of the fits of the first leading features, on their scale.
    pub faint: Columns,
}

/// The features of one column, or of the products of several.
struct Piece {
    features: Columns,
    weights: Vec<f64>,
    leading: usize,
    labels: Option<Labels>,
    index: Option<Vec<f32>>,
    kept: Vec<f32>,
    faint: Columns,
    intricate: bool,
    unsure: Vec<u32>,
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

        let mut kept = std::mem::take(&mut pieces.first_mut()?.kept);

        let near = &design.neighborhoods;
        let intricate = near.dimensions() > 1 && pieces.iter().any(|piece| piece.intricate);
        let (wider, runs) = match (intricate, near.blocks_are_near) {
            (true, true) => (&near.blocks, &near.huddles),
            (false, false) => (&near.leaves, &near.leaves),
            _ => (&near.leaves, &near.blocks),
        };
        let (mut ranked, mut faint) = (Vec::new(), Vec::new());
        for mut piece in pieces {
            for (feature, mut part) in piece
                .features
                .iter()
                .zip(piece.faint)
                .take(piece.leading.min(2))
            {
                // What blocks remove beyond leaves is the last refinement, and a guide to what is left.
                let (mut coarse, mut fine) = (feature.clone(), feature.clone());
                wider.subtract_means(&mut coarse);
                runs.subtract_means(&mut fine);
                let scale = (feature.len() as f64 / (dot(&fine, &fine) + 1e-300)).sqrt();
                let weight = knob("BLOCKF", 1.0) * near.tail_ratio().sqrt();
                part.iter_mut()
                    .zip(coarse.iter().zip(&fine))
                    .for_each(|(part, (coarse, fine))| {
                        *part = (*part + weight * (coarse - fine)) * scale
                    });
                faint.push(part);
            }
            parallel::each(&mut piece.features, |feature| {
                piece
                    .unsure
                    .iter()
                    .for_each(|&row| feature[row as usize] = 0.0);
                runs.subtract_means(feature);
            });
            let features = piece.features.into_iter().zip(piece.weights).enumerate();
            ranked.extend(
                features
                    .map(|(order, feature)| ((order + 1).saturating_sub(piece.leading), feature)),
            );
        }
        ranked.sort_by_key(|(rank, _)| *rank);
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
            faint,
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
    fn regress(design: &Design, targets: Columns, kind: Targets) -> (Self, Columns) {
        let weights = falling_weights(targets.len());
        let (fit, fitted) = if design.is_exact() {
            (
                Fit {
                    residuals: targets,
                    kept: vec![1.0; design.rows()],
                    faint: Vec::new(),
                    intricate: false,
                    unsure: Vec::new(),
                },
                Vec::new(),
            )
        } else {
            let (fit, mut fitted) = (regression::fit(design, &targets, kind), targets);
            fitted
                .iter_mut()
                .zip(&fit.residuals)
                .for_each(|(fitted, residual)| add_scaled(fitted, -1.0, residual));

            (fit, fitted)
        };
        let Fit {
            residuals: features,
            kept,
            faint,
            intricate,
            unsure,
        } = fit;
        (
            Self {
                features,
                weights,
                leading: 1,
                labels: None,
                index: None,
                kept,
                faint,
                intricate,
                unsure,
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
        let (mut piece, mut fitted) = Self::regress(design, targets, Targets::Observed);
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
        let target = match warped {
            Some(warped) => better_scale([straight, warped], design),
            None => straight,
        };
        let spread = robust_variance(&target);
        let (mut first, mut fitted) = Self::regress(design, vec![target], Targets::Observed);
        if design.is_exact() {
            centre_cells(&mut first.features[0], design);
        }
        if dot(&first.features[0], &first.features[0]) < EXACT_FIT * spread * design.rows() as f64 {
            return None;
        }
        let residual = first.features.swap_remove(0);
        let fitted = fitted.pop();
        let shares = Axis::new(residual.clone()).shares();
        let slope = (design.rows() as f64 / dot(&residual, &residual)).sqrt();
        let index = fitted.as_ref().map(|fitted| Axis::new(fitted.clone()));
        let slices = fitted
            .zip(index.as_ref())
            .map(|(fitted, index)| Slices::new(&fitted, index, residual));

        let index = index.map(Variable::numeric);
        let kind = Targets::Residual(index.as_ref().filter(|_| design.has_several_predictors()));
        let (mut piece, fitted) = Self::regress(design, rank_features(&shares), kind);
        if let Some(spread) = fitted.get(1).filter(|_| knob("HET", 0.5) > 0.0) {
            let (floor, power) = (knob("HETF", 0.3), knob("HET", 0.5));
            let strength = dot(spread, spread) / dot(&piece.features[1], &piece.features[1]);
            if strength > 0.05 {
                piece.features[0]
                    .iter_mut()
                    .zip(spread)
                    .for_each(|(v, s)| *v *= (1.0 + 0.894 * s).max(floor).powf(-power));
            }
        }
        piece.labels = Some(Labels::Ranks { shares, slices });
        piece.index = index
            .and_then(|index| index.axis)
            .map(|axis| axis.positions);
        piece.intricate |= first.intricate;
        piece.unsure.append(&mut first.unsure);
        if let Some(faint) = piece.faint.first_mut() {
            add_scaled(faint, slope, &first.faint[0]);
        }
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
        let (mut piece, _) = Self::regress(design, products.collect(), Targets::Residual(None));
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

/// The raw or the warped values, whichever a first fit puts in better order. A near tie goes to raw
/// values, on which effects more often add up, unless outliers would rule the fit.
fn better_scale(scales: [Vec<f64>; 2], design: &Design) -> Vec<f64> {
    let residuals = design.base_residuals(scales.to_vec());
    let observed = Axis::new(scales[1].clone()).shares();
    let disorder = parallel::map(2, |scale| {
        let mut fitted = scales[scale].clone();
        add_scaled(&mut fitted, -1.0, &residuals[scale]);
        let predicted = Axis::new(fitted).shares();
        predicted
            .iter()
            .zip(&observed)
            .map(|(a, b)| f64::from(a - b).powi(2))
            .sum::<f64>()
    });
    let raw = &residuals[0];
    let kurtosis = raw.len() as f64 * crate::linalg::sum(raw, |r| r.powi(4))
        / (dot(raw, raw).powi(2) + 1e-300);
    let handicap = if kurtosis > knob("KURT", 50.0) {
        1.1
    } else {
        0.9
    };
    let [raw, warped] = scales;
    if disorder[1] < handicap * disorder[0] {
        warped
    } else {
        raw
    }
}

/// Groups of rows with nearly the same fitted value. Within one, the column itself can be ranked
/// without bringing z back in, and an effect that oscillates with it keeps its phase.
pub struct Slices {
    pub count: usize,
    pub codes: Vec<u8>,
    pub shares: Vec<f32>,
}

impl Slices {
    fn new(fitted: &[f64], index: &Axis, mut residual: Vec<f64>) -> Self {
        let rows = fitted.len() as f64;
        let mean = crate::linalg::sum(fitted, |value| value) / rows;
        let spread = crate::linalg::sum(fitted, |value| (value - mean).powi(2));
        let wanted =
            (knob("SLICE", 0.8) * rows.cbrt() * (spread / dot(&residual, &residual)).sqrt()).ceil();
        let count = wanted.min(rows / 100.0).clamp(1.0, 64.0) as usize;
        let codes = Vec::from_iter(
            index
                .shares()
                .iter()
                .map(|share| ((share * count as f32) as u8).min(count as u8 - 1)),
        );
        if wanted <= count as f64 {
            let mut sums = vec![[0.0, 0.0]; count];
            for (&code, value) in codes.iter().zip(fitted) {
                let [sum, size] = &mut sums[code as usize];
                (*sum, *size) = (*sum + value, *size + 1.0);
            }
            let means = Vec::from_iter(sums.into_iter().map(|[sum, size]| sum / size));
            for ((residual, fitted), &code) in residual.iter_mut().zip(fitted).zip(&codes) {
                *residual += fitted - means[code as usize];
            }
        }
        Self {
            count,
            codes,
            shares: Axis::new(residual).shares(),
        }
    }
}
