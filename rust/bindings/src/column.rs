//! Copies numpy arrays into the core's typed columns.

use std::sync::Arc;

use mixcit_core::numeric::parallel;
use mixcit_core::table::{self, Kind, SharedColumn};
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::runtime;

#[pyclass(frozen, module = "mixcit._core")]
pub struct Column(pub SharedColumn);

/// What a method's entry point takes for one role.
pub type Columns<'py> = Vec<PyRef<'py, Column>>;

pub fn shared(columns: &Columns<'_>) -> Vec<SharedColumn> {
    columns.iter().map(|column| column.0.clone()).collect()
}

/// Quicker than numpy at any size, since it makes no mask. The array must be contiguous.
#[pyfunction]
fn all_finite(values: PyReadonlyArray1<'_, f64>) -> PyResult<bool> {
    Ok(table::all_finite(values.as_slice()?))
}

#[pyfunction]
fn are_keys(values: PyReadonlyArray1<'_, f64>) -> PyResult<bool> {
    Ok(table::are_keys(values.as_slice()?))
}

/// Unpickling can leave an array misaligned, which numpy's own copy mends.
fn copy<T: Element>(array: &Bound<'_, PyArray1<T>>) -> PyResult<Vec<T>> {
    match array.to_vec() {
        Ok(values) => Ok(values),
        Err(_) => Ok(array.cast_array::<T>(false)?.to_vec()?),
    }
}

/// Builds several columns at once, from contiguous numbers or keys of categories. Each comes with
/// whether few distinct numbers stay continuous.
#[pyfunction]
fn columns(
    py: Python<'_>,
    sources: Vec<(Bound<'_, PyAny>, bool)>,
    workers: usize,
) -> PyResult<Vec<Column>> {
    let mut builders: Vec<Box<dyn FnOnce() -> table::Column + Send>> = Vec::new();
    let mut cost = 0;
    // The copies are made under the GIL: once it is released, another thread may change the arrays.
    for (cells, continuous) in &sources {
        if let Ok(values) = cells.cast::<PyArray1<f64>>() {
            let build = if *continuous {
                table::Column::continuous
            } else {
                table::Column::numeric
            };
            let values = runtime::guard(|| copy(values))?;
            cost += values.len();
            builders.push(Box::new(move || build(values)));
        } else {
            let keys = runtime::guard(|| copy(cells.cast::<PyArray1<u64>>()?))?;
            cost += 3 * keys.len();
            builders.push(Box::new(move || table::Column::categorical(&keys)));
        }
    }
    runtime::run(py, workers, cost, || {
        Ok(parallel::each(builders, |build| Column(Arc::new(build()))))
    })
}

/// The rows that count, if some repeat others more exactly than chance allows.
#[pyfunction]
fn distinct_records(py: Python<'_>, columns: Columns<'_>) -> PyResult<Option<Vec<u32>>> {
    let columns = shared(&columns);
    runtime::run(py, 1, 0, || {
        Ok(mixcit_core::screen::distinct_records(&columns))
    })
}

#[pymethods]
impl Column {
    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.kind() {
            Kind::Continuous => "continuous",
            Kind::Ordinal => "ordinal",
            Kind::Categorical => "categorical",
        }
    }

    #[getter]
    fn levels(&self) -> PyResult<usize> {
        runtime::guard(|| Ok(self.0.levels()))
    }

    #[getter]
    fn is_identifier(&self) -> bool {
        mixcit_core::screen::refuse_identifiers(std::slice::from_ref(&self.0)).is_err()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Column>()?;
    module.add_function(wrap_pyfunction!(distinct_records, module)?)?;
    module.add_function(wrap_pyfunction!(are_keys, module)?)?;
    module.add_function(wrap_pyfunction!(all_finite, module)?)?;
    module.add_function(wrap_pyfunction!(columns, module)?)
}
