//! The words of a Rich Text file, with the addresses of its hyperlinks among them.

use mail_parser::decoders::quoted_printable::quoted_printable_decode_char;

/// Groups that hold no words.
const TABLES: [&[u8]; 11] = [
    b"fonttbl",
    b"colortbl",
    b"stylesheet",
    b"info",
    b"pict",
    b"objdata",
    b"themedata",
    b"datastore",
    b"latentstyles",
    b"colorschememapping",
    b"xmlnstbl",
];
/// What the window of a compressed file starts with (MS-OXRTFCP, 2.1.2.1).
const DICTIONARY: &[u8] = b"{\\rtf1\\ansi\\mac\\deff0\\deftab720{\\fonttbl;}{\\f0\\fnil \\froman \\fswiss \
    \\fmodern \\fscript \\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\\colortbl\\red0\\green0\\blue0\r\n\
    \\par \\pard\\plain\\f0\\fs20\\b\\i\\u\\tab\\tx";
const WINDOW: usize = 4096;

pub fn text(mut rtf: &[u8]) -> String {
    let mut text = String::new();
    let mut depth = 0_usize;
    let mut table_depth = None;
    while let [byte, rest @ ..] = rtf {
        rtf = rest;
        let shown = match (byte, rest) {
            (b'{', _) => {
                depth += 1;
                None
            }
            (b'}', _) => {
                table_depth = table_depth.filter(|&table| table < depth);
                depth = depth.saturating_sub(1);
                None
            }
            (b'\r' | b'\n', _) => None,
            (b'\\', [b'\'', high, low, rest @ ..]) => {
                rtf = rest;
                quoted_printable_decode_char(*high, *low).map(char::from)
            }
            (b'\\', [symbol, rest @ ..]) if !symbol.is_ascii_alphabetic() => {
                rtf = rest;
                b"\\{}".contains(symbol).then_some(char::from(*symbol))
            }
            (b'\\', _) => {
                let word = take(&mut rtf, u8::is_ascii_alphabetic);
                let number = take(&mut rtf, |b| b.is_ascii_digit() || *b == b'-');
                rtf = rtf.strip_prefix(b" ").unwrap_or(rtf);
                table_depth = table_depth.or(TABLES.contains(&word).then_some(depth));
                match word {
                    b"par" | b"line" | b"row" => Some('\n'),
                    b"tab" | b"cell" | b"fldrslt" => Some(' '),
                    b"u" => unicode(number, &mut rtf),
                    _ => None,
                }
            }
            _ => Some(char::from(*byte)),
        };
        text.extend(shown.filter(|_| table_depth.is_none()));
    }
    text
}

fn take<'a>(rtf: &mut &'a [u8], is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = rtf.split_at(rtf.iter().take_while(|b| is_wanted(b)).count());
    *rtf = rest;
    taken
}

/// Also steps over the stand-in for older readers that follows.
fn unicode(number: &[u8], rtf: &mut &[u8]) -> Option<char> {
    if let [b'\\', b'\'', _, _, rest @ ..] | [b'?', rest @ ..] = *rtf {
        *rtf = rest;
    }
    let unit: i32 = str::from_utf8(number).ok()?.parse().ok()?;
    char::from_u32(u32::from(unit as u16))
}

/// Outlook's compressed RTF, which can grow at most ninefold.
pub fn decompress(compressed: &[u8]) -> Option<Vec<u8>> {
    let (header, data) = compressed.split_at_checked(16)?;
    if &header[8..12] != b"LZFu" {
        return Some(data.to_vec());
    }
    let mut rtf = DICTIONARY.to_vec();
    let mut data = data.iter().copied();
    'runs: while let Some(flags) = data.next() {
        for bit in 0..8 {
            let Some(first) = data.next() else {
                break 'runs;
            };
            if flags >> bit & 1 == 0 {
                rtf.push(first);
                continue;
            }
            let reference = usize::from(u16::from_be_bytes([first, data.next()?]));
            let distance = (rtf.len() + WINDOW - (reference >> 4)) % WINDOW;
            if distance == 0 {
                break 'runs;
            }
            for _ in 0..(reference & 15) + 2 {
                rtf.push(rtf[rtf.len().checked_sub(distance)?]);
            }
        }
    }
    Some(rtf.split_off(DICTIONARY.len()))
}
