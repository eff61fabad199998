//! One fit of the learner laid open, for the tests' oracle.

use std::sync::Arc;

use mixcit_core::learn::{Design, Learner};
use pyo3::prelude::*;

use crate::column::{Columns, shared};
use crate::runtime;
use crate::sampling::Sampling;

#[derive(IntoPyObject)]
struct Fit {
    /// Each term's factors: the position of a column, or `None` for a derived axis, and a function.
    terms: Vec<Vec<(Option<usize>, String)>>,
    penalties: Vec<f64>,
    residuals: Vec<f64>,
    leverages: Vec<f64>,
    predictions: Vec<f64>,
    degrees_of_freedom: f64,
    log_likelihood: f64,
}

/// Fits `target` on `z`, whose columns must vary, and predicts it at the rows of `others`.
#[pyfunction]
fn learner_fit(
    py: Python<'_>,
    target: Vec<f64>,
    z: Columns<'_>,
    others: Vec<Vec<f64>>,
    sampling: Option<&Sampling>,
) -> PyResult<Fit> {
    let (z, sampling): (_, Arc<_>) = (shared(&z), Sampling::or_simple(sampling));
    runtime::run(py, 1, 0, || {
        let design = Design::new(&z, target.len(), &sampling);
        let mut learner = Learner::new(&design);
        let fit = learner.fit(vec![target]);
        let named = |(column, function)| (column, format!("{function:?}"));
        Ok(Fit {
            terms: fit
                .model
                .factors()
                .map(|term| term.map(named).collect())
                .collect(),
            penalties: learner.penalties(),
            residuals: fit.residuals[0].clone(),
            leverages: learner.leverages(),
            predictions: fit.model.predict(&others).swap_remove(0),
            degrees_of_freedom: fit.degrees_of_freedom,
            log_likelihood: learner.log_likelihood(&fit, 0),
        })
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(learner_fit, module)?)
}
