//! Finding and reading the files that libpq uses, such as `~/.pgpass`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The path of a file in the home directory, if that file exists.
pub fn in_home(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(name)).filter(|path| path.exists())
}

/// Reads a file of secrets. As in libpq, only its owner may have access, except that a group may
/// read a file that root owns.
pub fn read_private(path: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("can't read {}", path.display());
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let file = path.metadata().with_context(unreadable)?;
        if file.mode() & if file.uid() == 0 { 0o037 } else { 0o077 } != 0 {
            anyhow::bail!("others have access to it; run chmod 600 {}", path.display());
        }
    }
    std::fs::read(path).with_context(unreadable)
}
