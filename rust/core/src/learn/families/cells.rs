//! The means of cells: of repeated values, of crossed categories, or of rows that are near.

use std::sync::Arc;

use super::curves::TOP_FREQUENCY;
use super::{Look, Stock, View, search_cost};
use crate::learn::axis::Axis;
use crate::learn::grid::{Cut, Grid};
use crate::learn::scan::Level;
use crate::numeric::dense::squared_norm;
use crate::numeric::linalg::dot;
use crate::numeric::parallel;
use crate::tuning;

/// At most this many pairs of a large category and another column are tried.
const MAX_PAIRS: usize = 24;

/// Whether most of what an axis shows lies beyond the reach of its cosines.
pub(super) fn is_finer_than_curves(view: &View) -> bool {
    let most = |limit: f64| {
        view.levels
            .iter()
            .filter(|level| level.cells <= limit)
            .map(Level::sure_signal)
            .fold(0.0, f64::max)
    };
    most(f64::INFINITY) > 2.0 * most(TOP_FREQUENCY)
}

/// Cells that the residuals want.
pub(super) struct Choice {
    pub cut: Cut,
    /// The signal that they are sure to find, and the share of their means that is taken.
    pub signal: f64,
    pub share: f64,
    /// The signal that would still be left.
    pub leftover: f64,
}

/// The level with the most signal, or one halving finer, if any level pays for itself. The share rises
/// from 0 there, so that no row decides between all of the means and none.
pub(super) fn choose(
    axes: &[Arc<Axis>],
    View { cut, levels }: &View,
    among: usize,
) -> Option<Choice> {
    let cost = search_cost(among * levels.len());
    let earned = |level: &Level| {
        let surplus = level.surplus(cost);
        surplus
            / (surplus - level.surplus(cost + tuning::CELL_COST * (0.3 + level.share()))).max(1e-9)
    };
    let share = Some(levels.iter().map(earned).fold(0.0, f64::max).min(1.0))
        .filter(|&share| share > 0.0)?;
    let best = (0..levels.len())
        .max_by(|&a, &b| levels[a].sure_signal().total_cmp(&levels[b].sure_signal()))?;
    let chosen = best.saturating_sub(1);
    let cut = cut.coarser(levels[chosen].halvings);
    let is_unresolved =
        |at: &usize| cut.halved.contains(at) && axes[*at].level_count > 1 << cut.halvings_of(*at);
    // Along an edge, a halving of each axis halves the signal that is left.
    let decay = 0.5f64.powf(1.0 / (0..axes.len()).filter(is_unresolved).count() as f64);
    let step = |at: usize| {
        (levels[at].signal - levels.get(at + 1).map_or(0.0, |level| level.signal)).max(0.0)
    };
    let last = if chosen < best {
        (decay * step(best)).min(step(chosen) + levels[chosen].error / 2.0)
    } else {
        step(best)
    };
    let leftover =
        last * decay / (1.0 - decay) + share * (1.0 - share) * levels[best].signal.max(0.0);
    Some(Choice {
        cut,
        signal: levels[best].sure_signal(),
        share,
        leftover,
    })
}

/// What the grids over several axes show. `with_pairs` adds those of a large category and another column.
pub(super) fn views(stock: &Stock, look: &Look, with_pairs: bool) -> Vec<View> {
    let (design, axes) = (look.design, &stock.dictionary.axes);
    let grid = |matched: &[usize], halved: &[usize]| {
        let grid = Grid::finest(axes, design.rows, [matched, halved], &design.sampling);
        look.view(axes, &grid)
    };
    let cut = |cut: Cut| look.view(axes, &Grid::new(axes, design.rows, cut, &design.sampling));
    let mut views = Vec::new();
    // Among many columns no rows are near, but they may be in the few that act together.
    let acting = super::products::acting(look);
    if acting.len() > 1 && acting.len() < design.columns {
        let (categories, numbers): (Vec<usize>, Vec<usize>) =
            acting.iter().partition(|&&at| axes[at].scale.is_none());
        views.push(grid(&categories, &numbers));
    }
    // Any effect of a pair shows in the effects of its parts, so the strongest are paired first.
    let strength = |at: usize| {
        let grids = [look.base, look.model]
            .into_iter()
            .flat_map(|fit| &fit.cells)
            .filter(|(grid, _)| grid.cut.matched == [at]);
        let cells = grids.flat_map(|(grid, means)| means.iter().zip(&grid.sizes));
        let terms = (0..look.base.terms.len())
            .filter(|&term| look.base.terms[term].iter().any(|factor| factor.0 == at));
        cells
            .map(|(mean, size)| size * dot(mean, mean))
            .sum::<f64>()
            / design.rows as f64
            + terms
                .map(|term| squared_norm(look.base.coefficients.subrows(term, 1)))
                .sum::<f64>()
    };
    let large = (0..design.columns).filter(|&at| with_pairs && axes[at].is_absorbed());
    let mut pairs = Vec::from_iter(large.flat_map(|a| {
        (0..design.columns)
            .filter(move |&b| b > a || !axes[b].is_absorbed())
            .map(move |b| [a, b])
    }));
    pairs.retain(|pair| {
        axes[pair[1]].scale.is_some()
            || axes[pair[0]].level_count * axes[pair[1]].level_count <= 4 * design.rows
    });
    if pairs.len() > MAX_PAIRS {
        let strengths = Vec::from_iter((0..design.columns).map(strength));
        pairs.sort_by(|a, b| {
            (strengths[b[0]] * strengths[b[1]]).total_cmp(&(strengths[a[0]] * strengths[a[1]]))
        });
        pairs.truncate(MAX_PAIRS);
    }
    let paired = parallel::each(pairs, |[large, other]| match axes[other].scale {
        Some(_) => vec![
            cut(Cut {
                slope: Some(other),
                ..Cut::matching(&[large])
            }),
            grid(&[large], &[other]),
        ],
        None => vec![cut(Cut::matching(&[large, other]))],
    });
    views.extend(paired.into_iter().flatten());
    views
}

#[cfg(test)]
mod tests {
    use crate::learn::trial::{Trial, codes, normal};
    use crate::table::Column;

    #[test]
    fn numbers_that_are_codes_get_their_means() {
        // Their effects must not pass for cycles, nor use up the search's rounds.
        for seed in (0..80).step_by(10) {
            let (code, effect) = (codes(seed + 1, 4000, 400), normal(seed + 2, 400));
            let z = vec![
                Column::numeric(code.iter().map(|&code| code as f64).collect()),
                Column::numeric(normal(seed + 3, 4000)),
            ];
            let trial = Trial::new(z, 1.0, |row| effect[code[row] as usize]);
            assert!((400.0..520.0).contains(&trial.fit.degrees_of_freedom));
            assert!(trial.error < 0.14);
        }
    }

    #[test]
    fn each_level_of_a_large_category_gets_its_slope() {
        let (level, slope, number) = (codes(1, 3000, 40), normal(2, 40), normal(3, 3000));
        let z = vec![Column::categorical(&level), Column::numeric(number.clone())];
        assert!(Trial::new(z, 1.0, |row| slope[level[row] as usize] * number[row]).error < 0.06);
    }

    #[test]
    fn crossed_categories_are_solved_together() {
        let (first, effect) = (codes(1, 3000, 50), normal(2, 100));
        let second = Vec::from_iter(
            first
                .iter()
                .zip(codes(3, 3000, 3))
                .map(|(first, shift)| (first + shift) % 50),
        );
        let z = vec![
            Column::categorical(&first),
            Column::categorical(&second),
            Column::numeric(normal(4, 3000)),
        ];
        assert!(
            Trial::new(z, 0.1, |row| effect[first[row] as usize]
                + effect[50 + second[row] as usize])
            .error
                < 0.06
        );
    }
}
