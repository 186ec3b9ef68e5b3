//! What the sender calls itself, and whether that fits its address.

use super::cues::Cue;
use super::spelling::{label_of, words};
use super::{Case, Owner};
use crate::mail::Domain;

/// No `reassuring` cue is shorter.
const SHORTEST_CUE: usize = 5;

impl Case<'_> {
    /// The firm that a platform sends this message for: it is named as the sender and gets the replies.
    pub(super) fn customer(&self) -> Option<&Domain> {
        let domain = &self.message.headers.reply_to.first()?.domain;
        let is_firm = !self.knowledge.services.is_shared(domain)
            && self.knowledge.brands.owners(domain).next().is_none()
            && !self.is_own(domain);
        (self.is_authenticated && is_firm && self.name_fits(label_of(domain.site())))
            .then_some(domain)
    }

    /// A booking or invoicing service that we do not know: it leads only to itself, and replies go
    /// to whoever it names as the sender.
    pub(super) fn writes_for_a_user(&self) -> bool {
        let user = self.message.headers.reply_to.first();
        let mut links = self.offered_links().peekable();
        self.is_authenticated
            && user.is_some_and(|user| self.name_fits(&user.local) && !self.has_office_name())
            && links.peek().is_some()
            && links.all(|link| link.owner == Owner::Sender)
    }

    /// The display name is no office's, and the mailbox is called after it.
    pub(super) fn is_from_person(&self) -> bool {
        let author = self.message.headers.author();
        self.name_words.len() >= 2
            && !self.has_office_name()
            && author
                .is_some_and(|author| self.name_fits(&author.local.replace(['.', '_', '-'], "")))
    }

    pub(super) fn is_called_after(&self, sender: &Domain) -> bool {
        let label = label_of(sender.site());
        // On a shared service, whoever signs up chooses the subdomain.
        let host = if self.knowledge.services.is_shared(sender) {
            label
        } else {
            sender
                .as_str()
                .rsplit_once('.')
                .map_or(label, |(rest, _)| rest)
        };
        let is_named_part = |part: &str| {
            self.knowledge.cues.office(part).is_none()
                && self.name_words.iter().any(|word| word == part)
        };
        !self.has_borrowed_address()
            && (self.name_fits(&host.replace(['-', '.'], ""))
                || self.name_fits(label)
                || label.starts_with("xn--")
                    && self.name_fits(&words(&idna::domain_to_unicode(label).0).concat())
                || label.split('-').any(is_named_part)
                || label
                    .split('-')
                    .next()
                    .is_some_and(|part| self.abbreviates_name(part))
                || self.name_words.is_empty() && self.names_itself_in_subject())
    }

    pub(super) fn name_fits_subdomain(&self) -> bool {
        self.sender
            .is_some_and(|sender| self.name_fits(&label_of(sender.as_str()).replace('-', "")))
    }

    pub(super) fn names_itself_in_subject(&self) -> bool {
        let label = self
            .sender
            .map(|sender| label_of(sender.site()).replace('-', ""))
            .unwrap_or_default();
        label.len() >= 4 && self.subject_words.concat().contains(&label)
    }

    /// The sender signs only as "Support" or the like, which claims nothing.
    pub(super) fn has_only_an_office(&self) -> bool {
        !self.name_words.is_empty()
            && self
                .name_words
                .iter()
                .all(|word| self.knowledge.cues.office(word).is_some())
    }

    /// The brand that the sender's domain is called after. Several may share a domain, or an ending.
    pub(super) fn sender_brand_name(&self) -> Option<&str> {
        let site = self.sender.filter(|_| self.has_brands_address())?.site();
        let mut names = self
            .sender_brands
            .iter()
            .map(|brand| self.knowledge.brands.name(*brand));
        Some(
            names
                .find(|name| site.replace('-', "").contains(&words(name).concat()))
                .unwrap_or(site),
        )
    }

    /// Whether `handle` holds a telling word of the display name, or spells its initials.
    pub(super) fn name_fits(&self, handle: &str) -> bool {
        let telling = self
            .name_words
            .iter()
            .filter(|word| self.knowledge.cues.office(word).is_none());
        let initials: String = self
            .name_words
            .iter()
            .filter_map(|word| word.chars().next())
            .collect();
        // An address spells ä, ö and ü with an e, and the name's words have lost their dots.
        let undotted = self.name.contains(['ä', 'ö', 'ü', 'Ä', 'Ö', 'Ü']).then(|| {
            handle
                .replace("ae", "a")
                .replace("oe", "o")
                .replace("ue", "u")
        });
        let handle = undotted.as_deref().unwrap_or(handle);
        let in_handle = |word: &String| {
            word.len() >= 3 && handle.contains(&word[..word.floor_char_boundary(6)])
                || word == handle
        };
        telling.clone().any(in_handle)
            || handle.len() >= 3 && self.name_words.concat().contains(handle)
            || initials.len() >= 2
                && handle.len() <= initials.len() + 1
                && handle.starts_with(&initials)
    }

    pub(super) fn has_office_name(&self) -> bool {
        self.name_words
            .iter()
            .any(|word| self.knowledge.cues.office(word).is_some())
    }

    /// Whether `letters` are the display name's initials, with a few of its letters between them.
    fn abbreviates_name(&self, letters: &str) -> bool {
        let mut letters = letters.chars().peekable();
        let is_short = (3..=self.name_words.len() + 2).contains(&letters.clone().count());
        is_short
            && self.name_words.len() >= 2
            && self.name_words.iter().enumerate().all(|(index, word)| {
                let next_initial = self
                    .name_words
                    .get(index + 1)
                    .and_then(|next| next.chars().next());
                let mut word = word.chars();
                let has_initial = letters.next() == word.next();
                while letters
                    .next_if(|&letter| Some(letter) != next_initial && word.any(|c| c == letter))
                    .is_some()
                {}
                has_initial
            })
            && letters.next().is_none()
    }

    /// The sender's domain adds to its name a word such as "secure" or "verify", or any word to a
    /// brand's name. Real firms put those in a subdomain.
    pub(super) fn has_dressed_up_domain(&self) -> bool {
        let is_registered = |sender: &&Domain| {
            !self.has_brands_address()
                && !self.is_own(sender)
                && !self.knowledge.services.is_shared(sender)
        };
        let label = self
            .sender
            .filter(is_registered)
            .map_or("", |sender| label_of(sender.site()));
        let name = self.name_words.concat();
        let is_extra = |(cue, at): (Cue, usize)| {
            cue == Cue::Reassuring && !name.contains(&label[at..at + SHORTEST_CUE])
        };
        // Two letters, since a domain may spell the name without its accents.
        let is_unnamed = |part: &str| {
            !self
                .name_words
                .iter()
                .any(|word| word.get(..2) == part.get(..2))
        };
        let has_brand = || {
            let mut namings = self.knowledge.brands.named_in(&self.name_words).into_iter();
            namings.any(|naming| {
                !naming.ambiguous
                    && self.name_words[naming.words]
                        .iter()
                        .any(|word| label.split('-').any(|part| part == word))
            })
        };
        label.contains('-')
            && (self.knowledge.cues.in_text(label).into_iter().any(is_extra)
                || label.split('-').any(is_unnamed) && has_brand())
    }
}
