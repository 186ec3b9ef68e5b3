//! HTML as a mail client would show it: one pass over the tokens, with no tree and no script run.

mod color;
mod elements;
mod render;
mod sheet;
mod style;
mod tokens;

use std::ops::Range;

use super::{Form, LinkPlace};
use render::Renderer;
use sheet::Sheet;

/// Texts are not yet folded.
#[derive(Debug, Default)]
pub struct Page {
    pub text: String,
    pub hidden_text: String,
    /// The `alt` texts of visible images.
    pub descriptions: String,
    /// In reading order.
    pub targets: Vec<Target>,
    /// There were more targets than any message may have.
    pub is_cut: bool,
    pub base: Option<String>,
    pub images: usize,
    /// The scheme and host of remote images.
    pub image_origins: Vec<String>,
    pub form: Option<Form>,
    /// The stretches of `text` that quote earlier mail, in order.
    quotations: Vec<Range<usize>>,
}

#[derive(Debug)]
pub struct Target {
    pub href: String,
    /// Within the page's text.
    pub text: Range<usize>,
    pub place: LinkPlace,
}

impl Page {
    pub fn read(html: &str) -> Self {
        let mut renderer = Renderer::new(Sheet::default());
        tokens::feed(html, &mut renderer);
        if let Some(sheet) = renderer.take_late_sheet() {
            renderer = Renderer::new(sheet);
            tokens::feed(html, &mut renderer);
        }
        renderer.finish()
    }

    pub fn is_quoted(&self, at: usize) -> bool {
        let next = self
            .quotations
            .partition_point(|quotation| quotation.end <= at);
        self.quotations
            .get(next)
            .is_some_and(|quotation| quotation.contains(&at))
    }
}
