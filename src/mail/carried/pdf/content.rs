//! Follows a page's drawing instructions, for its words and its filled shapes.

use std::rc::Rc;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Encoding, Object, ObjectId};
use rustc_hash::FxHashMap;

use super::canvas::{self, Point, Shape};
use super::pictures::shade_of_components;
use super::unpack;
use crate::mail::Unread;
use crate::mail::carried::inspect::{Inspector, spend};

const MAX_FORM_DEPTH: usize = 8;
const MAX_FONT_TABLE_BYTES: usize = 256 << 10;
/// What one instruction and one font cost of the budget of bytes.
const OPERATION_COST: usize = 64;
const FONT_COST: usize = 128 << 10;
/// A step back of this many thousandths of the font size is a space.
const WORD_GAP: f32 = -180.0;

type Matrix = [f32; 6];

#[derive(Clone)]
struct State<'a> {
    matrix: Matrix,
    shade: u8,
    font: Option<Rc<Encoding<'a>>>,
}

pub struct Reader<'a> {
    document: &'a Document,
    pub text: String,
    fonts: FxHashMap<*const Dictionary, Option<Rc<Encoding<'a>>>>,
    shapes: Vec<Shape>,
    outlines: Vec<Vec<Point>>,
    /// The height of the line being written, and of the last one that text was shown on.
    line: f32,
    shown_line: f32,
}

impl<'a> Reader<'a> {
    pub fn new(document: &'a Document) -> Self {
        let (text, fonts, shapes, outlines) = Default::default();
        Self {
            document,
            text,
            fonts,
            shapes,
            outlines,
            line: 0.0,
            shown_line: 0.0,
        }
    }

    pub fn read_page(
        &mut self,
        inspector: &mut Inspector<'_>,
        page: ObjectId,
    ) -> Result<(), Unread> {
        let document = self.document;
        let allowance = &mut inspector.budget.bytes;
        let (own, inherited) = document
            .get_page_resources(page)
            .map_err(|_| Unread::Damaged)?;
        let inherited = inherited
            .into_iter()
            .filter_map(|id| document.get_dictionary(id).ok());
        let resources: Vec<_> = own.into_iter().chain(inherited).collect();
        let mut content = Vec::new();
        for id in document.get_page_contents(page) {
            if let Ok(stream) = document.get_object(id).and_then(Object::as_stream) {
                content.extend(unpack(stream, allowance)?);
                content.push(b'\n');
            }
        }
        let state = State {
            matrix: [1.0, 0.0, 0.0, 1.0, 0.0, 0.0],
            shade: 0,
            font: None,
        };
        self.shapes.clear();
        self.follow(&content, &resources, state, allowance, 0)?;
        self.text.push('\n');
        canvas::paint(&self.shapes, &mut inspector.budget.pixels)?
            .map_or(Ok(()), |canvas| inspector.scan(&canvas))
    }

    fn follow(
        &mut self,
        content: &[u8],
        resources: &[&'a Dictionary],
        mut state: State<'a>,
        allowance: &mut usize,
        depth: usize,
    ) -> Result<(), Unread> {
        let mut saved = Vec::new();
        for Operation { operator, operands } in Content::decode_iter(content).map_while(Result::ok)
        {
            spend(allowance, OPERATION_COST)?;
            let numbers: Vec<f32> = operands
                .iter()
                .filter_map(|operand| operand.as_float().ok())
                .collect();
            let resource =
                |kind: &str| self.resource(resources, kind, operands.first()?.as_name().ok()?);
            match (operator.as_str(), numbers.as_slice()) {
                ("q", _) => saved.push(state.clone()),
                ("Q", _) => state = saved.pop().unwrap_or(state),
                ("cm", &[a, b, c, d, e, f]) => {
                    state.matrix = compose([a, b, c, d, e, f], state.matrix)
                }
                ("g" | "rg" | "k" | "sc" | "scn", components) => {
                    let components: Vec<u8> =
                        components.iter().map(|part| (part * 255.0) as u8).collect();
                    state.shade = shade_of_components(&components);
                }
                ("Tf", _) => state.font = self.font(resource("Font"), allowance)?,
                ("Do", _) if depth < MAX_FORM_DEPTH => {
                    let form = resource("XObject").and_then(|object| object.as_stream().ok());
                    if let Some(form) = form.filter(|form| form.dict.has(b"BBox")) {
                        let own = form
                            .dict
                            .get_deref(b"Resources", self.document)
                            .and_then(Object::as_dict);
                        let resources: Vec<_> =
                            own.into_iter().chain(resources.iter().copied()).collect();
                        let matrix = form_matrix(&form.dict)
                            .map_or(state.matrix, |own| compose(own, state.matrix));
                        let state = State {
                            matrix,
                            ..state.clone()
                        };
                        self.follow(
                            &unpack(form, allowance)?,
                            &resources,
                            state,
                            allowance,
                            depth + 1,
                        )?;
                    }
                }
                ("BT", _) => self.line = 0.0,
                ("Tm", &[.., y]) => self.line = y,
                ("Td" | "TD", &[_, dy]) => self.line += dy,
                ("T*", _) => self.text.push('\n'),
                ("Tj" | "TJ", _) => self.show(&operands, &state),
                ("'" | "\"", _) => {
                    self.text.push('\n');
                    self.show(&operands, &state);
                }
                (operator, numbers) => self.draw(operator, numbers, &state),
            }
        }
        Ok(())
    }

    fn resource(
        &self,
        resources: &[&'a Dictionary],
        kind: &str,
        name: &[u8],
    ) -> Option<&'a Object> {
        resources.iter().find_map(|resources| {
            let of_kind = resources
                .get_deref(kind.as_bytes(), self.document)
                .ok()?
                .as_dict()
                .ok()?;
            of_kind.get_deref(name, self.document).ok()
        })
    }

    fn font(
        &mut self,
        font: Option<&'a Object>,
        allowance: &mut usize,
    ) -> Result<Option<Rc<Encoding<'a>>>, Unread> {
        let Some(font) = font.and_then(|font| font.as_dict().ok()) else {
            return Ok(None);
        };
        if let Some(known) = self.fonts.get(&std::ptr::from_ref(font)) {
            return Ok(known.clone());
        }
        spend(allowance, FONT_COST)?;
        let encoding = font
            .get_font_encoding_with_limit(self.document, MAX_FONT_TABLE_BYTES)
            .ok()
            .map(Rc::new);
        self.fonts.insert(font, encoding.clone());
        Ok(encoding)
    }

    fn show(&mut self, operands: &[Object], state: &State<'a>) {
        let Some(font) = &state.font else { return };
        let [_, line] = apply(state.matrix, [0.0, self.line]);
        if (line - std::mem::replace(&mut self.shown_line, line)).abs() > 1.0 {
            self.text.push('\n');
        }
        let pieces = operands
            .first()
            .and_then(|first| first.as_array().ok())
            .map_or(operands, Vec::as_slice);
        for piece in pieces {
            if let Ok(bytes) = piece.as_str() {
                self.text.extend(Document::decode_text(font, bytes));
            } else if piece.as_float().is_ok_and(|shift| shift < WORD_GAP)
                && !self.text.ends_with(' ')
            {
                self.text.push(' ');
            }
        }
    }

    /// Curves become straight lines, which is enough for rounded modules.
    fn draw(&mut self, operator: &str, numbers: &[f32], state: &State<'a>) {
        let place = |point| apply(state.matrix, point);
        match (operator, numbers) {
            ("m", &[x, y]) => self.outlines.push(vec![place([x, y])]),
            ("l" | "c" | "v" | "y", &[.., x, y]) => {
                self.outlines
                    .last_mut()
                    .into_iter()
                    .for_each(|outline| outline.push(place([x, y])));
            }
            ("re", &[x, y, width, height]) => {
                let corners = [
                    [x, y],
                    [x + width, y],
                    [x + width, y + height],
                    [x, y + height],
                ];
                self.outlines.push(corners.map(place).to_vec());
            }
            ("f" | "F" | "f*" | "B" | "B*" | "b" | "b*", _) => self.shapes.push(Shape {
                outlines: std::mem::take(&mut self.outlines),
                shade: state.shade,
                is_even_odd: operator.ends_with('*'),
            }),
            ("n" | "S" | "s", _) => self.outlines.clear(),
            _ => {}
        }
    }
}

fn form_matrix(form: &Dictionary) -> Option<Matrix> {
    let numbers = form.get(b"Matrix").ok()?.as_array().ok()?.iter().take(6);
    numbers
        .filter_map(|number| number.as_float().ok())
        .collect::<Vec<_>>()
        .try_into()
        .ok()
}

fn apply([a, b, c, d, e, f]: Matrix, [x, y]: Point) -> Point {
    [a * x + c * y + e, b * x + d * y + f]
}

/// `first`, then `second`.
fn compose(first: Matrix, second: Matrix) -> Matrix {
    let linear = [second[0], second[1], second[2], second[3], 0.0, 0.0];
    let ([a, b], [c, d]) = (
        apply(linear, [first[0], first[1]]),
        apply(linear, [first[2], first[3]]),
    );
    let [e, f] = apply(second, [first[4], first[5]]);
    [a, b, c, d, e, f]
}
