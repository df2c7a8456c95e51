//! Notices changes to the settings file.
//!
//! It compares the content, a few times a second. Unlike file events, that also sees a swapped
//! symbolic link or a change on a network mount.

use std::time::Duration;

use super::{ConfigError, Settings, Sources};
use crate::offload::offload;

const PERIOD: Duration = Duration::from_millis(250);

type Content = Result<Option<Vec<u8>>, String>;

pub struct Watcher {
    sources: Sources,
    /// What was last loaded, or refused.
    seen: Content,
}

impl Watcher {
    /// Also loads the settings. Both use one read of the file, so no change can fall in between.
    pub fn start(sources: Sources) -> Result<(Self, Settings), ConfigError> {
        let file = sources.read_file()?;
        let settings = sources.load_from(file.as_deref().unwrap_or_default())?;
        Ok((Self { sources, seen: Ok(file) }, settings))
    }

    /// Waits until the file has changed and then stayed the same for a period, so that a file
    /// in the middle of being saved isn't taken for the whole.
    pub async fn changed(&self) {
        let mut previous = self.seen.clone();
        loop {
            tokio::time::sleep(PERIOD).await;
            let current = self.read().await;
            if current != self.seen && current == previous {
                return;
            }
            previous = current;
        }
    }

    pub async fn reload(&mut self) -> Result<Settings, ConfigError> {
        self.seen = self.read().await;
        let path = self.sources.path().display();
        match &self.seen {
            Ok(Some(file)) if !file.trim_ascii().is_empty() => self.sources.load_from(file),
            Ok(Some(_)) => Err(ConfigError(format!("{path} is empty"))),
            Ok(None) => Err(ConfigError(format!("{path} is missing"))),
            Err(cause) => Err(ConfigError(cause.clone())),
        }
    }

    async fn read(&self) -> Content {
        let sources = self.sources.clone();
        offload(move || sources.read_file().map_err(|error| error.0)).await
    }
}
