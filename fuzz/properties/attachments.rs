//! Attachments. An input is a line with a file's name, then its bytes. The name `a.docx/word/b.xml`
//! puts the bytes into a zip file, whose checksums would stop any mutation.

use std::io::{Cursor, Read, Write};

use flate2::read::GzDecoder;
use phishweir::mail::{Attachment, Job, Message, Report};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{assert_sound, files, fixture_mail};

const MAX_TEXT_BYTES: usize = 18 * (256 << 10);
const MAX_DEPTH: usize = 3;

pub fn check(input: &[u8]) {
    let mut lines = input.splitn(2, |&byte| byte == b'\n');
    let is_fit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"./_".contains(byte);
    let name = lines.next().unwrap_or_default().iter().filter(is_fit);
    let name: String = name.take(60).map(|&byte| char::from(byte)).collect();
    let bytes = lines.next().unwrap_or_default();
    let (name, bytes) = match name.split_once('/') {
        Some((name, member)) => (name, zipped(member, bytes)),
        None => (name.as_str(), bytes.to_vec()),
    };
    let header = format!(
        "Content-Type: application/octet-stream\nContent-Disposition: attachment; filename=\"{name}\"\n\n"
    );
    let mut message = Message::read(&[header.as_bytes(), &bytes].concat());
    let before = message.clone();
    let has_changed = message.inspect_by(&mut |job| {
        // As if to another process and back.
        let sent = postcard::to_extend(&job, Vec::new()).unwrap();
        let report = postcard::from_bytes::<Job>(&sent).unwrap().run();
        let returned = postcard::to_extend(&report, Vec::new()).unwrap();
        assert_eq!(postcard::from_bytes::<Report>(&returned).unwrap(), report);
        Some(report)
    });
    let is_same = message.links == before.links
        && message.attachments == before.attachments
        && message.attached.len() == before.attached.len();
    assert_eq!(has_changed, !is_same);
    assert_sound(&message);
    assert_eq!(
        message.text, before.text,
        "a file's words became the body's"
    );
    let urls = |of: &Message| Vec::from_iter(of.links.iter().map(|link| link.url.clone()));
    assert!(
        urls(&message).starts_with(&urls(&before)),
        "links were lost"
    );
    assert_eq!(message.attachments.len(), before.attachments.len());
    for (file, before) in message.attachments.iter().zip(&before.attachments) {
        assert_eq!((&file.name, &file.bytes), (&before.name, &before.bytes));
        assert!(before.features.iter().all(|&feature| file.has(feature)));
        assert!(before.unread.is_none() || file.unread.is_some());
        assert_bounded(file, 0);
    }
    assert!(!message.has_uninspected(), "inspection left work undone");
}

fn assert_bounded(file: &Attachment, depth: usize) {
    assert!(file.text.len() <= MAX_TEXT_BYTES);
    // The members of the innermost archive are listed, but not opened.
    assert!(depth <= MAX_DEPTH + 1);
    for member in &file.members {
        assert_bounded(member, depth + 1);
    }
}

fn zipped(member: &str, bytes: &[u8]) -> Vec<u8> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("[Content_Types].xml", stored).unwrap();
    zip.start_file(member, stored).unwrap();
    zip.write_all(bytes).unwrap();
    zip.finish().unwrap().into_inner()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |name: &str, bytes: &[u8]| [name.as_bytes(), b"\n", bytes].concat();
    let mail = fixture_mail();
    let outlook = files("tests/fixtures/files");
    let mut seeds = Vec::from_iter(outlook.iter().map(|file| seed("a.msg", file)));
    for file in mail.iter().flat_map(|raw| Message::read(raw).attachments) {
        seeds.push(seed(&file.name, &file.bytes));
        if let Some(name) = file.name.strip_suffix(".gz") {
            let mut bytes = Vec::new();
            GzDecoder::new(&*file.bytes)
                .read_to_end(&mut bytes)
                .unwrap();
            seeds.push(seed(name, &bytes));
        }
        let Ok(mut zip) = ZipArchive::new(Cursor::new(&file.bytes)) else {
            continue;
        };
        let paths = zip.file_names_raw().map(String::from_utf8_lossy);
        let paths = Vec::from_iter(paths.map(|path| format!("{}/{path}", file.name)));
        for (index, path) in paths.iter().enumerate() {
            let (mut bytes, member) = (Vec::new(), zip.by_index(index));
            if member.is_ok_and(|mut member| member.read_to_end(&mut bytes).is_ok()) {
                seeds.push(seed(path, &bytes));
            }
        }
    }
    let picture = include_bytes!("../../tests/fixtures/pictures/code.png");
    let picture = image::load_from_memory(picture).unwrap().into_rgb8();
    for ending in ["png", "jpg", "gif", "bmp", "webp"] {
        let format = image::ImageFormat::from_extension(ending).unwrap();
        let mut bytes = Cursor::new(Vec::new());
        picture.write_to(&mut bytes, format).unwrap();
        seeds.push(seed(&format!("code.{ending}"), bytes.get_ref()));
    }
    seeds
}
