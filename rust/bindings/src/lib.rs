//! The extension module `mixcit._core`: conversion, threads and errors, and no statistics.

mod adaptive;
mod coefficient;
mod column;
mod errors;
mod factorize;
mod published;
mod runtime;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    errors::register(module)?;
    column::register(module)?;
    published::register(module)?;
    coefficient::register(module)?;
    factorize::register(module)?;
    adaptive::register(module)?;
    Ok(())
}
