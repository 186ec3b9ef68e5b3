//! Every integration test, in one binary because linking is slow.

mod support;

mod authentication;
mod blacklist;
mod commands;
mod detection;
mod digests;
mod feedback;
mod history;
mod http;
mod http_access;
mod http_review;
mod list_commands;
mod list_matching;
mod log;
mod log_commands;
mod mail_attachments;
mod mail_limits;
mod mail_links;
mod mail_structure;
mod mail_text;
mod milter_actions;
mod milter_faults;
mod milter_protocol;
mod postfix;
mod quarantine;
mod quarantine_faults;
mod reports;
mod review_page;
mod settings;
mod setup;
mod transformer;
mod url_model;
