//! A variable on which terms are built: a column of z, or something that the search derived from z.

use std::cmp::Ordering;
use std::f64::consts::FRAC_PI_2;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::model::Model;
use super::scale::Scale;
use crate::inference::Sampling;
use crate::numeric::linalg::{floor, streamed};
use crate::numeric::parallel;
use crate::table::{Column, Kind, SharedColumn, Strata};
use crate::tuning;

/// A category with more levels has no dense terms; its means are absorbed instead.
const MAX_DENSE_LEVELS: usize = 12;

/// Shared, since every model of a search holds them.
pub type Axes = Arc<Vec<Arc<Axis>>>;

/// How an axis follows from the columns of z.
#[derive(Clone)]
pub enum Source {
    /// The column at this position.
    Column(usize),
    /// The fitted value of a model of one target: a weighted sum of columns, or a whole fit.
    Index(Arc<Model>),
    /// A principal component of the columns. It counts as a column.
    Component(Arc<Model>),
    /// Whether another axis is above a threshold.
    Step(Arc<Axis>, f64),
    /// The place of another axis within a cycle of this frequency.
    Phase(Arc<Axis>, f64),
}

/// A function of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Raw,
    /// The value on its even scale.
    Even,
    /// cos(k pi t), where t runs from 0 to 1 along the even scale.
    Cosine(usize),
    /// The logarithm of the distance from the lower (0) or upper (1) edge.
    Log(usize),
    /// One of a category's orthonormal contrasts.
    Contrast(usize),
}

pub struct Axis {
    pub source: Source,
    /// The training rows.
    pub column: SharedColumn,
    /// `None` for a category.
    pub scale: Option<Scale>,
    /// For a small category: each level's place by size, and each contrast's values at its own level and
    /// at the later ones.
    places: Vec<u8>,
    contrasts: Vec<[f64; 2]>,
    /// How alike the rows of a group are in it; see [`Sampling::persistence`].
    pub persistence: f64,
    /// The highest frequency that the axis can tell from its own error, or from its few values.
    pub resolution: usize,
    /// A level is a category or a distinct value. Numbers that neither repeat nor bend are spared the
    /// sort: their levels are as many equal steps as there are rows.
    pub level_count: usize,
    is_ranked: bool,
    /// These two are empty where the column has them.
    values: Vec<f64>,
    levels: Vec<u32>,
    /// Empty unless the scale bends.
    even: Vec<f64>,
    row_places: Vec<u8>,
    /// Single precision, since passes over many columns wait for memory.
    first_cosine: Vec<f32>,
    logs: [OnceLock<Vec<f64>>; 2],
}

impl Axis {
    /// The column must not be constant.
    pub fn new(source: Source, column: SharedColumn, sampling: &Sampling) -> Self {
        let scale = (column.kind() != Kind::Categorical).then(|| Scale::new(&column));
        let is_index = matches!(source, Source::Index(_));
        let is_ranked = scale
            .as_ref()
            .is_none_or(|scale| scale.bends || !is_index && column.has_ties());
        let level_count = if is_ranked {
            column.levels()
        } else {
            column.len()
        };
        let (mut places, mut values) = (Vec::new(), Vec::new());
        if scale.is_none() && level_count <= MAX_DENSE_LEVELS {
            let (counts, mut by_size) = (&column.ranks().counts, Vec::from_iter(0..level_count));
            by_size.sort_by_key(|&level| !counts[level]);
            places = vec![0; level_count];
            by_size
                .iter()
                .zip(0..)
                .for_each(|(&level, place)| places[level] = place);
            let tables = contrasts(counts, &by_size)
                .into_iter()
                .zip(by_size.windows(2));
            values = tables
                .map(|(table, pair)| [table[pair[0]], table[pair[1]]])
                .collect();
        }
        let mut axis = Self {
            source,
            scale,
            places,
            contrasts: values,
            persistence: 1.0,
            resolution: level_count - 2,
            level_count,
            is_ranked,
            values: Vec::new(),
            levels: Vec::new(),
            even: Vec::new(),
            row_places: Vec::new(),
            first_cosine: Vec::new(),
            logs: Default::default(),
            column,
        };
        axis.tabulate();
        axis.persistence = axis.measure_persistence(sampling);
        axis
    }

    /// `None` if it is constant.
    pub fn derive(source: Source, sampling: &Sampling) -> Option<Self> {
        let values = source.values(&|axis| axis.clone());
        Self::with_values(source, values, sampling)
    }

    /// The same, where the values are at hand.
    pub fn with_values(source: Source, mut values: Vec<f64>, sampling: &Sampling) -> Option<Self> {
        values.iter_mut().for_each(|value| *value = snap(*value));
        let column = Column::continuous(values);
        (!column.is_constant()).then(|| Self::new(source, Arc::new(column), sampling))
    }

    /// The same axis on other rows of z, with each category given by its code.
    pub fn on_rows(&self, z: &[Vec<f64>]) -> Self {
        let values = match self.source {
            Source::Column(position) => z[position].clone(),
            _ => self
                .source
                .values(&|axis| Arc::new(axis.on_rows(z)))
                .into_iter()
                .map(snap)
                .collect(),
        };
        let level = |&value: &f64| {
            if self.scale.is_none() {
                return value as u32;
            }
            let (order, known) = (self.column.order(), self.column.values());
            let above = order.partition_point(|&row| known[row as usize] <= value);
            self.column.codes()[order[above.saturating_sub(1)] as usize]
        };
        let mut axis = Self {
            source: self.source.clone(),
            column: self.column.clone(),
            scale: self.scale.clone(),
            places: self.places.clone(),
            contrasts: self.contrasts.clone(),
            levels: values
                .iter()
                .filter(|_| self.is_ranked)
                .map(level)
                .collect(),
            values,
            even: Vec::new(),
            row_places: Vec::new(),
            first_cosine: Vec::new(),
            logs: Default::default(),
            ..*self
        };
        axis.tabulate();
        axis
    }

    fn tabulate(&mut self) {
        if !self.places.is_empty() {
            self.row_places = self
                .levels()
                .iter()
                .map(|&level| self.places[level as usize])
                .collect();
        }
        let (Some(scale), values) = (&self.scale, self.values()) else {
            return;
        };
        let (low, high) = self.column.range();
        let (mut even, mut cosine, mut steps) =
            (Vec::new(), vec![0.0; values.len()], vec![0; values.len()]);
        let (source, ends) = if scale.bends {
            even = parallel::tabulate(values.len(), |row| scale.even(values[row]));
            (&even[..], [low, high].map(|end| [scale.even(end); 2]))
        } else {
            (values, [low, high].map(|end| [end, scale.even(end)]))
        };
        let chunks = source
            .chunks(1 << 14)
            .zip(cosine.chunks_mut(1 << 14).zip(steps.chunks_mut(1 << 14)));
        parallel::each(chunks, |(values, (cosine, steps))| {
            place(values, ends, self.level_count, cosine, steps)
        });
        (self.even, self.first_cosine) = (even, cosine);
        if !self.is_ranked {
            self.levels = steps;
        }
    }

    fn measure_persistence(&self, sampling: &Sampling) -> f64 {
        let (rows, Some(groups)) = (self.column.len(), sampling.coarse_groups()) else {
            return 1.0;
        };
        if self.scale.is_some() {
            let cosine = |row: usize| f64::from(self.first_cosine[row]);
            let mean = (0..rows).map(cosine).sum::<f64>() / rows as f64;
            return sampling.persistence(rows, |row| cosine(row) - mean);
        }
        // Two rows of a group add up where they share a level.
        1.0 + 2.0 * Strata::crossing([groups, self.column.ranks()], rows).pairs() / rows as f64
    }

    pub fn values(&self) -> &[f64] {
        if self.values.is_empty() {
            self.column.values()
        } else {
            &self.values
        }
    }

    /// Each row's level; those of a number are in order.
    pub fn levels(&self) -> &[u32] {
        if self.levels.is_empty() {
            self.column.codes()
        } else {
            &self.levels
        }
    }

    pub fn is_step(&self) -> bool {
        matches!(self.source, Source::Step(..))
    }

    /// The axis of which this one is a step or a phase.
    pub fn parent(&self) -> Option<&Arc<Self>> {
        match &self.source {
            Source::Step(on, _) | Source::Phase(on, _) => Some(on),
            _ => None,
        }
    }

    pub fn is_index(&self) -> bool {
        matches!(self.source, Source::Index(_))
    }

    pub fn bends(&self) -> bool {
        self.scale.as_ref().is_some_and(|scale| scale.bends)
    }

    /// Whether there is more to the axis than a line: a number with three values or more.
    pub fn curves(&self) -> bool {
        self.scale.is_some() && self.level_count > 2
    }

    /// A category too large for dense terms.
    pub fn is_absorbed(&self) -> bool {
        self.scale.is_none() && self.contrasts.is_empty()
    }

    /// The functions of first order: a number on its raw or even scale, or a category's contrasts.
    pub fn linear(&self, even: bool) -> Vec<Function> {
        match self.scale {
            Some(_) if even && self.bends() => vec![Function::Even],
            Some(_) => vec![Function::Raw],
            None => (0..self.contrasts.len()).map(Function::Contrast).collect(),
        }
    }

    /// Any function but a cosine past the first, which follows from the two before it.
    #[inline(always)]
    pub fn evaluate(&self, function: Function, rows: Range<usize>, out: &mut [f64]) {
        match (function, &self.scale) {
            (Function::Contrast(contrast), _) => {
                let [own, later] = self.contrasts[contrast];
                for (out, &place) in out.iter_mut().zip(streamed(&self.row_places, rows)) {
                    let gap = i64::from(place) - contrast as i64;
                    let value = if gap > 0 { later } else { own };
                    *out = if gap < 0 { 0.0 } else { value };
                }
            }
            (Function::Raw, Some(scale)) => {
                for (out, &value) in out.iter_mut().zip(streamed(self.values(), rows)) {
                    *out = scale.raw(value);
                }
            }
            (Function::Log(end), Some(scale)) => {
                let edge = scale.edges[end].unwrap_or(0.0);
                let log = |value: f64| (value / 2.0 - edge).abs().max(f64::MIN_POSITIVE).ln();
                let logs = self.logs[end].get_or_init(|| {
                    let far = log([self.column.range().1, self.column.range().0][end]);
                    self.values()
                        .iter()
                        .map(|&value| log(value) - far)
                        .collect()
                });
                out.copy_from_slice(streamed(logs, rows));
            }
            (Function::Even, _) => out.copy_from_slice(streamed(&self.even, rows)),
            _ => {
                for (out, &cosine) in out.iter_mut().zip(streamed(&self.first_cosine, rows)) {
                    *out = cosine.into();
                }
            }
        }
    }

    /// The first of its linear functions on the even scale, at every row.
    pub fn even_values(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.levels().len()];
        self.evaluate(self.linear(true)[0], 0..values.len(), &mut values);
        values
    }

    /// Takes a level to its place among 2^`halvings` runs of levels.
    #[inline(always)]
    pub fn bin(&self, halvings: usize) -> impl Fn(&u32) -> usize + use<> {
        // Rounding the stride down keeps coarser bins the same as finer ones less their last bits.
        let stride = (1u64 << 47) / self.level_count as u64;
        move |&level| (((2 * u64::from(level) + 1) * stride) >> (48 - halvings)) as usize
    }

    /// Whether the typical value is held by several rows.
    pub fn repeats(&self) -> bool {
        2 * self.level_count <= self.column.len()
    }

    pub fn bytes(&self) -> usize {
        let logs = self.logs.iter().filter_map(OnceLock::get).map(Vec::len);
        8 * (self.even.len() + logs.sum::<usize>())
            + 4 * (self.first_cosine.len() + self.levels.len())
            + self.row_places.len()
    }
}

impl Source {
    /// `on_rows` gives each axis that this one rests on, for the rows that are wanted.
    fn values(&self, on_rows: &dyn Fn(&Arc<Axis>) -> Arc<Axis>) -> Vec<f64> {
        let map = |axis: &Arc<Axis>, function: &dyn Fn(f64) -> f64| {
            Vec::from_iter(on_rows(axis).values().iter().map(|&value| function(value)))
        };
        match self {
            Self::Column(_) => unreachable!("a column is not derived"),
            Self::Index(model) | Self::Component(model) => model.evaluate(on_rows).swap_remove(0),
            Self::Step(axis, threshold) => map(axis, &|value| f64::from(value > *threshold)),
            Self::Phase(axis, frequency) => {
                let raw = |value| axis.scale.as_ref().map_or(0.0, |scale| scale.raw(value));
                map(axis, &|value| (raw(value) * frequency).rem_euclid(1.0))
            }
        }
    }
}

/// Rounds a number near 1 in size to eleven digits, so that rows that agree but for rounding get one value.
fn snap(value: f64) -> f64 {
    const SHIFT: f64 = (3 << 15) as f64;
    value + SHIFT - SHIFT
}

simd! {
    /// Squashes the even scale onto [0, 1], and gives each value's first cosine and its place among `count`
    /// equal steps. `ends` holds the least and the greatest value, each beside its even one.
    fn place(values: &[f64], ends: [[f64; 2]; 2], count: usize, cosines: &mut [f32], steps: &mut [u32]) {
        let [[least, low], [most, high]] = ends;
        let width = tuning::SQUASH.powi(2);
        let squash = |even: f64| even / (even * even + width).sqrt();
        let slope = ((high - low) / (most / 2.0 - least / 2.0)).min(f64::MAX);
        let (start, stretch) = (squash(low), (squash(high) - squash(low)).max(f64::MIN_POSITIVE).recip());
        for ((cosine, step), &value) in cosines.iter_mut().zip(steps).zip(values) {
            let place = ((squash(low + (value / 2.0 - least / 2.0) * slope) - start) * stretch).clamp(0.0, 1.0 - 1e-12);
            *step = floor(place * count as f64).min(count as u32 - 1);
            // Any smooth map onto [-1, 1] would do, so the sine's series can stop early.
            let angle = FRAC_PI_2 * (1.0 - 2.0 * place);
            let square = angle * angle;
            *cosine = (angle * (1.0 + square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0 + square * (1.0 / 362_880.0)))))) as f32;
        }
    }
}

/// Helmert's contrasts, with mean 0 and variance 1 over the rows: each sets one level of `order`
/// against those after it. Each is given by its value at every level.
pub fn contrasts(counts: &[u32], order: &[usize]) -> Vec<Vec<f64>> {
    let size = |level: &usize| f64::from(counts[*level]);
    let rows: f64 = order.iter().map(size).sum();
    let contrast = |at: usize| {
        let (own, rest) = (
            size(&order[at]),
            order[at + 1..].iter().map(size).sum::<f64>(),
        );
        let (mut table, scale) = (
            vec![0.0; counts.len()],
            (rows * own * rest / (own + rest)).sqrt(),
        );
        table[order[at]] = scale / own;
        order[at + 1..]
            .iter()
            .for_each(|&level| table[level] = -scale / rest);
        table
    };
    (0..order.len() - 1).map(contrast).collect()
}

/// The positions of `columns` in an order that ignores names, units and the order of the rows, and
/// that one row seldom changes.
pub fn canonical_order(columns: &[SharedColumn]) -> Vec<usize> {
    let key = |column: &SharedColumn| {
        if column.kind() == Kind::Categorical {
            return (0, column.ranks().pairs());
        }
        let [mean, square, ..] = column.powers();
        (1, f64::from((square + mean.abs()) as f32))
    };
    let mut order = Vec::from_iter(0..columns.len());
    if columns.len() > 1 {
        let keys = Vec::from_iter(columns.iter().map(key));
        order.sort_by(|&a, &b| keys[a].partial_cmp(&keys[b]).unwrap_or(Ordering::Equal));
    }
    order
}
