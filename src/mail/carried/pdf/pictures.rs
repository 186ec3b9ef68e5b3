//! The pictures stored in a PDF.

use image::GrayImage;
use lopdf::{Document, Object, Stream};

use super::unpack;
use crate::mail::Unread;
use crate::mail::carried::inspect::{Inspector, guarded};
use crate::mail::carried::picture::admit;
use crate::mail::html::shade;

pub fn scan(inspector: &mut Inspector<'_>, document: &Document) -> Result<(), Unread> {
    let streams = document
        .objects
        .values()
        .filter_map(|object| object.as_stream().ok());
    let is_picture = |stream: &&Stream| {
        stream
            .dict
            .get(b"Subtype")
            .and_then(Object::as_name)
            .is_ok_and(|name| name == b"Image")
    };
    let mut pictures: Vec<_> = streams.filter(is_picture).collect();
    pictures.sort_by_key(|stream| stream.content.len());
    let mut outcome = Ok(());
    for stream in pictures {
        // Fax and JPEG 2000 pictures are everyday scans, not a fault of the file.
        if guarded(|| scan_one(inspector, document, stream)) == Err(Unread::OverBudget) {
            outcome = Err(Unread::OverBudget);
        }
    }
    outcome
}

fn scan_one(
    inspector: &mut Inspector<'_>,
    document: &Document,
    stream: &Stream,
) -> Result<(), Unread> {
    let mut filters = stream.filters().unwrap_or_default();
    if filters.pop_if(|last| *last == b"DCTDecode").is_some() {
        let mut wrapped = stream.clone();
        wrapped.dict.set(
            "Filter",
            filters
                .iter()
                .map(|name| Object::Name(name.to_vec()))
                .collect::<Vec<_>>(),
        );
        let jpeg = if filters.is_empty() {
            wrapped.content
        } else {
            unpack(&wrapped, &mut inspector.budget.bytes)?
        };
        inspector.opener.embed(&jpeg.into());
        return Ok(());
    }
    let number = |key: &[u8]| {
        usize::try_from(stream.dict.get_deref(key, document).ok()?.as_i64().ok()?).ok()
    };
    let (width, height) = number(b"Width")
        .zip(number(b"Height"))
        .ok_or(Unread::Damaged)?;
    if !admit(width, height, &mut inspector.budget.pixels)? {
        return Ok(());
    }
    let samples = unpack(stream, &mut inspector.budget.bytes)?;
    let bits = number(b"BitsPerComponent").unwrap_or(1);
    let palette = palette(document, stream, &mut inspector.budget.bytes);
    let shades = shades(&samples, width, height, bits, palette.as_deref());
    let picture =
        shades.and_then(|shades| GrayImage::from_raw(width as u32, height as u32, shades));
    inspector.scan(&picture.ok_or(Unread::Damaged)?)
}

/// The shade of each entry of `[/Indexed base last table]`.
fn palette(document: &Document, stream: &Stream, allowance: &mut usize) -> Option<Vec<u8>> {
    let [_, _, last, table] = stream
        .dict
        .get_deref(b"ColorSpace", document)
        .ok()?
        .as_array()
        .ok()?
        .as_slice()
    else {
        return None;
    };
    let table = match document.dereference(table).ok()?.1 {
        Object::Stream(table) => unpack(table, allowance).ok()?,
        table => table.as_str().ok()?.to_vec(),
    };
    let components = table.len() / (usize::from(u8::try_from(last.as_i64().ok()?).ok()?) + 1);
    Some(
        table
            .chunks_exact(components.max(1))
            .map(shade_of_components)
            .collect(),
    )
}

fn shades(
    samples: &[u8],
    width: usize,
    height: usize,
    bits: usize,
    palette: Option<&[u8]>,
) -> Option<Vec<u8>> {
    let row_bytes = samples.len() / height;
    if !matches!(bits, 1 | 2 | 4 | 8) || row_bytes * 8 < width * bits {
        return None;
    }
    let rows = samples.chunks_exact(row_bytes).take(height);
    if bits == 8 && palette.is_none() {
        let pixels = rows.flat_map(|row| row.chunks_exact(row_bytes / width).take(width));
        return Some(pixels.map(shade_of_components).collect());
    }
    let largest = u8::MAX >> (8 - bits);
    let sample =
        move |row: &[u8], x: usize| row[x * bits / 8] >> (8 - bits - x * bits % 8) & largest;
    let shade = |value: u8| match palette {
        Some(palette) => palette.get(usize::from(value)).copied().unwrap_or_default(),
        None => value * (u8::MAX / largest),
    };
    Some(
        rows.flat_map(|row| (0..width).map(move |x| sample(row, x)))
            .map(shade)
            .collect(),
    )
}

/// Grey, RGB or CMYK.
pub fn shade_of_components(components: &[u8]) -> u8 {
    match *components {
        [red, green, blue] => shade([red, green, blue]),
        [cyan, magenta, yellow, black] => {
            u8::MAX - shade([cyan, magenta, yellow]).saturating_add(black)
        }
        [grey, ..] => grey,
        [] => 0,
    }
}
