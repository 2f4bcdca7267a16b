//! Reading the files that users pass to commands.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

const FILE_BYTES_MAX: u64 = 256 << 20;

/// The text of a file in any usual encoding, or of standard input for `-`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let named = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).with_context(named)?),
    };
    let mut bytes = Vec::new();
    source.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes).with_context(named)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "{} is over the limit of {FILE_BYTES_MAX} bytes", path.display());
    let is_workbook = bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0");
    ensure!(!is_workbook, "{} is a workbook: save its sheet as CSV", path.display());
    Ok(callmem::text::decode(&bytes).into_owned())
}
