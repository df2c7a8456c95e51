//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

use anyhow::{Context, Result};

use super::files::read_private;

/// The password of the first line that matches. A file that doesn't exist has none.
pub fn find(path: &Path, wanted: [&str; 4]) -> Result<Option<String>> {
    if !path.is_file() {
        return Ok(None);
    }
    let text = read_private(path).context("the password file can't be used")?;
    Ok(String::from_utf8_lossy(&text).lines().find_map(|line| password_in(line, wanted)))
}

fn password_in(mut line: &str, wanted: [&str; 4]) -> Option<String> {
    for wanted in wanted {
        line = match (line.strip_prefix("*:"), split_field(line)) {
            (Some(rest), _) => rest,
            (None, (field, rest)) => rest.filter(|_| field == wanted)?,
        };
    }
    Some(split_field(line).0)
}

/// The text up to the first colon that no backslash escapes, and what follows that colon.
fn split_field(line: &str) -> (String, Option<&str>) {
    let (mut characters, mut field) = (line.chars(), String::new());
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_matches_by_each_field_or_a_star() {
        let find = |line| super::password_in(line, ["::1", "5432", "db", "me"]);
        assert_eq!(find(r"\:\:1:5432:db:me:a\:b\\:ignored").unwrap(), r"a:b\");
        assert_eq!(find("*:*:*:*:any").unwrap(), "any");
        for line in ["*:*:*:you:p", r"\*:*:*:*:p", "#*:*:*:*:p", "*:*:*:me", ""] {
            assert_eq!(find(line), None);
        }
    }
}
