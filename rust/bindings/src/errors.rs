//! The one place where the core's errors become Python exceptions.

use mixcit_core::Error;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::create_exception!(
    mixcit._core,
    IdentifierError,
    PyValueError,
    "A column of z is an identifier. The arguments are the cause and the column's position."
);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Identifier { column, .. } => IdentifierError::new_err((error.to_string(), column)),
        Error::Invalid(message) => PyValueError::new_err(message),
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("IdentifierError", module.py().get_type::<IdentifierError>())
}
