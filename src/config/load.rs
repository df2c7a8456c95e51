//! Loads the settings. Flags override the environment, which overrides the file and the defaults.

use std::io;
use std::path::{Path, PathBuf};

use super::Settings;
use super::tree::{Invalid, Node};
use crate::json;

const DEFAULT_FILE: &str = "config.toml";
/// In rising precedence.
const VARIABLE_PREFIXES: [&str; 2] = ["Fallen8", "GRAPHFEED"];

/// Where settings come from.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sources {
    /// The settings file [default: ./config.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Where data is stored [default: ./data]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<String>,
}

/// Settings that can't be used, and how to mend them.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

impl Sources {
    pub fn load(&self) -> Result<Settings, ConfigError> {
        self.load_from(&self.read_file()?.unwrap_or_default())
    }

    pub(crate) fn path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    /// `None` if no file was named and the default one isn't there.
    pub(crate) fn read_file(&self) -> Result<Option<Vec<u8>>, ConfigError> {
        match std::fs::read(self.path()) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.config.is_none() => {
                Ok(None)
            }
            Err(error) => {
                Err(ConfigError(format!("can't read {}: {error}", self.path().display())))
            }
        }
    }

    pub(crate) fn load_from(&self, file: &[u8]) -> Result<Settings, ConfigError> {
        let in_file = |Invalid(cause)| ConfigError(format!("{}: {cause}", self.path().display()));
        let mut tree = parse_file(file).map_err(in_file)?;
        apply_variables(&mut tree);
        for (flag, path, value) in [
            ("--listen", ["Server", "Listen"], &self.listen),
            ("--data-dir", ["Durability", "Directory"], &self.data_dir),
        ] {
            if let Some(value) = value {
                tree.set(&path, value.clone(), flag);
            }
        }
        let settings: Settings = serde_path_to_error::deserialize(tree)
            .map_err(|error| ConfigError(format!("invalid settings: {error}")))?;
        settings.validate()?;
        Ok(settings)
    }
}

fn parse_file(file: &[u8]) -> Result<Node, Invalid> {
    let mut text = json::decode(file).map_err(Invalid)?.into_owned();
    let table = loop {
        let error = match text.parse::<toml::Table>() {
            Ok(table) => break table,
            Err(error) => error,
        };
        let span = error.span().unwrap_or_default();
        let word = text.get(span.clone()).unwrap_or_default();
        let lower = word.to_ascii_lowercase();
        // TOML wants its booleans in lower case, but .NET's operators write `True`.
        if lower != word && lower.parse::<bool>().is_ok() {
            text.replace_range(span, &lower);
            continue;
        }
        return Err(describe(&error, &text, span.start));
    };
    let mut tree = Node::from_toml(String::new(), table.into())?;
    tree.lift_sections_out_of("fallen8")?;
    Ok(tree)
}

/// Describes a syntax error without quoting the line, as `toml` would, since it may hold a secret.
fn describe(error: &toml::de::Error, text: &str, offset: usize) -> Invalid {
    let index = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let line = text.lines().nth(index).unwrap_or_default();
    let key = line
        .split_once('=')
        .map(|(key, _)| key.trim())
        .filter(|key| key.chars().all(char::is_alphanumeric));
    let key = key.map(|key| format!(" ({key})")).unwrap_or_default();
    let look_alike =
        line.chars().find(|c| !c.is_ascii() && (c.is_whitespace() || "“”‘’".contains(*c)));
    let hint = look_alike
        .map(|c| format!("; the line has U+{:04X}, so retype its spaces and quotes", c as u32));
    Invalid(format!("line {}{key}: {}{}", index + 1, error.message(), hint.unwrap_or_default()))
}

fn apply_variables(tree: &mut Node) {
    // An empty variable is an unset one, so `ApiKey=` can't cancel the file's key by accident.
    let variables: Vec<(String, String)> = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .filter(|(_, value): &(_, String)| !value.is_empty())
        .collect();
    for (name, value) in &variables {
        if name.eq_ignore_ascii_case("FEED_ENABLED") {
            tree.set(&["Audit", "LiveEnabled"], value.clone(), name);
        }
    }
    for prefix in VARIABLE_PREFIXES {
        for (name, value) in &variables {
            if let Some((start, path)) = name.split_once("__")
                && start.eq_ignore_ascii_case(prefix)
            {
                tree.set(&Vec::from_iter(path.split("__")), value.clone(), name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(file: &str) -> Result<Settings, String> {
        Sources::default().load_from(file.as_bytes()).map_err(|error| error.0)
    }

    #[test]
    fn the_shipped_file_states_the_defaults() {
        assert_eq!(load(include_str!("../../config.toml")), Ok(Settings::default()));
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_typed() {
        let clean = load("[ChangeFeed]\nEnabled = false\nBufferSize = 9\n").unwrap();
        assert!(!clean.change_feed.enabled);
        for file in [
            "\u{feff}[ChangeFeed]\r\n\r\nEnabled = false\r\nBufferSize = 9",
            "[changefeed]\nENABLED = False # off\nbuffersize = \"9\"",
            "[Fallen8.ChangeFeed]\nEnabled = \"FALSE\"\n[ChangeFeed]\nBufferSize = 9",
            "[ChangeFeed]\nEnabled = FALSE\nBufferSize = 9\n[Security]\nApiKey = \"\"",
        ] {
            assert_eq!(load(file).as_ref(), Ok(&clean), "{file}");
        }
    }

    #[test]
    fn errors_name_the_setting_and_the_fix() {
        for (file, words) in [
            ("[ChangeFeed]\nEnabeld = true", ["`Enabeld`", "`Enabled`"]),
            ("[ChangeFeeds]", ["`ChangeFeeds`", "`ChangeFeed`"]),
            ("[ChangeFeed]\nEnabled = 1", ["ChangeFeed.Enabled", "true or false"]),
            ("[ChangeFeed]\nBufferSize = 0", ["ChangeFeed.BufferSize", "1 or more"]),
            ("[ChangeFeed]\nBufferSize = -4", ["ChangeFeed.BufferSize", "whole number"]),
            ("[ChangeFeed]\nEnabled = true\nenabled = false", ["nabled", "twice"]),
            ("[Security.Keys]\nLabel = \"a\"", ["Security.Keys", "[[double brackets]]"]),
            ("[ChangeFeed]\nEnabled =\u{a0}true", ["line 2 (Enabled)", "U+00A0"]),
            ("\n[Server]\nListen = here", ["line 3", "Listen"]),
        ] {
            let error = load(file).unwrap_err();
            assert!(words.iter().all(|word| error.contains(word)), "{error}");
        }
    }

    #[test]
    fn an_error_never_shows_a_secret() {
        for value in ["hunter22", "\"hunter22", "2222", "[\"hunter22\"]"] {
            let error = load(&format!("[Security]\nApiKey = {value}")).unwrap_err();
            assert!(error.contains("ApiKey") && !error.contains("22"), "{error}");
        }
    }
}
