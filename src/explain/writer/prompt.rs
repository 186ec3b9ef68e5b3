//! What the model is asked. A prompt is made of these types alone, so no word of a message can be in it.

use std::fmt;

use serde::Deserialize;

use crate::signals::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prompt {
    /// What is wrong.
    Explain(Point, Option<Point>),
    /// What to do.
    Advise(Alarm, Confidence, Risk),
}

/// One thing that a sentence states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Point {
    Finding(Kind),
    /// The finding `phishing_wording`, when one of the words behind it is a cue.
    Cue(Cue),
}

macro_rules! words {
    ($($(#[$about:meta])* $name:ident { $($word:ident),* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(Deserialize, strum::Display, strum::EnumIter)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase")]
        pub enum $name { $($word),* }
    )*};
}

words! {
    /// The verdicts that flag a message.
    Alarm { Phishing, Suspicious }
    Confidence { High, Moderate }
    /// How the reader could come to harm.
    Risk { Password, Payment, Link, Code, File, Call, Other }
    /// A kind of pressure.
    Cue { Urgency, Threat, Credentials, Payment, Reward }
}

impl Point {
    pub fn kind(self) -> Kind {
        match self {
            Self::Finding(kind) => kind,
            Self::Cue(_) => Kind::PhishingWording,
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Finding(kind) => out.write_str(&<&str>::from(kind).replace('_', " ")),
            Self::Cue(cue) => write!(out, "{cue} words"),
        }
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Explain(first, None) => write!(out, "Explain {first} only"),
            Self::Explain(first, Some(second)) => write!(out, "Explain {first} and {second}"),
            Self::Advise(alarm, confidence, risk) => {
                write!(out, "Advise {alarm} {confidence} confidence {risk}")
            }
        }
    }
}
