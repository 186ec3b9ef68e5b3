//! The one function that judges a message: cheap stages first, costly ones where there is doubt.

use rustc_hash::FxHashSet;
use url::Url;

use super::{Context, ExplainedBy, Judgement, Scale, ScoredUrl, Scores, Verdict, WeighedFinding};
use crate::explain::{self, Tone};
use crate::mail::{Link, Message};
use crate::models::{
    Evidence, Fusion, ModelText, NgramModel, Runtime, RuntimeError, UrlModel, sigmoid,
};
use crate::settings::Settings;
use crate::signals::{self, Case, CaseLink, Finding, Kind, Knowledge, Owner, Service, Slot};

/// The URL model reads one link on each of this many hosts for a verdict.
const HOSTS_READ: usize = 12;
/// And this many links for a report that lists them all.
const LINKS_REPORTED: usize = 500;
/// A digest can hold hundreds of messages; past this many, a reader opens few.
const ATTACHED_JUDGED: usize = 50;

/// Judges messages. It blocks, does no I/O and changes no state.
pub struct Filter {
    pub knowledge: Knowledge,
    pub scale: Scale,
    ngram: NgramModel,
    urls: Option<UrlModel>,
    /// Why the neural models are not running, if they are not.
    pub missing: Option<RuntimeError>,
}

/// Everything that was found out about a message, before it is weighed.
pub struct Examination {
    pub evidence: Evidence,
    pub scores: Scores,
    urls: Vec<ScoredUrl>,
}

impl Filter {
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let (runtime, missing) = match Runtime::load(settings) {
            Ok(runtime) => (Some(runtime), None),
            Err(missing @ RuntimeError::Missing { .. }) => (None, Some(missing)),
            Err(error) => return Err(error.into()),
        };
        Ok(Self {
            knowledge: Knowledge::load(settings)?,
            scale: Scale::new(Fusion::load(&settings.models)?, settings.sensitivity),
            ngram: NgramModel::load(&settings.models)?,
            urls: runtime
                .as_ref()
                .map(|runtime| UrlModel::load(runtime, settings))
                .transpose()?,
            missing,
        })
    }

    /// How many threads should judge at once.
    pub fn parallelism(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn judge(&self, message: &mut Message, context: &Context) -> Judgement {
        match self.examine(message, context) {
            Ok(examination) => self.conclude("message", examination),
            Err(fault) => Judgement::unchecked(format_args!("{fault:#}")),
        }
    }

    pub fn examine(&self, message: &mut Message, context: &Context) -> anyhow::Result<Examination> {
        let mut known = context.remembered.clone();
        known.extend(self.attached_phishing(message, context)?);
        let mut examination = self.first_reading(message, context, &known)?;
        if message.has_uninspected()
            && self.scale.weigh(&examination.evidence).0 != Verdict::Phishing
        {
            message.inspect();
            examination = self.first_reading(message, context, &known)?;
        }
        Ok(examination)
    }

    fn first_reading(
        &self,
        message: &Message,
        context: &Context,
        known: &[Finding],
    ) -> anyhow::Result<Examination> {
        let mut case = Case::new(
            message,
            &context.authentication,
            &context.recipients,
            &self.knowledge,
        );
        self.read_links(&mut case)?;
        let (reading, _) = self.ngram.read(&ModelText::of(message));
        let mut findings = signals::find(&case);
        findings.extend_from_slice(known);
        let text = Some(sigmoid(reading.phishing));
        Ok(Examination {
            evidence: Evidence::new(findings, &reading),
            scores: Scores {
                text,
                ngram: text,
                transformer: None,
                url: worst_link(&case),
            },
            urls: scored_urls(&case),
        })
    }

    /// An attached message is judged by itself; nothing that it records about itself is believed.
    fn attached_phishing(
        &self,
        message: &mut Message,
        context: &Context,
    ) -> anyhow::Result<Option<Finding>> {
        let inner = Context {
            recipients: context.recipients.clone(),
            ..Context::default()
        };
        for attached in message.attached.iter_mut().take(ATTACHED_JUDGED) {
            if let Some(limit) = attached.exceeded.first() {
                return Ok(Some(
                    Finding::new(Kind::LimitExceeded).with(Slot::Limit, limit),
                ));
            }
            let has_content = !(attached.text.is_empty()
                && attached.links.is_empty()
                && attached.attachments.is_empty()
                && attached.attached.is_empty());
            if has_content
                && self
                    .scale
                    .weigh(&self.examine(attached, &inner)?.evidence)
                    .0
                    == Verdict::Phishing
            {
                return Ok(Some(Finding::new(Kind::AttachedPhishing)));
            }
        }
        Ok(None)
    }

    /// Runs the URL model, in one batch, on the links and the sender whose risk could matter.
    fn read_links(&self, case: &mut Case) -> anyhow::Result<()> {
        let Some(model) = &self.urls else {
            return Ok(());
        };
        let is_doubted = !case.is_verified_brand();
        let is_senders = |link: &CaseLink| is_doubted && link.owner == Owner::Sender;
        let mut hosts = FxHashSet::default();
        let offered = case
            .links
            .iter()
            .enumerate()
            .filter(|(_, link)| link.is_offered());
        let unknown = offered.clone().filter(|(_, link)| {
            link.is_unknown() && link.owner != Owner::Service(Service::Shortener)
        });
        let chosen: Vec<usize> = (unknown
            .chain(offered.filter(|(_, link)| is_senders(link)).take(1)))
        .filter(|(_, link)| hosts.insert(link.link.url.host_str()))
        .map(|(index, _)| index)
        .take(HOSTS_READ)
        .collect();
        let sender = case
            .sender
            .filter(|domain| is_doubted && !self.knowledge.services.is_shared(domain));
        let sender =
            sender.and_then(|domain| Url::parse(&format!("https://{}/", domain.site())).ok());
        let urls: Vec<&Url> = chosen
            .iter()
            .map(|&index| &case.links[index].link.url)
            .chain(&sender)
            .collect();
        let mut risks = model.score(&urls)?.into_iter();
        for index in chosen {
            case.links[index].risk = risks.next();
        }
        case.sender_risk = risks.next();
        Ok(())
    }

    /// Judges a link with no message around it.
    pub fn judge_url(&self, link: &Link, remembered: &[Finding]) -> Judgement {
        let Some(model) = &self.urls else {
            return Judgement::unchecked(
                self.missing
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            );
        };
        let risk = match model.score(&[&link.url]) {
            Ok(risks) => risks[0],
            Err(fault) => return Judgement::unchecked(format_args!("{fault:#}")),
        };
        let (message, context) = (
            Message {
                links: vec![link.clone()],
                ..Message::default()
            },
            Context::default(),
        );
        let mut case = Case::new(&message, &context.authentication, &[], &self.knowledge);
        case.links[0].risk = Some(risk);
        let mut findings = signals::find_in_link(&case);
        findings.extend_from_slice(remembered);
        let scores = Scores {
            url: worst_link(&case),
            ..Scores::default()
        };
        let evidence = Evidence {
            findings,
            lure: 0.0,
        };
        self.conclude(
            "link",
            Examination {
                evidence,
                scores,
                urls: scored_urls(&case),
            },
        )
    }

    /// Fills in the scores of the links that the verdict did not need.
    pub fn score_all_links(&self, judgement: &mut Judgement) -> anyhow::Result<()> {
        let Some(model) = &self.urls else {
            return Ok(());
        };
        let mut unread: Vec<_> = judgement
            .urls
            .iter_mut()
            .filter(|link| link.score.is_none())
            .take(LINKS_REPORTED)
            .collect();
        let risks = model.score(&unread.iter().map(|link| &link.url).collect::<Vec<_>>())?;
        for (link, risk) in unread.iter_mut().zip(risks) {
            link.score = Some(sigmoid(risk));
        }
        Ok(())
    }

    pub fn conclude(
        &self,
        subject: &str,
        Examination {
            evidence,
            scores,
            urls,
        }: Examination,
    ) -> Judgement {
        let (verdict, log_odds) = self.scale.weigh(&evidence);
        let weighed = evidence.findings.into_iter().map(|finding| WeighedFinding {
            kind: finding.kind,
            detail: explain::detail(&finding),
            weight: self.scale.fusion.share(&finding, evidence.lure),
            finding,
        });
        let mut findings: Vec<_> = weighed.collect();
        findings.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let tone = match verdict {
            Verdict::Phishing => Tone::Warning,
            Verdict::Suspicious => Tone::Caution,
            Verdict::Clean | Verdict::Unchecked => Tone::Reassurance,
        };
        let reasons: Vec<_> = findings
            .iter()
            .map(|weighed| (&weighed.finding, weighed.weight))
            .collect();
        let explanation = explain::sentence(subject, tone, &reasons);
        Judgement {
            verdict,
            score: sigmoid(log_odds),
            explanation,
            explained_by: ExplainedBy::Template,
            findings,
            urls,
            scores,
        }
    }
}

fn worst_link(case: &Case) -> Option<f32> {
    case.links
        .iter()
        .filter_map(|link| link.risk)
        .max_by(f32::total_cmp)
        .map(sigmoid)
}

fn scored_urls(case: &Case) -> Vec<ScoredUrl> {
    let mut seen = FxHashSet::default();
    let distinct = case
        .links
        .iter()
        .filter(|link| seen.insert(link.link.url.as_str()));
    distinct
        .map(|link| ScoredUrl {
            url: link.link.url.clone(),
            score: link.risk.map(sigmoid),
        })
        .collect()
}
