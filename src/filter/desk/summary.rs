//! Counts over a period. Each day has running totals by the hour, which say how far into the
//! day's keys they reach, so a crash cannot make them wrong.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::query::{Field, id_in};
use super::{Desk, Entrance, Label, Taken};
use crate::filter::Verdict;
use crate::store::{Day, Journal, Position, blocking};

const SECONDS_PER_HOUR: i64 = 3600;
const TOP: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Hour,
    /// In UTC.
    #[default]
    Day,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub phishing: u64,
    pub suspicious: u64,
    pub clean: u64,
    pub unchecked: u64,
}

/// Incoming mail in every hour that overlaps the period.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub total: Counts,
    /// By the start of each step that had mail.
    pub steps: BTreeMap<Timestamp, Counts>,
    pub actions: BTreeMap<Taken, Counts>,
    /// The ten most frequent in flagged mail, in lower case.
    pub brands: Vec<(String, u64)>,
    /// The ten kinds of finding that most often spoke against flagged mail.
    pub reasons: Vec<(String, u64)>,
    /// The verdicts of the messages that people have labelled phishing.
    pub confirmed: Counts,
    /// And of those that they have labelled legitimate.
    pub cleared: Counts,
}

#[derive(Default, Serialize, Deserialize)]
struct Totals {
    counted_to: Position,
    /// By hours since 1970.
    hours: BTreeMap<i64, Hour>,
}

#[derive(Default, Serialize, Deserialize)]
struct Hour {
    actions: BTreeMap<Taken, Counts>,
    brands: BTreeMap<String, u64>,
    reasons: BTreeMap<String, u64>,
}

impl Counts {
    pub fn all(&self) -> u64 {
        self.phishing + self.suspicious + self.clean + self.unchecked
    }

    fn count(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::Phishing => &mut self.phishing,
            Verdict::Suspicious => &mut self.suspicious,
            Verdict::Clean => &mut self.clean,
            Verdict::Unchecked => &mut self.unchecked,
        } += 1;
    }

    fn add(&mut self, other: &Self) {
        self.phishing += other.phishing;
        self.suspicious += other.suspicious;
        self.clean += other.clean;
        self.unchecked += other.unchecked;
    }
}

impl Totals {
    /// Also says whether they have grown since they were saved.
    fn of(journal: &dyn Journal, day: Day) -> anyhow::Result<(Self, bool)> {
        // Totals that cannot be read are counted again.
        let saved = journal.totals(day).ok().flatten().unwrap_or_default();
        let mut totals: Self = serde_json::from_slice(&saved).unwrap_or_default();
        let before = totals.counted_to;
        journal.forwards(before.max(day.start())..day.end(), &mut |line| {
            totals.count(line.key);
            totals.counted_to = line.span.end;
            ControlFlow::Continue(())
        })?;
        let has_grown = totals.counted_to != before;
        Ok((totals, has_grown))
    }

    fn count(&mut self, key: &[u8]) -> Option<()> {
        let first = |field: Field| field.values(key).next();
        let incoming: [&str; 2] = [Entrance::Milter.into(), Entrance::Imap.into()];
        first(Field::Entrance).filter(|entrance| incoming.contains(entrance))?;
        let verdict: Verdict = first(Field::Verdict)?.parse().ok()?;
        let action = first(Field::Action)?.parse().ok()?;
        let hour = self.hours.entry(hour_of(id_in(key)?.time())).or_default();
        hour.actions.entry(action).or_default().count(verdict);
        for (field, counts) in [
            (Field::Brand, &mut hour.brands),
            (Field::Reason, &mut hour.reasons),
        ] {
            for name in field.values(key) {
                *counts.entry(name.to_owned()).or_default() += 1;
            }
        }
        Some(())
    }
}

fn hour_of(time: Timestamp) -> i64 {
    time.as_second() / SECONDS_PER_HOUR
}

/// Brings the totals of the days from `first` on up to date.
pub(super) fn save_totals(journal: &dyn Journal, first: Day) -> anyhow::Result<()> {
    for day in journal.days()?.into_iter().filter(|&day| day >= first) {
        if let (totals, true) = Totals::of(journal, day)? {
            journal.set_totals(day, serde_json::to_vec(&totals)?)?;
        }
    }
    Ok(())
}

impl Desk {
    pub async fn summary(
        &self,
        since: Timestamp,
        until: Timestamp,
        step: Step,
    ) -> anyhow::Result<Summary> {
        let log = self.log.clone();
        let mut summary = blocking(move || {
            log.write();
            add_up(&*log.journal, since, until, step)
        })
        .await?;
        for (id, verdict, label) in self.labels().await?.of_logged_mail() {
            if overlaps(hour_of(id.time()), since, until) {
                match label {
                    Label::Phishing => summary.confirmed.count(verdict),
                    Label::Legitimate => summary.cleared.count(verdict),
                }
            }
        }
        Ok(summary)
    }
}

fn overlaps(hour: i64, since: Timestamp, until: Timestamp) -> bool {
    hour >= hour_of(since)
        && Timestamp::from_second(hour * SECONDS_PER_HOUR).is_ok_and(|it| it < until)
}

fn add_up(
    journal: &dyn Journal,
    since: Timestamp,
    until: Timestamp,
    step: Step,
) -> anyhow::Result<Summary> {
    let hours_per_step = if step == Step::Day { 24 } else { 1 };
    let places = super::log::places(Some(since), Some(until));
    let (mut summary, mut brands, mut reasons) =
        (Summary::default(), BTreeMap::new(), BTreeMap::new());
    for day in journal.days()? {
        if !places.contains(&day.start()) {
            continue;
        }
        let hours = Totals::of(journal, day)?.0.hours.into_iter();
        for (at, hour) in hours.filter(|(at, _)| overlaps(*at, since, until)) {
            let start = Timestamp::from_second((at - at % hours_per_step) * SECONDS_PER_HOUR)?;
            for (action, counts) in hour.actions {
                summary.total.add(&counts);
                summary.steps.entry(start).or_default().add(&counts);
                summary.actions.entry(action).or_default().add(&counts);
            }
            for (sums, counts) in [(&mut brands, hour.brands), (&mut reasons, hour.reasons)] {
                for (name, count) in counts {
                    *sums.entry(name).or_default() += count;
                }
            }
        }
    }
    (summary.brands, summary.reasons) = (top(brands), top(reasons));
    Ok(summary)
}

fn top(counts: BTreeMap<String, u64>) -> Vec<(String, u64)> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.truncate(TOP);
    counts
}
