//! `graphfeed import` and `graphfeed export`.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Method, RequestBuilder, Response};
use serde::Deserialize;

use super::files::temporary_beside;
use super::remote::{Remote, advise};
use super::{terminal, upload};
use crate::client::send;
use crate::convert::{Format, Input, convert};
use crate::limits;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// One file of JSON Lines, or any number of CSV and GraphML files in any order; - is standard
    /// input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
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

pub async fn import(ImportArgs { files, remote }: ImportArgs) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Imported {
        vertices_created: u64,
        edges_created: u64,
    }

    let unreadable = |path: &Path| format!("can't import {}", path.display());
    // All the files are open at once, and an export in parts can have thousands.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let opened = files.iter().map(|path| open(path).with_context(|| unreadable(path)));
    let (sources, lengths): (Vec<_>, Vec<_>) = opened.collect::<Result<_>>()?;
    let client = remote.client()?;
    // An empty import goes first, to learn of any refusal. In the middle of an upload, a refusal
    // may show only as a broken connection.
    send(client.graph_request(Method::POST, &["bulk", "import"])).await.map_err(advise)?;

    let bytes = lengths.into_iter().sum();
    let bar = progress_bar(bytes, "{bytes}/{total_bytes} read");
    let mut inputs = Vec::new();
    for (path, source) in files.iter().zip(sources) {
        let name =
            if is_stdin(path) { "standard input".into() } else { path.display().to_string() };
        inputs.push(Input::new(name, bar.wrap_read(source)).with_context(|| unreadable(path))?);
    }
    let request = client.graph_request(Method::POST, &["bulk", "import"]);
    let response = match inputs.len() == 1 && inputs[0].format() == Format::JsonLines {
        true => send_unchanged(request, inputs.remove(0), bytes).await,
        false => send_converted(request, inputs).await,
    };
    let reply = response?.text().await?;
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

async fn send_unchanged(
    mut request: RequestBuilder,
    input: Input,
    length: Option<u64>,
) -> Result<Response> {
    let unreadable = format!("can't import {}", input.name);
    if let Some(length) = length {
        ensure!(
            length <= limits::IMPORT_BYTES as u64,
            "{unreadable}: it is past the limit of {} MiB",
            limits::IMPORT_BYTES >> 20
        );
        request = request.header(CONTENT_LENGTH, length);
    }
    let mut source = BufReader::with_capacity(256 << 10, input.into_bytes());
    upload::send(request, move |out| io::copy(&mut source, out).map(drop).context(unreadable)).await
}

async fn send_converted(request: RequestBuilder, inputs: Vec<Input>) -> Result<Response> {
    // A message may quote the file.
    let escaped = |error| anyhow!(terminal::escape(&format!("{error:#}")));
    upload::send(request, move |out| convert(inputs, out).map_err(escaped)).await
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The source, and its length if that is known.
fn open(path: &Path) -> Result<(Box<dyn Read + Send>, Option<u64>)> {
    if is_stdin(path) {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a directory");
    ensure!(!metadata.is_file() || metadata.len() > 0, "it is empty; did its export fail?");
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
