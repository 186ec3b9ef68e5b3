//! Tables as people save them: any common separator, a title above the header, empty rows.

use anyhow::{bail, ensure};

/// How far down the header may stand.
const HEADER_WITHIN_ROWS: usize = 20;

/// Decodes UTF-8, or UTF-16 with a byte-order mark.
pub fn decode_text(bytes: &[u8]) -> anyhow::Result<std::borrow::Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "the text is not UTF-8; save it as UTF-8");
    Ok(text)
}

pub struct Table {
    columns: Vec<String>,
    pub rows: Vec<csv::StringRecord>,
}

impl Table {
    /// Reads the table whose header is the first row to name one of `key_columns`.
    /// Gives `None` if there is no such row.
    pub fn parse(text: &str, key_columns: &[&str]) -> anyhow::Result<Option<Self>> {
        let readings = [b'\t', b';', b',', b'|']
            .into_iter()
            .filter_map(|separator| {
                let mut records = csv::ReaderBuilder::new()
                    .delimiter(separator)
                    .quoting(separator != b'\t' || text.contains("\t\"") && text.contains("\"\t"))
                    .has_headers(false)
                    .flexible(true)
                    .trim(csv::Trim::All)
                    .from_reader(text.as_bytes())
                    .into_records();
                let columns = records
                    .by_ref()
                    .take(HEADER_WITHIN_ROWS)
                    .flatten()
                    .map(|row| row.iter().map(column_name).collect::<Vec<_>>())
                    .find(|names| {
                        names
                            .iter()
                            .any(|name| key_columns.contains(&name.as_str()))
                    })?;
                Some((columns, records))
            });
        let Some((columns, records)) = readings.max_by_key(|(columns, _)| columns.len()) else {
            return Ok(None);
        };
        let mut rows = Vec::new();
        for row in records {
            let row = row?;
            if row.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
                bail!(
                    "line {} has {} cells under {} columns; put quotes around cells that hold the separator",
                    line_of(&row),
                    row.len(),
                    columns.len()
                );
            }
            if row.iter().any(|cell| !cell.is_empty()) {
                rows.push(row);
            }
        }
        // A quotation mark that is never closed takes the rest of the file into one cell.
        if let Some(last) = rows.last() {
            let rest = &text[last.position().map_or(0, |start| start.byte() as usize)..];
            let is_open =
                last.iter().any(|cell| cell.contains('\n')) && rest.matches('"').count() % 2 == 1;
            ensure!(
                !is_open,
                "line {} opens a quotation mark that is never closed",
                line_of(last)
            );
        }
        Ok(Some(Self { columns, rows }))
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The position of the first of `names` that the table has.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| self.columns.iter().position(|column| column == name))
    }
}

pub fn line_of(row: &csv::StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

fn column_name(cell: &str) -> String {
    cell.trim_start_matches(['#', ' '])
        .to_lowercase()
        .replace([' ', '-'], "_")
}
