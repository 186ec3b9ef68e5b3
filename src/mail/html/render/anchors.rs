//! Ties each link to the text or picture that shows it.

use super::Renderer;
use crate::mail::LinkPlace;
use crate::mail::encoding::utf8;
use crate::mail::html::Target;
use crate::mail::html::elements::Context;
use crate::mail::html::tokens::Tag;
use crate::mail::limits::MAX_LINKS;

/// Repeats count here, so this lies well above the limit on distinct links.
const MAX_TARGETS: usize = 10 * MAX_LINKS;

pub struct Anchor {
    target: Target,
    pub has_image: bool,
    pub cell_depth: usize,
}

impl Renderer {
    pub(super) fn start_anchor(&mut self, tag: &Tag, context: Context) {
        self.end_anchor();
        let place = if context.is_quoted {
            LinkPlace::Quoted
        } else {
            LinkPlace::Anchor
        };
        let start = self.visible.len();
        self.anchor = tag
            .get("href")
            .or_else(|| tag.get("xlink:href"))
            .map(|href| Anchor {
                target: Target {
                    href: utf8(href).into_owned(),
                    text: start..start,
                    place,
                },
                has_image: false,
                cell_depth: self.elements.cell_depth(),
            });
    }

    pub(super) fn end_anchor(&mut self) {
        let Some(Anchor {
            mut target,
            has_image,
            ..
        }) = self.anchor.take()
        else {
            return;
        };
        if !utf8(&self.visible[target.text.start..]).trim().is_empty() {
            target.text.end = self.visible.len();
        } else if !has_image {
            target.place = LinkPlace::Unseen;
        } else if target.place == LinkPlace::Anchor {
            target.place = LinkPlace::Image;
        }
        self.push_target(target);
    }

    pub(super) fn add_target(&mut self, href: Option<&[u8]>, place: LinkPlace) {
        if let Some(href) = href {
            self.push_target(Target {
                href: utf8(href).into_owned(),
                text: 0..0,
                place,
            });
        }
    }

    fn push_target(&mut self, target: Target) {
        if self.page.targets.len() < MAX_TARGETS {
            self.page.targets.push(target);
        } else {
            self.page.is_cut = true;
        }
    }
}
