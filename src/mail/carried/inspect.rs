//! The costly looks, within one budget for the whole mail.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use image::GrayImage;

use super::{File, MAX_DEPTH, Opener, archive, office, pdf, picture, qr, rtf};
use crate::mail::encoding::base64;
use crate::mail::html::{Page, Sketch};
use crate::mail::link::starts_with_host;
use crate::mail::link_list::LinkList;
use crate::mail::{Attachment, Format, LinkPlace, Message, Unread};

/// What [`Message::inspect`] has yet to look at.
#[derive(Clone, Debug, Default)]
pub struct Uninspected {
    pub(super) has_files: bool,
    pub(super) pictures: Vec<Bytes>,
    /// Markup and plain text that may draw a code.
    drawn_in_html: Vec<String>,
    drawn_in_text: Vec<String>,
}

impl Uninspected {
    pub(in crate::mail) fn add_page(&mut self, page: &Page, html: &str) {
        let pictures = page
            .embedded_pictures
            .iter()
            .map(|encoded| base64(encoded).into());
        self.pictures.extend(pictures);
        self.drawn_in_html
            .extend(page.may_draw_code.then(|| html.to_owned()));
    }

    pub(in crate::mail) fn add_text(&mut self, text: &str) {
        self.drawn_in_text
            .extend(Sketch::has_blocks(text).then(|| text.to_owned()));
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.has_files |= more.has_files;
        self.pictures.extend(more.pictures);
        self.drawn_in_html.extend(more.drawn_in_html);
        self.drawn_in_text.extend(more.drawn_in_text);
    }

    fn is_empty(&self) -> bool {
        !self.has_files
            && self.pictures.is_empty()
            && self.drawn_in_html.is_empty()
            && self.drawn_in_text.is_empty()
    }
}

impl Message {
    /// Whether [`inspect`](Self::inspect) could find anything more, here or in an attached message.
    pub fn has_uninspected(&self) -> bool {
        !self.uninspected.is_empty() || self.attached.iter().any(Self::has_uninspected)
    }

    /// Whether there are only pictures to inspect, so that a QR code is all it could find.
    pub fn carries_only_pictures(&self) -> bool {
        let is_picture = |attachment: &Attachment| {
            !is_wanted(attachment) || attachment.format == Format::Picture
        };
        self.attachments.iter().all(is_picture) && !self.attached.iter().any(Self::has_uninspected)
    }

    /// Reads QR codes, PDFs, Office files and the content of small archives. Their links join
    /// `links`, and their words go to each attachment's `text`. A second call does nothing.
    pub fn inspect(&mut self) {
        self.inspect_within(&mut Budget::default());
    }

    fn inspect_within(&mut self, budget: &mut Budget) {
        let mut inspector = Inspector {
            opener: Opener::new(),
            budget,
            codes: Vec::new(),
        };
        inspector.opener.uninspected = std::mem::take(&mut self.uninspected);
        let has_files = inspector.opener.uninspected.has_files;
        // The body's pictures first, then small files, so that large decoys use up nothing they need.
        inspector.look_at_pictures();
        let mut files: Vec<_> = self.attachments.iter_mut().filter(|_| has_files).collect();
        files.sort_by_key(|attachment| attachment.bytes.len());
        for attachment in files {
            inspector.open(attachment, 0);
        }
        inspector.finish(self);
        for attached in &mut self.attached {
            attached.inspect_within(budget);
        }
    }
}

pub struct Budget {
    /// To decode or draw.
    pub pixels: usize,
    /// To unpack or parse.
    pub bytes: usize,
    /// To try to read as a code.
    pub grids: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            pixels: 30_000_000,
            bytes: 48 << 20,
            grids: 2_000,
        }
    }
}

pub fn spend(allowance: &mut usize, amount: usize) -> Result<(), Unread> {
    *allowance = allowance.checked_sub(amount).ok_or(Unread::OverBudget)?;
    Ok(())
}

pub fn is_wanted(attachment: &Attachment) -> bool {
    use Format::*;
    let has_decoder = matches!(
        attachment.format,
        Picture | Pdf | Office | CompoundFile | Rtf | Zip
    );
    has_decoder && attachment.unread.is_none()
}

pub struct Inspector<'a> {
    pub opener: Opener,
    pub budget: &'a mut Budget,
    /// What the QR codes say.
    codes: Vec<String>,
}

impl Inspector<'_> {
    fn open(&mut self, attachment: &mut Attachment, depth: usize) {
        if is_wanted(attachment) {
            let outcome = guarded(|| self.decode(attachment, depth));
            attachment.unread = outcome.err().or(attachment.unread);
        }
        if self.look_at_pictures() {
            attachment.unread.get_or_insert(Unread::OverBudget);
        }
    }

    fn decode(&mut self, attachment: &mut Attachment, depth: usize) -> Result<(), Unread> {
        match attachment.format {
            Format::Picture => self.look_at(&attachment.bytes)?,
            _ if depth >= MAX_DEPTH => return Err(Unread::OverBudget),
            Format::Pdf => pdf::inspect(self, attachment, depth)?,
            Format::Office => office::inspect(self, attachment)?,
            Format::Zip => archive::inspect(self, attachment, depth)?,
            Format::Rtf => self
                .opener
                .add_text(attachment, &rtf::text(&attachment.bytes)),
            _ => office::inspect_compound_file(&mut self.opener, attachment),
        }
        Ok(())
    }

    pub fn open_member(&mut self, file: File<'_>, depth: usize) -> Attachment {
        let mut member = self.opener.glance(file, depth + 1);
        self.open(&mut member, depth + 1);
        member
    }

    /// Looks at the pictures and drawings met so far. True if the budget did not reach to all.
    fn look_at_pictures(&mut self) -> bool {
        let mut pending = std::mem::take(&mut self.opener.uninspected);
        let drawn_in_html = pending
            .drawn_in_html
            .iter()
            .flat_map(|html| Page::sketches(html));
        let drawn_in_text = pending
            .drawn_in_text
            .iter()
            .map(|text| Sketch::of_text(text));
        let mut outcomes = Vec::new();
        for drawing in drawn_in_html
            .chain(drawn_in_text)
            .flat_map(|sketch| sketch.drawings())
        {
            let paid = spend(&mut self.budget.pixels, drawing.len());
            outcomes.push(paid.and_then(|()| guarded(|| self.scan(&drawing))));
        }
        pending
            .pictures
            .sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        pending.pictures.dedup();
        outcomes.extend(
            pending
                .pictures
                .iter()
                .map(|bytes| guarded(|| self.look_at(bytes))),
        );
        outcomes.contains(&Err(Unread::OverBudget))
    }

    fn look_at(&mut self, bytes: &[u8]) -> Result<(), Unread> {
        picture::decode(bytes, &mut self.budget.pixels)?
            .map_or(Ok(()), |picture| self.scan(&picture))
    }

    pub fn scan(&mut self, picture: &GrayImage) -> Result<(), Unread> {
        qr::read(picture, &mut self.budget.grids, &mut self.codes)
    }

    fn finish(self, message: &mut Message) {
        self.opener.finish(message);
        let (mut found, mut links) = (Message::default(), LinkList::default());
        for code in &self.codes {
            if starts_with_host(code) {
                links.add(&mut found, code, None, "", LinkPlace::QrCode);
            } else {
                links.add_text(&mut found, code, Some(LinkPlace::QrCode));
            }
        }
        LinkList::adopt(message, found.links);
    }
}

/// A decoder that panics on a file has found it damaged.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T, Unread>) -> Result<T, Unread> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or(Err(Unread::Damaged))
}
