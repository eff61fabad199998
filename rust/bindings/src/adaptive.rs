//! Entry points of the default test.

use std::sync::Arc;

use mixcit_core::adaptive::{self, Cache, Outcome};
use mixcit_core::inference;
use mixcit_core::numeric::parallel;
use mixcit_core::table::SharedColumn;
use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::column::{Column, Columns, shared};
use crate::sampling::Sampling;
use crate::{errors, runtime};

type Roles = [Vec<SharedColumn>; 3];
type PyOutcome = (
    f64,
    f64,
    f64,
    usize,
    Option<usize>,
    [f64; 4],
    bool,
    Vec<String>,
);

#[pyclass(frozen, module = "mixcit._core")]
struct AdaptiveCache(Cache);

#[pymethods]
impl AdaptiveCache {
    #[new]
    fn new(max_bytes: usize) -> Self {
        Self(Cache::new(max_bytes))
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

fn cost(roles: &Roles) -> usize {
    let (columns, rows) = (|| roles.iter().flatten(), roles[0][0].len());
    let cells = || {
        roles[2]
            .iter()
            .map(|column| column.levels() as f64)
            .product::<f64>()
    };
    // Counting is far quicker than a regression, which z's cells may need once they outnumber the rows.
    let is_counted = columns().all(|column| column.is_discrete()) && cells() <= rows as f64;
    let each = if is_counted {
        2 * rows
    } else {
        30 * rows + 8000
    };
    columns().count() * each
}

fn answer(
    [x, y, z]: &Roles,
    sampling: &Arc<inference::Sampling>,
    cache: &Cache,
) -> mixcit_core::Result<PyOutcome> {
    let Outcome {
        pvalue,
        statistic,
        effect_size,
        strongest,
        parts,
        rows,
        testable,
        notes,
    } = adaptive::test(x, y, z, sampling, cache)?;
    Ok((
        pvalue,
        statistic,
        effect_size,
        rows,
        strongest,
        parts,
        testable,
        notes,
    ))
}

#[pyfunction]
fn adaptive_test(
    py: Python<'_>,
    x: Columns<'_>,
    y: Columns<'_>,
    z: Columns<'_>,
    sampling: Option<&Sampling>,
    workers: usize,
    cache: Option<&AdaptiveCache>,
) -> PyResult<PyOutcome> {
    let (roles, no_cache) = ([&x, &y, &z].map(shared), Cache::new(0));
    let cache = cache.map_or(&no_cache, |cache| &cache.0);
    let sampling = Sampling::or_simple(sampling);
    runtime::run_paired(py, workers, cost(&roles), || {
        answer(&roles, &sampling, cache)
    })
}

/// A refusal takes the place of its question's outcome, so that the rest of the batch survives.
#[pyfunction]
fn adaptive_test_many(
    py: Python<'_>,
    questions: Vec<(
        Columns<'_>,
        Columns<'_>,
        Columns<'_>,
        Option<PyRef<'_, Sampling>>,
    )>,
    workers: usize,
    cache: &AdaptiveCache,
) -> PyResult<Vec<Py<PyAny>>> {
    let questions = Vec::from_iter(questions.iter().map(|(x, y, z, sampling)| {
        (
            [x, y, z].map(shared),
            Sampling::or_simple(sampling.as_deref()),
        )
    }));
    let outcomes = runtime::run(
        py,
        workers,
        questions.iter().map(|(roles, _)| cost(roles)).sum(),
        || {
            Ok(parallel::jobs(&questions, |(roles, sampling)| {
                answer(roles, sampling, &cache.0)
            }))
        },
    )?;
    let convert = |outcome: mixcit_core::Result<PyOutcome>| match outcome {
        Ok(outcome) => outcome.into_py_any(py),
        Err(error) => errors::to_python(error).into_py_any(py),
    };
    outcomes.into_iter().map(convert).collect()
}

#[pyfunction]
fn adaptive_residuals<'py>(
    py: Python<'py>,
    column: &Column,
    z: Columns<'_>,
    sampling: Option<&Sampling>,
    workers: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let roles = [vec![column.0.clone()], Vec::new(), shared(&z)];
    let sampling = Sampling::or_simple(sampling);
    let work = || Ok(adaptive::residuals(&column.0, &roles[2], &sampling));
    Ok(runtime::run(py, workers, cost(&roles), work)?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<AdaptiveCache>()?;
    module.add_function(wrap_pyfunction!(adaptive_test, module)?)?;
    module.add_function(wrap_pyfunction!(adaptive_test_many, module)?)?;
    module.add_function(wrap_pyfunction!(adaptive_residuals, module)?)
}
