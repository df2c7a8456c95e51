//! Room on the disk that is kept for a start, and for the commits that free space.
//!
//! Deleting from a database is a write too. Without this file, a full disk would stay full.

use std::fs::File;
use std::io;
use std::path::Path;

const FILE_NAME: &str = "reserve";
/// The size at which SQLite folds its write-ahead log into the database.
const MOST_BYTES: u64 = 4 << 20;
/// A very small disk gives up no more than this part of itself.
const MOST_OF_DISK: u64 = 16;
const STEP_BYTES: u64 = 64 << 10;

/// The default is for a database in memory, which needs none.
#[derive(Default)]
pub struct Reserve {
    file: Option<File>,
    held_bytes: u64,
    wanted_bytes: u64,
}

impl Reserve {
    pub fn open(directory: &Path) -> io::Result<Self> {
        let path = directory.join(FILE_NAME);
        let file = File::options().create(true).truncate(false).write(true).open(path)?;
        let wanted_bytes = MOST_BYTES.min(disk::size(&file).total / MOST_OF_DISK);
        Ok(Self { held_bytes: file.metadata()?.len(), wanted_bytes, file: Some(file) })
    }

    /// The free space of the disk, which includes the reserve after [`Reserve::release`].
    pub fn available_bytes(&self) -> u64 {
        self.file.as_ref().map_or(0, |file| disk::size(file).available)
    }

    pub fn is_disk_nearly_full(&self) -> bool {
        self.available_bytes() < 4 * self.wanted_bytes
    }

    pub fn release(&mut self) {
        if self.file.as_ref().is_some_and(|file| file.set_len(0).is_ok()) {
            self.held_bytes = 0;
        }
    }

    /// Takes back as much room as there is. Returns whether the reserve is whole.
    pub fn refill(&mut self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        while let Some(file) = self.file.as_ref().filter(|_| self.held_bytes < self.wanted_bytes) {
            match disk::allocate(file, self.held_bytes, STEP_BYTES) {
                Ok(()) => self.held_bytes += STEP_BYTES,
                Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => return false,
                // This file system can't set room aside.
                Err(_) => self.wanted_bytes = self.held_bytes,
            }
        }
        true
    }
}

#[derive(Default)]
pub struct DiskSize {
    pub total: u64,
    pub available: u64,
}

/// Of the disk that the file is on. It is all zeros if the system doesn't tell.
pub fn disk_size(file: &File) -> DiskSize {
    disk::size(file)
}

#[cfg(unix)]
mod disk {
    use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

    use super::{DiskSize, File, io};

    pub fn size(file: &File) -> DiskSize {
        fstatvfs(file).map_or(DiskSize::default(), |disk| DiskSize {
            total: disk.f_blocks * disk.f_frsize,
            available: disk.f_bavail * disk.f_frsize,
        })
    }

    pub fn allocate(file: &File, offset: u64, bytes: u64) -> io::Result<()> {
        Ok(fallocate(file, FallocateFlags::empty(), offset, bytes)?)
    }
}

#[cfg(not(unix))]
mod disk {
    use super::{DiskSize, File, io};

    pub fn size(_: &File) -> DiskSize {
        DiskSize::default()
    }

    pub fn allocate(_: &File, _: u64, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
