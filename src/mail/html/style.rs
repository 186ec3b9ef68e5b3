//! The CSS properties that decide whether text can be seen.

use super::color::Color;

/// Text smaller than this many pixels cannot be read.
const LEGIBLE_PIXELS: f32 = 3.0;
const OFF_SCREEN_PIXELS: f32 = -500.0;

/// What a rule or a `style` attribute says; `None` where it is silent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    pub is_undisplayed: Option<bool>,
    pub is_invisible: Option<bool>,
    pub is_faded: Option<bool>,
    pub is_tiny: Option<bool>,
    pub is_flat: Option<bool>,
    pub is_clipped: Option<bool>,
    pub is_off_screen: Option<bool>,
    pub color: Option<Color>,
    pub background: Option<Color>,
}

/// A block of declarations, parted by `!important`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Declarations {
    pub normal: Style,
    pub important: Style,
}

impl Declarations {
    /// `css` is in lower case, without comments.
    pub fn parse(css: &str) -> Self {
        let mut parsed = Self::default();
        let mut start = 0;
        for end in memchr::memchr_iter(b';', css.as_bytes()).chain([css.len()]) {
            let declaration = &css[std::mem::replace(&mut start, end + 1)..end];
            let Some(colon) = memchr::memchr(b':', declaration.as_bytes()) else {
                continue;
            };
            let (name, value) = (
                declaration[..colon].trim_ascii(),
                declaration[colon + 1..].trim_ascii(),
            );
            match value
                .strip_suffix("important")
                .and_then(|value| value.trim_ascii().strip_suffix('!'))
            {
                Some(value) => parsed.important.set(name, value.trim_ascii()),
                None => parsed.normal.set(name, value),
            }
        }
        parsed
    }

    pub fn over(self, earlier: Self) -> Self {
        Self {
            normal: self.normal.over(earlier.normal),
            important: self.important.over(earlier.important),
        }
    }
}

impl Style {
    fn set(&mut self, name: &str, value: &str) {
        if value == "inherit" {
            return;
        }
        match name {
            "display" => self.is_undisplayed = Some(value == "none"),
            "visibility" => self.is_invisible = Some(matches!(value, "hidden" | "collapse")),
            "opacity" => {
                self.is_faded = Some(value.parse().is_ok_and(|opacity: f32| opacity < 0.05))
            }
            "font-size" => self.is_tiny = is_tiny(value),
            "font" => {
                let is_size = |word: &&str| {
                    *word == "0" || word.ends_with(['x', 't', 'm', '%']) && pixels(word).is_some()
                };
                self.is_tiny = value
                    .split([' ', '/'])
                    .find(is_size)
                    .map_or(Some(false), is_tiny);
            }
            "height" | "max-height" | "width" | "max-width" => {
                let is_flat = pixels(value).is_some_and(|size| size <= 1.0);
                self.is_flat = Some(is_flat || self.is_flat == Some(true));
            }
            "overflow" | "overflow-y" => self.is_clipped = Some(value == "hidden"),
            "left" | "top" | "text-indent" | "margin-left" | "margin-top"
                if value.starts_with('-')
                    && pixels(value).is_some_and(|shift| shift < OFF_SCREEN_PIXELS) =>
            {
                self.is_off_screen = Some(true);
            }
            "color" => self.color = Some(Color::parse(value)),
            "background-color"
                if matches!(self.background, Some(Color::Picture | Color::Unknown)) => {}
            "background" | "background-color" => self.background = Some(Color::parse(value)),
            "background-image" if value != "none" => self.background = Some(Color::parse(value)),
            _ => {}
        }
    }

    pub fn over(self, earlier: Self) -> Self {
        Self {
            is_undisplayed: self.is_undisplayed.or(earlier.is_undisplayed),
            is_invisible: self.is_invisible.or(earlier.is_invisible),
            is_faded: self.is_faded.or(earlier.is_faded),
            is_tiny: self.is_tiny.or(earlier.is_tiny),
            is_flat: self.is_flat.or(earlier.is_flat),
            is_clipped: self.is_clipped.or(earlier.is_clipped),
            is_off_screen: self.is_off_screen.or(earlier.is_off_screen),
            color: self.color.or(earlier.color),
            background: self.background.or(earlier.background),
        }
    }

    /// For a rule that may or may not apply: it can show text, but never hide it.
    pub fn revealing(self) -> Self {
        let shows = |hides: Option<bool>| hides.filter(|hides| !hides);
        Self {
            is_undisplayed: shows(self.is_undisplayed),
            is_invisible: shows(self.is_invisible),
            is_faded: shows(self.is_faded),
            is_tiny: shows(self.is_tiny),
            color: self.color.map(|_| Color::Unknown),
            background: self.background.map(|_| Color::Unknown),
            ..Self::default()
        }
    }
}

/// `None` for a size that follows the parent's.
fn is_tiny(size: &str) -> Option<bool> {
    let is_tiny = pixels(size).is_some_and(|size| size < LEGIBLE_PIXELS);
    let is_relative = size.ends_with('%') || size.ends_with("em") && !size.ends_with("rem");
    (is_tiny || !is_relative).then_some(is_tiny)
}

pub fn pixels(length: &str) -> Option<f32> {
    let number = length.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let unit = match &length[number.len()..] {
        "" | "px" => 1.0,
        "pt" => 4.0 / 3.0,
        "%" => 0.16,
        _ => 16.0,
    };
    Some(number.parse::<f32>().ok()? * unit)
}

/// In lower case and without comments.
pub fn normalise(css: &[u8]) -> String {
    let mut css = super::super::encoding::utf8(css).into_owned();
    css.make_ascii_lowercase();
    if !css.contains("/*") {
        return css;
    }
    let mut kept = String::new();
    let mut rest = css.as_str();
    while let Some((before, comment)) = rest.split_once("/*") {
        kept.push_str(before);
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    kept + rest
}

/// How an element looks, given its ancestors.
#[derive(Clone, Copy, Debug)]
pub struct Appearance {
    /// No descendant can undo this.
    is_removed: bool,
    is_invisible: bool,
    is_tiny: bool,
    color: Color,
    background: Color,
}

impl Appearance {
    pub const PAGE: Self = Self {
        is_removed: false,
        is_invisible: false,
        is_tiny: false,
        color: Color::BLACK,
        background: Color::WHITE,
    };

    pub fn styled(self, style: Style) -> Self {
        let removals = [style.is_undisplayed, style.is_faded, style.is_off_screen];
        let is_cut_away = style.is_flat == Some(true) && style.is_clipped == Some(true);
        Self {
            is_removed: self.is_removed || removals.contains(&Some(true)) || is_cut_away,
            is_invisible: style.is_invisible.unwrap_or(self.is_invisible),
            is_tiny: style.is_tiny.unwrap_or(self.is_tiny),
            color: style.color.unwrap_or(self.color),
            background: style
                .background
                .filter(|&color| color != Color::Transparent)
                .unwrap_or(self.background),
        }
    }

    /// The shades of the text and of its background.
    pub fn ink_and_paper(self) -> (u8, u8) {
        let paper = self.background.shade().unwrap_or(u8::MAX);
        let is_clear = self.color == Color::Transparent || self.is_invisible;
        (
            if is_clear {
                paper
            } else {
                self.color.shade().unwrap_or(0)
            },
            paper,
        )
    }

    pub fn shows_boxes(self) -> bool {
        !self.is_removed && !self.is_invisible
    }

    pub fn shows_text(self) -> bool {
        self.shows_boxes() && !self.is_tiny && !self.color.vanishes_on(self.background)
    }
}
