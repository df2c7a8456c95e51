//! A benchmark's command line.

use std::process::ExitCode;

/// The names that are asked for, or all if none is. An error is the code to exit with at once.
pub fn chosen(known: &[&'static str]) -> Result<Vec<&'static str>, ExitCode> {
    let (flags, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with('-'));
    // `cargo test --all-targets` runs benchmarks too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Err(ExitCode::SUCCESS);
    }
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("There is no scenario {name}. Choose from: {}", known.join(" "));
        return Err(ExitCode::from(2));
    }
    let is_chosen = |known: &&str| names.is_empty() || names.iter().any(|name| name == known);
    Ok(known.iter().copied().filter(is_chosen).collect())
}
