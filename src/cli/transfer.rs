//! `graphfeed import` and `graphfeed export`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Method};
use serde::Deserialize;
use tokio::io::AsyncRead;
use tokio_util::io::{InspectReader, ReaderStream};

use super::files::temporary_beside;
use super::remote::{Remote, advise};
use crate::client::send;
use crate::limits;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// JSON Lines, as graphfeed or Fallen-8 exports them; - is standard input
    file: PathBuf,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Write to this file, which appears only once it is whole [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

pub async fn import(ImportArgs { file, remote }: ImportArgs) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Imported {
        vertices_created: u64,
        edges_created: u64,
    }

    let (source, bytes) =
        open(&file).await.with_context(|| format!("can't import {}", file.display()))?;
    let client = remote.client()?;
    // An empty import goes first, to learn of any refusal. In the middle of an upload, a refusal
    // may show only as a broken connection.
    send(client.graph_request(Method::POST, &["bulk", "import"])).await.map_err(advise)?;

    let bar = progress_bar(bytes, "{bytes}/{total_bytes} sent");
    let counted = bar.clone();
    let source = InspectReader::new(source, move |read| counted.inc(read.len() as u64));
    let mut request = client.graph_request(Method::POST, &["bulk", "import"]);
    if let Some(bytes) = bytes {
        request = request.header(CONTENT_LENGTH, bytes);
    }
    let body = Body::wrap_stream(ReaderStream::with_capacity(source, 256 << 10));
    let reply = send(request.body(body)).await.map_err(advise)?.text().await?;
    bar.finish_and_clear();

    let Imported { vertices_created, edges_created } = serde_json::from_str(&reply)?;
    match io::stdout() {
        mut out if out.is_terminal() => {
            writeln!(out, "Imported {vertices_created} vertices and {edges_created} edges.")?
        }
        mut out => writeln!(out, "{reply}")?,
    }
    Ok(())
}

/// The source, and its length if that is known.
async fn open(path: &std::path::Path) -> Result<(Box<dyn AsyncRead + Send + Unpin>, Option<u64>)> {
    if path.as_os_str() == "-" {
        return Ok((Box::new(tokio::io::stdin()), None));
    }
    let file = tokio::fs::File::open(path).await?;
    let metadata = file.metadata().await?;
    ensure!(!metadata.is_dir(), "it is a directory");
    ensure!(!metadata.is_file() || metadata.len() > 0, "it is empty; did its export fail?");
    ensure!(metadata.len() <= limits::IMPORT_BYTES as u64, "it is past the limit of 512 MiB");
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

pub async fn export(ExportArgs { output, remote }: ExportArgs) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Meta {
        vertex_count: u64,
        edge_count: u64,
    }

    let unwritable = || format!("can't write {}", output.clone().unwrap_or_default().display());
    let mut file = output.as_deref().map(temporary_beside).transpose().with_context(unwritable)?;
    let mut response = send(remote.client()?.graph_request(Method::GET, &["bulk", "export"]))
        .await
        .map_err(advise)?;
    let is_on_screen = file.is_none() && io::stdout().is_terminal();
    let bar = if is_on_screen {
        ProgressBar::hidden()
    } else {
        progress_bar(None, "{human_pos}/{human_len} lines")
    };

    let mut first_line = Vec::new();
    while let Some(chunk) =
        response.chunk().await.context("the export was cut short; run it again")?
    {
        match &mut file {
            Some(file) => file.write_all(&chunk).with_context(unwritable)?,
            None => io::stdout().write_all(&chunk)?,
        }
        if bar.position() == 0 {
            first_line.extend(chunk.iter().take_while(|byte| **byte != b'\n'));
            let meta = serde_json::from_slice::<Meta>(&first_line);
            meta.iter().for_each(|meta| bar.set_length(1 + meta.vertex_count + meta.edge_count));
        }
        bar.inc(memchr::memchr_iter(b'\n', &chunk).count() as u64);
    }
    ensure!(
        bar.length() == Some(bar.position()),
        "the export is incomplete; check --url, and any proxy"
    );
    if let (Some(file), Some(path)) = (file, &output) {
        file.as_file()
            .sync_all()
            .and_then(|()| Ok(file.persist(path)?))
            .with_context(unwritable)?;
    }
    Ok(())
}

/// The bar is drawn on standard error, and only if that is a terminal.
fn progress_bar(length: Option<u64>, amount: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(&format!("{{spinner}} {{wide_bar}} {amount}, {{elapsed}}"));
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar =
        bar.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
