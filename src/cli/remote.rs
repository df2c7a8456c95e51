//! The flags of every command that talks to a server.

#[derive(clap::Args)]
#[command(after_help = "If the server needs a key or token, put it in GRAPHFEED_API_KEY.")]
pub struct Remote {
    /// The server
    #[arg(long, default_value = "http://127.0.0.1:8080")]
    pub url: reqwest::Url,
    /// The namespace
    #[arg(long)]
    pub ns: Option<String>,
}

impl Remote {
    /// It is no flag, since other users of the machine can see those.
    pub fn key() -> Option<String> {
        let key = std::env::var("GRAPHFEED_API_KEY").ok()?;
        Some(key.trim().to_owned()).filter(|key| !key.is_empty())
    }
}
