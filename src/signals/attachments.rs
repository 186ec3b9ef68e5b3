//! What the attached files are, and what they would do when opened.

use super::{Finding, Kind, Slot};
use crate::mail::{Attachment, Feature, Format, Message, Unread};

const PASSWORD_WORDS: &[&str] = &[
    "password",
    "passcode",
    "pass:",
    "pwd",
    "pw:",
    "passwort",
    "kennwort",
    "mot de passe",
    "contraseña",
    "clave",
    "senha",
    "wachtwoord",
    "hasło",
    "heslo",
    "lösenord",
    "adgangskode",
    "passord",
    "salasana",
    "jelszó",
    "parola",
    "şifre",
    "пароль",
    "κωδικός",
    "パスワード",
    "密码",
    "密碼",
    "비밀번호",
    "كلمة المرور",
];
/// How many characters after such a word the password may start.
const PASSWORD_REACH: usize = 48;
/// An archive of more files is likely to be software, where a program is expected.
const FEW_FILES: usize = 5;

/// Reports each kind once, for the file that shows it most.
pub fn find(message: &Message, findings: &mut Vec<Finding>) {
    let mut found = Vec::new();
    for attachment in &message.attachments {
        judge(message, attachment, None, &mut found);
    }
    found.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    found.dedup_by_key(|(kind, ..)| *kind);
    findings.extend(found.into_iter().map(|(kind, strength, name)| {
        let name = if name.is_empty() {
            "a file without a name"
        } else {
            name
        };
        Finding::new(kind).with(Slot::File, name).scaled(strength)
    }));
}

fn judge<'a>(
    message: &Message,
    file: &'a Attachment,
    archive: Option<&Attachment>,
    found: &mut Vec<(Kind, f32, &'a str)>,
) {
    let strength = if archive.is_some_and(|archive| archive.members.len() > FEW_FILES) {
        0.4
    } else {
        1.0
    };
    let mut report = |kind, strength| found.push((kind, strength, file.name.as_str()));
    for kind in file
        .features
        .iter()
        .filter_map(|&feature| kind_of(feature, file, archive.is_some()))
    {
        report(kind, strength);
    }
    // A bank names the password of its statement ("your date of birth") as a matter of course.
    let hides_files = matches!(
        file.format,
        Format::Zip | Format::OtherArchive | Format::CompoundFile
    );
    let is_closed = matches!(file.unread, Some(Unread::Locked | Unread::Unsupported));
    let is_reported = found.iter().any(|(kind, ..)| {
        matches!(
            kind,
            Kind::LockedArchiveWithPassword | Kind::UnopenedAttachment
        )
    });
    let mut report = |kind, strength| found.push((kind, strength, file.name.as_str()));
    match file.unread {
        _ if file.format == Format::Picture => {}
        _ if hides_files && is_closed && !is_reported && gives_password(message) => {
            report(Kind::LockedArchiveWithPassword, 1.0)
        }
        Some(Unread::OverBudget) => report(Kind::PartlyInspectedAttachment, 1.0),
        Some(_) => report(Kind::UnopenedAttachment, 1.0),
        None => {}
    }
    for member in &file.members {
        judge(message, member, Some(file), found);
    }
}

fn kind_of(feature: Feature, file: &Attachment, is_packed: bool) -> Option<Kind> {
    Some(match (feature, file.format) {
        (Feature::Runs, _) if is_packed => Kind::PackedExecutable,
        (Feature::Runs, _) => Kind::ExecutableAttachment,
        (Feature::DisguisedName | Feature::DisguisedType, _) => Kind::DisguisedAttachment,
        (Feature::Macros, _) => Kind::MacroDocument,
        (Feature::RemoteContent, _) => Kind::RemoteContentDocument,
        (Feature::PasswordForm, _) => Kind::AttachedPasswordForm,
        (Feature::Redirect, _) => Kind::RedirectingAttachment,
        (Feature::Obfuscation, _) => Kind::ObfuscatedAttachment,
        (Feature::Smuggling, _) => Kind::SmuggledFile,
        (Feature::MostlyScript, Format::Svg) => Kind::ScriptedSvg,
        (Feature::Interactive, Format::Html) if !is_packed && !is_body_fragment(&file.name) => {
            Kind::HtmlAttachment
        }
        (Feature::MostlyScript | Feature::Interactive, _) => return None,
    })
}

/// Exchange and list servers turn the rest of a body into such files.
fn is_body_fragment(name: &str) -> bool {
    name.is_empty()
        || name.starts_with("ATT0")
        || name == "attachment.html"
        || name == "attachment.htm"
}

/// Whether the text states a password, rather than promising one by another way.
fn gives_password(message: &Message) -> bool {
    let text = format!("{}\n{}", message.headers.subject, message.text).to_lowercase();
    let mut mentions = PASSWORD_WORDS
        .iter()
        .flat_map(|word| text.match_indices(word));
    mentions.any(|(at, word)| {
        let after = text[at + word.trim_end_matches(':').len()..]
            .chars()
            .take(PASSWORD_REACH);
        let after: String = after.collect();
        let sentence = after.split(". ").next().unwrap_or_default();
        let mut tokens = sentence.split(|c: char| !c.is_ascii_graphic() || c == ':');
        let has_code =
            tokens.any(|token| token.len() >= 3 && token.contains(|c: char| c.is_ascii_digit()));
        let stated = sentence
            .split_once([':', '：'])
            .and_then(|(_, rest)| rest.trim_start().lines().next());
        has_code || stated.is_some_and(|line| line.is_ascii() && !line.trim().contains(' '))
    })
}
