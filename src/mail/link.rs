//! A link as a browser would open it.

use url::Url;

use super::Domain;

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// The target, after unwrapping. Web links only: `http` or `https`.
    pub url: Url,
    /// The target's host; `None` for an IP address.
    pub domain: Option<Domain>,
    /// The visible text of the anchor, joined and folded; empty for an image or a bare URL.
    pub text: String,
    /// The host that `text` shows, if it reads as a URL or a domain name.
    pub shown: Option<Domain>,
    pub place: LinkPlace,
    /// The open redirector (not a security gateway) that hid the target.
    pub redirector: Option<Domain>,
}

/// Where in the message a link was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinkPlace {
    /// An anchor with text.
    Anchor,
    /// An anchor around an image, with no text.
    Image,
    /// Written out in the text.
    Text,
    /// Inside a quotation of earlier mail.
    Quoted,
    /// An anchor that the reader cannot see, or one only in the alternative that is not shown.
    Unseen,
    FormAction,
    QrCode,
    /// In a document, invitation or page that the message carries.
    Attachment,
}

/// A link that does something other than open a web page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OddLink {
    Script,
    Data,
    /// `file:`, or a Windows share.
    File,
    Unparsable,
}
