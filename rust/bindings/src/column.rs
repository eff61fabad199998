//! Copies numpy arrays into the core's typed columns.

use std::sync::Arc;

use mixcit_core::table::{self, Kind, SharedColumn};
use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;

#[pyclass(frozen, module = "mixcit._core")]
pub struct Column(pub SharedColumn);

/// What a method's entry point takes for one role.
pub type Columns<'py> = Vec<PyRef<'py, Column>>;

pub fn shared(columns: &Columns<'_>) -> Vec<SharedColumn> {
    columns.iter().map(|column| column.0.clone()).collect()
}

fn copy<T: Element + Copy>(array: &PyReadonlyArray1<'_, T>) -> Vec<T> {
    array
        .as_slice()
        .map_or_else(|_| array.as_array().to_vec(), <[T]>::to_vec)
}

#[pymethods]
impl Column {
    #[staticmethod]
    fn numeric(py: Python<'_>, values: PyReadonlyArray1<'_, f64>, continuous: bool) -> Self {
        let build = if continuous {
            table::Column::continuous
        } else {
            table::Column::numeric
        };
        let values = copy(&values);
        Self(Arc::new(py.detach(|| build(values))))
    }

    #[staticmethod]
    fn categorical(py: Python<'_>, keys: PyReadonlyArray1<'_, u64>) -> Self {
        let keys = copy(&keys);
        Self(Arc::new(py.detach(|| table::Column::categorical(&keys))))
    }

    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.kind() {
            Kind::Continuous => "continuous",
            Kind::Ordinal => "ordinal",
            Kind::Categorical => "categorical",
        }
    }

    #[getter]
    fn levels(&self) -> usize {
        self.0.levels()
    }

    #[getter]
    fn is_identifier(&self) -> bool {
        table::refuse_identifiers(std::slice::from_ref(&self.0)).is_err()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Column>()
}
