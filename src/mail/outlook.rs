//! An Outlook `.msg` file (MS-OXMSG) put back into MIME: the header that it arrived with, its
//! plain and HTML bodies, and its files. A body that is only in RTF is read from its plain twin.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use cfb::CompoundFile;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::limits::{MAX_MESSAGE_BYTES, MAX_PARTS};
use super::mime::Part;
use super::{encoding, encoding::starts_with_any_case};

pub const SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

const TRANSPORT_HEADERS: &str = "007D";
const PLAIN_BODY: &str = "1000";
const HTML_BODY: &str = "1013";
const FILE_BYTES: &str = "3701";
const FILE_NAME: &str = "3707";
/// The tag of the HTML body's code page, as it is stored.
const CODE_PAGE: [u8; 4] = 0x3FDE_0003_u32.to_le_bytes();
/// No Base64 text holds it.
const BOUNDARY: &str = "=_outlook";
const BYTES_PER_LINE: usize = 57;

struct Msg<'a> {
    file: CompoundFile<Cursor<&'a [u8]>>,
    /// Many streams may claim the same bytes.
    unspent: usize,
}

/// `None` if it is damaged. One that never was mail from outside gets no header.
pub fn to_mime(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut msg = Msg {
        file: CompoundFile::open(Cursor::new(bytes)).ok()?,
        unspent: MAX_MESSAGE_BYTES / 2,
    };
    let header = msg.text("", TRANSPORT_HEADERS).unwrap_or_default();
    // Exchange 2003 starts with a line of its own.
    let header = header.trim_start_matches("Microsoft Mail Internet Headers Version 2.0");
    let mut mime = Vec::new();
    for field in Part::parse(header.trim_start().as_bytes()).fields {
        if !starts_with_any_case(field.name, "content-") {
            mime.extend([field.name, b":", field.value.trim_ascii_end(), b"\r\n"].concat());
        }
    }
    mime.extend(format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\r\n\r\n").bytes());

    if let Some(html) = msg.binary("", HTML_BODY) {
        let content_type = format!("text/html; charset={}", msg.charset());
        add_part(&mut mime, &content_type, &html);
    } else if let Some(html) = msg.text("", HTML_BODY) {
        add_part(&mut mime, "text/html; charset=utf-8", html.as_bytes());
    } else {
        let text = msg.text("", PLAIN_BODY)?;
        add_part(&mut mime, "text/plain; charset=utf-8", text.as_bytes());
    }
    let entries = msg.file.read_root_storage();
    let files = entries.filter(|entry| entry.name().starts_with("__attach_version1.0_"));
    for folder in Vec::from_iter(files.take(MAX_PARTS).map(|it| format!("/{}", it.name()))) {
        if let Some(bytes) = msg.binary(&folder, FILE_BYTES) {
            let name = msg.text(&folder, FILE_NAME).unwrap_or_default();
            let name = utf8_percent_encode(&name, NON_ALPHANUMERIC);
            let content_type = format!("application/octet-stream; name*=utf-8''{name}");
            add_part(&mut mime, &content_type, &bytes);
        }
    }
    mime.extend(format!("--{BOUNDARY}--\r\n").bytes());
    (msg.unspent > 0).then_some(mime)
}

fn add_part(mime: &mut Vec<u8>, content_type: &str, bytes: &[u8]) {
    let header = format!("Content-Type: {content_type}\r\nContent-Transfer-Encoding: base64");
    mime.extend(format!("--{BOUNDARY}\r\n{header}\r\n\r\n").bytes());
    for line in bytes.chunks(BYTES_PER_LINE) {
        mime.extend(BASE64_STANDARD.encode(line).bytes().chain(*b"\r\n"));
    }
}

impl Msg<'_> {
    fn stream(&mut self, path: &str) -> Option<Vec<u8>> {
        let (stream, mut bytes) = (self.file.open_stream(path).ok()?, Vec::new());
        let read = stream.take(self.unspent as u64).read_to_end(&mut bytes);
        self.unspent -= bytes.len();
        read.ok().map(|_| bytes)
    }

    fn binary(&mut self, folder: &str, property: &str) -> Option<Vec<u8>> {
        self.stream(&format!("{folder}/__substg1.0_{property}0102"))
    }

    fn text(&mut self, folder: &str, property: &str) -> Option<String> {
        let path = |kind| format!("{folder}/__substg1.0_{property}{kind}");
        let (bytes, charset) = match self.stream(&path("001F")) {
            Some(wide) => (wide, "utf-16le".into()),
            None => (self.stream(&path("001E"))?, self.charset()),
        };
        let text = encoding::text(&bytes, Some(&charset));
        Some(text.trim_end_matches('\0').to_owned())
    }

    fn charset(&mut self) -> String {
        const HEADER_BYTES: usize = 32;
        let properties = self.stream("/__properties_version1.0").unwrap_or_default();
        let (entries, _) = properties
            .get(HEADER_BYTES..)
            .unwrap_or_default()
            .as_chunks::<16>();
        let entry = entries.iter().find(|entry| entry.starts_with(&CODE_PAGE));
        match entry.map(|entry| u16::from_le_bytes([entry[8], entry[9]])) {
            Some(page @ (874 | 1250..=1258)) => format!("windows-{page}"),
            Some(page @ 28591..=28606) => format!("iso-8859-{}", page - 28590),
            Some(932) => "shift_jis".into(),
            Some(936 | 54936) => "gb18030".into(),
            Some(949 | 51949) => "euc-kr".into(),
            Some(950) => "big5".into(),
            Some(20866) => "koi8-r".into(),
            Some(50220..=50222) => "iso-2022-jp".into(),
            _ => "utf-8".into(),
        }
    }
}
