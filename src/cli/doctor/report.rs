//! Results, printed as they come, since a check may have to wait for a server.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::cli::output::{print_json, printable};

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Settings,
    Runtime,
    Models,
    Store,
    Daemon,
    Dns,
    Accounts,
    Relay,
    Postfix,
    Milter,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum State {
    Ok,
    Skipped,
    Warning,
    #[strum(to_string = "FAULT")]
    Fault,
}

#[derive(Serialize)]
struct Line {
    id: Topic,
    state: State,
    text: String,
    fix: Option<String>,
}

pub struct Report {
    is_json: bool,
    faults: usize,
}

impl Report {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, faults: 0 }
    }

    pub fn ok(&mut self, topic: Topic, text: impl Display) {
        self.add(topic, State::Ok, text, None);
    }

    pub fn skip(&mut self, topic: Topic, why: impl Display) {
        self.add(topic, State::Skipped, why, None);
    }

    /// It works, but probably not as was meant.
    pub fn warn(&mut self, topic: Topic, text: impl Display, fix: impl Display) {
        self.add(topic, State::Warning, text, Some(fix.to_string()));
    }

    pub fn fault(&mut self, topic: Topic, text: impl Display, fix: impl Display) {
        self.faults += 1;
        self.add(topic, State::Fault, text, Some(fix.to_string()));
    }

    fn add(&mut self, id: Topic, state: State, text: impl Display, fix: Option<String>) {
        let line = Line {
            id,
            state,
            text: format!("{text:#}"),
            fix,
        };
        // Even with nobody reading, the exit status must tell the truth.
        _ = match self.is_json {
            true => print_json(&mut io::stdout(), &line),
            false => line.print(&mut io::stdout()),
        };
    }

    pub fn close(self) -> anyhow::Result<()> {
        match self.faults {
            0 => Ok(()),
            1 => anyhow::bail!("found 1 fault"),
            faults => anyhow::bail!("found {faults} faults"),
        }
    }
}

impl Line {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let (state, id) = (self.state, self.id);
        writeln!(out, "{state:<8} {id:<9} {}", printable(&self.text))?;
        let mut fixes = self.fix.iter();
        fixes.try_for_each(|fix| writeln!(out, "{:18} fix: {}", "", printable(fix)))
    }
}
