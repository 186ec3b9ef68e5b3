//! Bytes to [`Message`]: what the recipient would see. No I/O.

mod address;
mod attachment;
mod banner;
mod banner_text;
mod bare_links;
mod body;
mod carried;
mod encoding;
mod fold;
mod forwarded;
mod headers;
mod html;
mod limits;
mod link;
mod link_list;
mod mailboxes;
mod message;
mod mime;
mod outlook;
mod raw;
mod read;
mod tables;
mod unwrap;

pub use address::*;
pub use attachment::*;
pub use banner::BODY_FIELDS;
pub use banner_text::Notice;
pub use carried::Uninspected;
pub use fold::fold;
pub use forwarded::{Unreadable, as_mail, attached_originals};
pub use limits::{Limit, MAX_MESSAGE_BYTES, STACK_BYTES};
pub use link::{Link, LinkPlace, OddLink};
pub use message::*;
pub use raw::{header_count, header_value, split_header};
