//! Undoes the disguises that change a word for a filter but not for a reader.

use std::borrow::Cow;
use std::cell::LazyCell;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Removes invisible characters, turns styled letters (mathematical, full-width, circled) into
/// plain ones, and takes stray marks and look-alike letters out of Latin words. Accents and other
/// scripts stay as they are.
pub fn fold(text: &str) -> Cow<'_, str> {
    fold_counting(text).0
}

/// The folded text, and how many of its words were disguised.
pub(super) fn fold_counting(text: &str) -> (Cow<'_, str>, usize) {
    let mut plain = plain_prefix(text);
    if plain == text.len() {
        return (text.into(), 0);
    }
    let mostly_other_script =
        LazyCell::new(|| text.bytes().filter(|b| !b.is_ascii()).count() * 2 > text.len());
    let mut folded = String::with_capacity(text.len());
    let mut letters = Vec::new();
    let mut disguised = 0;
    let mut rest = text;
    while plain < rest.len() {
        let before = rest[..plain].trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        push_plain(&mut folded, before);
        rest = &rest[before.len()..];
        let (word, after) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
        let mut after = after.chars();
        if word
            .chars()
            .all(|c| is_everyday_latin(c) && !is_invisible(c))
        {
            folded.push_str(word);
        } else {
            let was_split = spell(word, &mut letters);
            let had_twins = replace_look_alikes(&mut letters, || *mostly_other_script);
            disguised += usize::from(was_split || had_twins);
            folded.extend(&letters);
        }
        if word.is_empty() {
            after
                .next()
                .into_iter()
                .for_each(|c| push_symbol(&mut folded, c));
        }
        rest = after.as_str();
        plain = plain_prefix(rest);
    }
    push_plain(&mut folded, rest);
    (folded.into(), disguised)
}

/// The length of the printable ASCII that `text` starts with.
fn plain_prefix(text: &str) -> usize {
    let is_plain = |b: &u8| matches!(b, b' '..=b'~' | b'\n' | b'\t');
    // Whole blocks without an early exit, so that the compiler vectorises the test.
    let (blocks, _) = text.as_bytes().as_chunks::<16>();
    let is_plain_block = |block: &&[u8; 16]| block.iter().fold(true, |all, b| all & is_plain(b));
    let start = 16 * blocks.iter().take_while(is_plain_block).count();
    start + text.bytes().skip(start).take_while(is_plain).count()
}

/// Padding made of invisible characters and spaces would leave a long run of spaces.
fn push_plain(folded: &mut String, plain: &str) {
    let follows_space = folded.ends_with([' ', '\n']);
    folded.push_str(if follows_space {
        plain.trim_start_matches(' ')
    } else {
        plain
    });
}

fn push_symbol(folded: &mut String, c: char) {
    match c {
        '\u{2028}' | '\u{2029}' => folded.push('\n'),
        '\u{2800}' => push_plain(folded, " "),
        _ if c.is_whitespace() => push_plain(folded, " "),
        '！'..='～' if folded.ends_with(|c: char| c.is_ascii_alphanumeric()) => {
            decompose_compatible(c, |plain| folded.push(plain));
        }
        _ => folded.push(c),
    }
}

pub(super) fn is_invisible(c: char) -> bool {
    matches!(c,
        '\0'..='\x08' | '\x0B'..='\x1F' | '\x7F'..='\u{9F}' | '\u{AD}' | '\u{34F}' | '\u{61C}'
        | '\u{115F}' | '\u{1160}' | '\u{17B4}' | '\u{17B5}' | '\u{180B}'..='\u{180F}'
        | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}' | '\u{3164}'
        | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}' | '\u{FFF9}'..='\u{FFFB}'
        | '\u{1D173}'..='\u{1D17A}' | '\u{E0000}'..='\u{E0FFF}')
}

/// Scripts written without spaces run into Latin words, so they count as no part of one.
fn is_in_word(c: char) -> bool {
    let is_unspaced =
        matches!(c, '\u{E00}'..='\u{EFF}' | '\u{2E80}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}');
    is_invisible(c)
        || !is_unspaced && (c.is_alphanumeric() || !c.is_ascii() && is_combining_mark(c))
}

fn is_everyday_latin(c: char) -> bool {
    c < '\u{250}' || ('\u{1E00}'..='\u{1EFF}').contains(&c)
}

fn is_latin_letter(c: char) -> bool {
    is_everyday_latin(c) && c.is_alphabetic()
}

/// Writes the letters that a reader sees. True if something unseen stood between Latin letters.
fn spell(word: &str, letters: &mut Vec<char>) -> bool {
    letters.clear();
    let (mut splits, mut soft_hyphens, mut unseen) = (0, 0, None);
    for c in word.chars() {
        let last = letters.last().copied();
        // Joiners shape Arabic and Indic writing.
        let shapes = matches!(
            (last, c),
            (Some('\u{600}'..='\u{DFF}'), '\u{200C}' | '\u{200D}')
        );
        if is_invisible(c) && !shapes {
            unseen = Some(c);
            continue;
        }
        match unseen
            .take()
            .filter(|_| last.is_some_and(is_latin_letter) && is_latin_letter(c))
        {
            Some('\u{AD}') => soft_hyphens += 1,
            Some(c) if !c.is_control() => splits += 1,
            _ => {}
        }
        push_unstyled(letters, c);
    }
    if letters
        .iter()
        .any(|&c| c >= '\u{300}' && is_combining_mark(c))
    {
        *letters = letters.iter().copied().nfc().collect();
        let is_stray = |mark: &mut char, base: &mut char| {
            // Yoruba puts a tone on a dotted vowel, for which there is no single character.
            let is_tone = !base.is_ascii() && matches!(mark, '\u{300}' | '\u{301}');
            is_combining_mark(*mark) && is_everyday_latin(*base) && !is_tone
        };
        letters.dedup_by(is_stray);
    }
    // Real hyphenation marks syllables, not letters.
    splits > 0 || soft_hyphens * 2 >= letters.len().max(4)
}

fn push_unstyled(letters: &mut Vec<char>, c: char) {
    let nth_capital = |first: char| char::from(b'A' + (c as u32 - first as u32) as u8);
    match c {
        '🅐'..='🅩' => letters.push(nth_capital('🅐')),
        '🅰'..='🆉' => letters.push(nth_capital('🅰')),
        'ʰ'..='ʸ'
        | 'ᴬ'..='ᶿ'
        | 'ℂ'..='ⅿ'
        | '①'..='⓪'
        | 'ﬀ'..='ﬆ'
        | '０'..='ｚ'
        | '𝐀'..='𝟿'
        | '🄰'..='🅉' => {
            decompose_compatible(c, |plain| letters.push(plain));
        }
        _ => letters.push(small_capital(c).unwrap_or(c)),
    }
}

fn small_capital(c: char) -> Option<char> {
    let is_near = matches!(c, 'ɑ'..='ʟ' | 'ᴀ'..='ᴢ' | 'ꜰ' | 'ꜱ');
    is_near.then(|| {
        translate(
            c,
            "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢɑɡɩ",
            "abcdefghijklmnoprstuvwyzagi",
        )
    })?
}

fn translate(c: char, from: &str, to: &str) -> Option<char> {
    from.chars()
        .zip(to.chars())
        .find_map(|(from, to)| (from == c).then_some(to))
}

/// Rewrites a word that mixes Latin letters with their twins from other scripts, and nothing else.
fn replace_look_alikes(letters: &mut [char], mostly_other_script: impl Fn() -> bool) -> bool {
    let is_foreign = |c: char| c >= '\u{370}' && !is_everyday_latin(c) && c.is_alphabetic();
    let latin = letters.iter().filter(|&&c| is_latin_letter(c)).count();
    if latin == 0 || letters.len() < 3 {
        return false;
    }
    let foreign = || letters.iter().copied().filter(|&c| is_foreign(c));
    let count = foreign().count();
    // In Russian or Greek text, such a word is more likely a slip of the keyboard.
    if count == 0
        || !foreign().all(|c| latin_twin(c).is_some())
        || count > latin && mostly_other_script()
    {
        return false;
    }
    for c in letters.iter_mut().filter(|c| is_foreign(**c)) {
        *c = latin_twin(*c).unwrap_or(*c);
    }
    true
}

fn latin_twin(c: char) -> Option<char> {
    // Twins to the eye that Unicode's table of confusables leaves out or maps elsewhere.
    translate(c, "кмтпнвиёїӏεκτηωχςί", "kmtnhbueilektnwxci").or_else(|| {
        let mut buffer = [0; 4];
        let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer));
        let twin = skeleton.next().filter(char::is_ascii_alphabetic)?;
        Some(if twin == 'l' && c.is_uppercase() {
            'I'
        } else {
            twin
        })
    })
}
