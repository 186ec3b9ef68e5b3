//! Zip files: listed at once, unpacked on request.

use std::io::{Cursor, Read};

use bytes::Bytes;
use zip::ZipArchive;

use super::inspect::Inspector;
use super::{File, format, name};
use crate::mail::encoding::utf8;
use crate::mail::{Attachment, Feature, Format, Unread};

/// Beyond this, only members that are remarkable by name are listed.
const MAX_LISTED: usize = 200;
/// A lure is one file, perhaps with a decoy. More make a project or a collection.
const LONE_FILES: usize = 2;
const MAX_OPENED: usize = 8;
/// What comes out is parsed too, so each byte counts several times.
const UNPACKING_COST: usize = 3;

pub struct Zip(ZipArchive<Cursor<Bytes>>);

impl Zip {
    pub fn open(bytes: &Bytes) -> Option<Self> {
        ZipArchive::new(Cursor::new(bytes.clone())).ok().map(Self)
    }

    /// The index and name of each file, without folders and the shadows that macOS adds.
    pub fn files(&self) -> Vec<(usize, String)> {
        let names = self
            .0
            .file_names_raw()
            .map(|name| utf8(name).into_owned())
            .enumerate();
        names
            .filter(|(_, name)| !name.ends_with('/') && !name.starts_with("__MACOSX/"))
            .collect()
    }

    fn is_locked(&mut self, index: usize) -> bool {
        self.0
            .by_index_raw(index)
            .is_ok_and(|file| file.encrypted())
    }

    /// Charges what comes out to `allowance`, whatever size the header claims.
    pub fn unpack(&mut self, index: usize, allowance: &mut usize) -> Result<Vec<u8>, Unread> {
        let file = self.0.by_index(index).map_err(|_| Unread::Unsupported)?;
        let room = *allowance / UNPACKING_COST;
        if file.size() >= room as u64 {
            return Err(Unread::OverBudget);
        }
        let mut bytes = Vec::new();
        let outcome = file.take(room as u64).read_to_end(&mut bytes);
        *allowance -= UNPACKING_COST * bytes.len();
        match outcome {
            Ok(_) if bytes.len() == room => Err(Unread::OverBudget),
            Ok(_) => Ok(bytes),
            Err(_) => Err(Unread::Damaged),
        }
    }
}

pub fn list(attachment: &mut Attachment) -> Result<(), Unread> {
    let mut zip = Zip::open(&attachment.bytes).ok_or(Unread::Damaged)?;
    let files = zip.files();
    let holds = |wanted: &str| files.iter().any(|(_, name)| name.ends_with(wanted));
    let is_document = holds("[Content_Types].xml") || holds("mimetype") && holds("content.xml");
    if is_document && name::ending(&attachment.name) != "zip" {
        attachment.format = Format::Office;
        let has_macros =
            holds("vbaProject.bin") || files.iter().any(|(_, name)| name.contains("macrosheets/"));
        attachment.note(Feature::Macros, has_macros);
        return Ok(());
    }
    for (_, path) in &files {
        let mut member = name::describe(path, Bytes::new(), None);
        member.note(
            Feature::Runs,
            files.len() <= LONE_FILES && name::is_script(path),
        );
        let room = if member.features.is_empty() {
            MAX_LISTED
        } else {
            2 * MAX_LISTED
        };
        if attachment.members.len() < room {
            attachment.members.push(member);
        }
    }
    let is_locked = files
        .iter()
        .take(MAX_LISTED)
        .any(|&(index, _)| zip.is_locked(index));
    if is_locked {
        Err(Unread::Locked)
    } else {
        Ok(())
    }
}

/// Opens the documents, pages and archives of an archive that holds only a few of them.
pub fn inspect(
    inspector: &mut Inspector<'_>,
    attachment: &mut Attachment,
    depth: usize,
) -> Result<(), Unread> {
    let mut zip = Zip::open(&attachment.bytes).ok_or(Unread::Damaged)?;
    let mut files = zip.files();
    let is_lone = files.len() <= LONE_FILES;
    files.retain(|(_, path)| match format::by_ending(&name::ending(path)) {
        None | Some(Format::Picture | Format::Text) => is_lone,
        Some(_) => true,
    });
    if files.len() > MAX_OPENED {
        return Err(Unread::OverBudget);
    }
    for (index, path) in files {
        let bytes = zip.unpack(index, &mut inspector.budget.bytes)?.into();
        let mut member = inspector.open_member(
            File {
                name: &path,
                bytes,
                ..File::default()
            },
            depth,
        );
        super::keep_text(attachment, &member.text);
        if let Some(listed) = attachment
            .members
            .iter_mut()
            .find(|listed| listed.name == member.name)
        {
            listed
                .features
                .iter()
                .for_each(|&feature| member.note(feature, true));
            *listed = member;
        } else {
            attachment.members.push(member);
        }
    }
    Ok(())
}
