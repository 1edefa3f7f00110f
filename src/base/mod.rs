//! What every other folder needs: the process environment, files, errors and text.

pub mod env;
pub mod error;
pub mod fs;
pub mod maps;
pub mod text;
