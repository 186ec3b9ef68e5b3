//! The open elements, closed as a browser closes them when the markup does not.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::style::Appearance;

/// Browsers stop nesting too. Deeper elements are read, and look like their parent.
const MAX_DEPTH: usize = 4096;
const SLOTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Inline,
    Block,
    Paragraph,
    Item,
    Table,
    Row,
    Cell,
    /// Has no content and no end tag.
    Void,
}

/// A tag name, reduced to how it is laid out and a small number to match its end tag by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub layout: Layout,
    slot: usize,
}

const PARAGRAPH: usize = 0;
const ITEM: usize = 1;
const TABLE: usize = 2;
const ROW: usize = 3;
const CELL: usize = 4;
const LIST: usize = 5;
const HEADING: usize = 6;
const ANCHOR: usize = 7;
const FIRST_SHARED: usize = 8;

impl Name {
    pub fn of(name: &[u8]) -> Self {
        let shared =
            || FIRST_SHARED + (FxBuildHasher.hash_one(name) as usize) % (SLOTS - FIRST_SHARED);
        let (layout, slot) = match name {
            b"p" => (Layout::Paragraph, PARAGRAPH),
            b"li" | b"dd" | b"dt" => (Layout::Item, ITEM),
            b"table" => (Layout::Table, TABLE),
            b"tr" => (Layout::Row, ROW),
            b"td" | b"th" => (Layout::Cell, CELL),
            b"ul" | b"ol" | b"dl" => (Layout::Block, LIST),
            [b'h', b'1'..=b'6'] => (Layout::Block, HEADING),
            b"a" => (Layout::Inline, ANCHOR),
            b"div" | b"center" | b"blockquote" | b"pre" | b"form" | b"section" | b"article"
            | b"header" | b"footer" | b"main" | b"nav" | b"aside" | b"address" | b"fieldset"
            | b"figure" | b"caption" | b"option" | b"text" => (Layout::Block, shared()),
            // The paragraphs of Office and OpenDocument files.
            b"w:p" | b"a:p" | b"si" | b"text:p" | b"text:h" => (Layout::Block, shared()),
            b"br" | b"hr" | b"img" | b"image" | b"input" | b"meta" | b"link" | b"base"
            | b"area" | b"col" | b"embed" | b"source" | b"wbr" | b"head" | b"frame" | b"param"
            | b"track" => (Layout::Void, shared()),
            _ => (Layout::Inline, shared()),
        };
        Self { layout, slot }
    }
}

#[derive(Clone, Copy)]
pub struct Context {
    pub appearance: Appearance,
    pub is_quoted: bool,
    pub keeps_lines: bool,
}

struct Element {
    slot: usize,
    /// The depth of the enclosing element of the same name.
    outer_namesake: usize,
    context: Context,
}

pub struct OpenElements {
    stack: Vec<Element>,
    /// By slot, the depth of the innermost such element, from 1; 0 if none is open.
    innermost: [usize; SLOTS],
}

impl OpenElements {
    pub fn new() -> Self {
        Self {
            stack: Vec::new(),
            innermost: [0; SLOTS],
        }
    }

    pub fn context(&self) -> Context {
        let page = Context {
            appearance: Appearance::PAGE,
            is_quoted: false,
            keeps_lines: false,
        };
        self.stack.last().map_or(page, |element| element.context)
    }

    pub fn cell_depth(&self) -> usize {
        self.innermost[CELL]
    }

    /// Closes what a start tag of this name ends.
    pub fn make_way_for(&mut self, name: Name) {
        match name.layout {
            Layout::Item if self.innermost[ITEM] > self.innermost[LIST] => self.close_slot(ITEM),
            Layout::Row => {
                self.close_slot(CELL);
                self.close_slot(ROW);
            }
            Layout::Cell => self.close_slot(CELL),
            Layout::Block | Layout::Paragraph | Layout::Item => self.close_slot(PARAGRAPH),
            Layout::Inline if name.slot == ANCHOR => self.close_slot(ANCHOR),
            _ => {}
        }
    }

    pub fn open(&mut self, name: Name, context: Context) {
        if self.stack.len() < MAX_DEPTH {
            let outer_namesake =
                std::mem::replace(&mut self.innermost[name.slot], self.stack.len() + 1);
            self.stack.push(Element {
                slot: name.slot,
                outer_namesake,
                context,
            });
        }
    }

    pub fn close(&mut self, name: Name) {
        self.close_slot(name.slot);
    }

    /// Nothing but its own end tag reaches out of a table.
    fn close_slot(&mut self, slot: usize) {
        let depth = self.innermost[slot];
        if depth > 0 && depth >= self.innermost[TABLE] {
            for element in self.stack.drain(depth - 1..).rev() {
                self.innermost[element.slot] = element.outer_namesake;
            }
        }
    }
}
