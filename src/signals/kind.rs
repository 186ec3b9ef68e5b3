//! Every kind of finding: its family, its role, an analyst's weights for it, and its sentence.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Wording,
    Authentication,
    Sender,
    Impersonation,
    History,
    Links,
    Attachments,
    Requests,
    Evasion,
    Lists,
}

/// What a finding can do to the verdict, beyond adding its weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Weighs, but can take a message no further than `suspicious`.
    Hint,
    /// About who sent it, where it leads or what it carries: `phishing` needs one.
    Deception,
    /// A deception that no credit offsets.
    Impersonation,
    /// Speaks for the message.
    Credit,
    /// Makes the message `suspicious` at least.
    Warns,
    /// Makes the message `phishing`.
    Convicts,
    /// Makes the message `clean`.
    Acquits,
}

/// A finding's log-odds: `alone` always, plus `with_lure` times the probability of a lure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weight {
    pub alone: f32,
    pub with_lure: f32,
}

macro_rules! kinds {
    ($($family:ident { $($kind:ident $role:ident $alone:literal, $with_lure:literal $sentence:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::EnumIter, strum::EnumString)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Kind { $($($kind,)*)* }

        impl Kind {
            pub fn family(self) -> Family {
                match self { $($(Self::$kind => Family::$family,)*)* }
            }

            pub fn role(self) -> Role {
                match self { $($(Self::$kind => Role::$role,)*)* }
            }

            /// Where training starts, and the weight of a kind that a trained model has not met.
            pub fn prior(self) -> Weight {
                match self { $($(Self::$kind => Weight { alone: $alone, with_lure: $with_lure },)*)* }
            }

            /// What was found, as words that follow "This message".
            pub fn sentence(self) -> &'static str {
                match self { $($(Self::$kind => $sentence,)*)* }
            }
        }
    };
}

kinds! {
    Wording {
        PhishingWording Hint 1.0, 0.0 "is worded like phishing";
    }

    Evasion {
        LimitExceeded Warns 1.0, 1.0 "exceeds the {limit} limit and could not be read in full";
    }

    Attachments {
        ExecutableAttachment Deception 3.0, 2.0 "carries a program, {file}";
        PackedExecutable Deception 3.0, 2.0 "carries a program, {file}, packed inside another file";
        DisguisedAttachment Deception 3.0, 2.0 "carries {file}, which is not the kind of file that its name suggests";
        MacroDocument Deception 1.0, 2.0 "carries a document with macros, {file}";
        RemoteContentDocument Deception 2.0, 2.0 "carries a document, {file}, that loads content from the internet when opened";
        HtmlAttachment Hint 0.5, 1.5 "carries a web page, {file}";
        AttachedPasswordForm Deception 3.5, 2.0 "carries a page that asks for a password, {file}";
        RedirectingAttachment Deception 3.5, 2.0 "carries {file}, which sends whoever opens it to a website";
        ObfuscatedAttachment Deception 3.0, 2.0 "carries {file}, whose script hides what it does";
        SmuggledFile Deception 4.0, 2.0 "carries a page, {file}, that unpacks a hidden download";
        ScriptedSvg Deception 3.0, 2.0 "carries a picture that runs a script, {file}";
        LockedArchiveWithPassword Deception 2.5, 2.0 "carries {file}, which scanners cannot open, and gives its password";
        UnopenedAttachment Hint 0.2, 0.8 "carries {file}, which could not be opened for inspection";
        PartlyInspectedAttachment Hint 0.0, 0.3 "carries {file}, which is too large to inspect in full";
    }

    History {
        FirstContact Hint 0.0, 0.5 "is the first from {sender}";
    }

    Lists {
        BlacklistedLink Convicts 8.0, 0.0 "links to {target}, which is on the blacklist";
    }
}
