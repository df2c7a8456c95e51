//! `graphfeed import` reads the files of other tools, whole or not at all.

mod csv;
mod graphml;
mod text_ids;
mod uploads;

use std::process::Command;

use crate::support::*;

fn command(server: &Server, arguments: &[&str]) -> Command {
    let mut command = server.command();
    command.arg("import").args(arguments).args(["--url", &server.url("")]);
    command
}

/// Imports files, given by name and content. An error is what the command said.
fn import(server: &Server, files: &[(&str, impl AsRef<[u8]>)]) -> Result<(), String> {
    files.iter().for_each(|(name, bytes)| std::fs::write(server.path(name), bytes).unwrap());
    let names = Vec::from_iter(files.iter().map(|file| file.0));
    let output = command(server, &names).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

/// The graph that the files make in an emptied namespace.
#[track_caller]
fn imported(server: &Server, files: &[(&str, impl AsRef<[u8]>)]) -> Value {
    server.act("/tabularasa");
    import(server, files).unwrap();
    outline(server)
}

/// Each vertex as `[label, properties]`, and then each edge as `[source, type, target, properties]`.
fn outline(api: &Api) -> Value {
    let graph = api.read("/graph");
    let vertices = graph["vertices"].as_array().unwrap().iter();
    let vertices = vertices.map(|vertex| json!([vertex["label"], vertex["properties"]]));
    let edges = graph["edges"].as_array().unwrap().iter().map(|edge| {
        json!([
            edge["sourceVertex"],
            edge["edgePropertyId"],
            edge["targetVertex"],
            edge["properties"]
        ])
    });
    vertices.chain(edges).collect()
}

#[track_caller]
fn refused(server: &Server, files: &[(&str, impl AsRef<[u8]>)], place: &str, cause: &str) {
    let before = server.cursor();
    let said = import(server, files).expect_err(cause);
    assert!(
        said.contains(&format!("{place}: ")) && said.contains(cause),
        "{place}, {cause}: {said}"
    );
    assert_eq!(server.cursor(), before);
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
