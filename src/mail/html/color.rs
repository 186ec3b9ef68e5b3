//! CSS colours, as far as needed to tell whether text stands out from its background.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Rgb([u8; 3]),
    Transparent,
    Picture,
    /// A gradient, or a notation not read here. Text on it, or in it, counts as visible.
    Unknown,
}

impl Color {
    pub const WHITE: Self = Self::Rgb([255; 3]);
    pub const BLACK: Self = Self::Rgb([0; 3]);

    /// `value` is in lower case.
    pub fn parse(value: &str) -> Self {
        match value {
            "white" => Self::WHITE,
            "black" => Self::BLACK,
            "snow" | "ivory" | "ghostwhite" | "whitesmoke" | "floralwhite" => Self::Rgb([250; 3]),
            "transparent" | "none" => Self::Transparent,
            _ if value.contains("url(") => Self::Picture,
            _ => function(value)
                .or_else(|| hex(value))
                .unwrap_or(Self::Unknown),
        }
    }

    pub fn shade(self) -> Option<u8> {
        match self {
            Self::Rgb(rgb) => Some(shade(rgb)),
            _ => None,
        }
    }

    pub fn vanishes_on(self, background: Self) -> bool {
        match (self, background) {
            (Self::Transparent, _) => true,
            (Self::Rgb(text), Self::Rgb(ground)) => text
                .iter()
                .zip(ground)
                .all(|(text, ground)| text.abs_diff(ground) < 16),
            _ => false,
        }
    }
}

fn hex(value: &str) -> Option<Color> {
    let digits = value.strip_prefix('#').unwrap_or(value);
    let [_, high, middle, low] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    match digits.len() {
        3 => Some(Color::Rgb(
            [middle, low >> 4, low & 15].map(|digit| digit * 17),
        )),
        6 => Some(Color::Rgb([high, middle, low])),
        _ => None,
    }
}

fn function(value: &str) -> Option<Color> {
    let arguments = value
        .strip_prefix("rgb")?
        .split_once('(')?
        .1
        .strip_suffix(')')?;
    let mut numbers = arguments
        .split([',', ' ', '/'])
        .filter(|number| !number.is_empty());
    let mut channel = || numbers.next()?.parse().ok();
    let rgb = [channel()?, channel()?, channel()?];
    match numbers.next().map_or(Ok(1.0), str::parse::<f32>).ok()? {
        ..0.05 => Some(Color::Transparent),
        0.95.. => Some(Color::Rgb(rgb)),
        _ => None,
    }
}

pub fn shade(rgb: [u8; 3]) -> u8 {
    let [red, green, blue] = rgb.map(u16::from);
    ((77 * red + 150 * green + 29 * blue) >> 8) as u8
}
