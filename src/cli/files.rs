//! Writing a file so that it appears whole or not at all.

use std::path::Path;

use tempfile::NamedTempFile;

/// A temporary file in the directory of `path`, so that a rename can replace `path` in one step.
pub fn temporary_beside(path: &Path) -> std::io::Result<NamedTempFile> {
    NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))
}
