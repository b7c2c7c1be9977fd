//! libpq's password file, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// A backslash takes the next character as it is.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

/// The password of the first line whose other fields equal `wanted`, or are `*`.
pub(super) fn look_up(path: &Path, wanted: [&str; 4]) -> Option<String> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!(path = %path.display(), "the password file is ignored until only its owner can read it");
        return None;
    }
    let text = fs::read_to_string(path).ok()?;
    let mut lines = text.lines().filter(|line| !line.starts_with('#')).map(fields);
    let fits = |line: &Vec<String>| {
        line.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted)
    };
    lines.find_map(|line| fits(&line).then_some(line)?.into_iter().nth(wanted.len()))
}
