//! The one function that judges a message: cheap stages first, costly ones where there is doubt.

use std::ops::Range;

use rustc_hash::FxHashSet;
use url::Url;

use super::{Context, ExplainedBy, Judgement, Scale, ScoredUrl, Scores, Verdict, WeighedFinding};
use crate::explain::{self, Tone};
use crate::mail::{Link, Message};
use crate::models::{
    Evidence, Fusion, ModelText, NgramModel, Reading, Runtime, RuntimeError, Transformer,
    TransformerError, UrlModel, sigmoid,
};
use crate::settings::{Reads, Settings};
use crate::signals::{self, Case, CaseLink, Finding, Kind, Knowledge, Owner, Role, Service};

/// The URL model reads one link on each of this many hosts for a verdict.
const HOSTS_READ: usize = 12;
/// The log-odds that a host is forgiven when it is judged without its path.
const HOST_ALONE_DOUBT: f32 = 1.5;
/// It reads this many links for a report that lists them all.
const LINKS_REPORTED: usize = 500;
/// A digest can hold hundreds of messages; past this many, a reader opens few.
const ATTACHED_JUDGED: usize = 50;
/// How far the transformer seldom moves the log-odds of phishing, and the chance of a request.
/// A message whose verdict holds over that range is not in doubt.
const WORDING_DOUBT: f32 = 2.0;
const ASKING_DOUBT: f32 = 0.35;

/// Judges messages. It blocks, does no I/O and changes no state.
pub struct Filter {
    pub knowledge: Knowledge,
    pub scale: Scale,
    pub ngram: NgramModel,
    urls: Option<UrlModel>,
    transformer: Option<Transformer>,
    /// Why the neural models are not running, if they are not.
    pub missing: Option<RuntimeError>,
}

/// Everything that was found out about a message, before it is weighed.
pub struct Examination {
    pub evidence: Evidence,
    pub scores: Scores,
    urls: Vec<ScoredUrl>,
}

/// What the cheap stages found. `findings` leaves out the wording, which may yet be read again.
struct Draft {
    findings: Vec<Finding>,
    text: ModelText,
    worst_passage: Range<usize>,
    reading: Reading,
    scores: Scores,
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
            transformer: runtime
                .filter(|_| settings.transformer.reads != Some(Reads::None))
                .map(|runtime| Transformer::load(&runtime, settings))
                .transpose()?,
            missing,
        })
    }

    /// How many threads should judge at once.
    pub fn parallelism(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.transformer
            .as_ref()
            .map_or(cores, |transformer| transformer.parallelism().max(cores))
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
        let mut draft = self.first_reading(message, context, &known)?;
        if message.has_uninspected() && self.could_inspection_matter(message, &draft) {
            message.inspect();
            draft = self.first_reading(message, context, &known)?;
        }
        self.second_reading(&mut draft)?;
        draft.scores.text = Some(sigmoid(draft.reading.phishing));
        Ok(Examination {
            evidence: Evidence::new(draft.findings, &draft.reading),
            scores: draft.scores,
            urls: draft.urls,
        })
    }

    fn verdict(&self, findings: &[Finding], reading: &Reading) -> Verdict {
        self.scale
            .weigh(&Evidence::new(findings.to_vec(), reading))
            .0
    }

    /// A document can hold a whole lure. A screenshot in a conversation can only hold a link, which
    /// needs words to make it one.
    fn could_inspection_matter(&self, message: &Message, draft: &Draft) -> bool {
        let verdict = self.verdict(&draft.findings, &draft.reading);
        let is_conversation = draft
            .findings
            .iter()
            .any(|finding| finding.kind == Kind::Conversation);
        if !(verdict == Verdict::Clean && is_conversation && message.carries_only_pictures()) {
            return verdict != Verdict::Phishing;
        }
        let doubts = draft
            .findings
            .iter()
            .filter(|finding| finding.kind.role() != Role::Credit)
            .cloned();
        let worst_code = [
            Kind::QrCodeLink,
            Kind::ForeignLink,
            Kind::RiskyLink,
            Kind::IpfsLink,
        ]
        .map(Finding::new);
        self.verdict(
            &doubts.chain(worst_code).collect::<Vec<_>>(),
            &draft.reading,
        ) != Verdict::Clean
    }

    fn first_reading(
        &self,
        message: &Message,
        context: &Context,
        known: &[Finding],
    ) -> anyhow::Result<Draft> {
        let mut case = Case::new(
            message,
            &context.authentication,
            &context.recipients,
            &self.knowledge,
        );
        self.read_links(&mut case)?;
        let text = ModelText::of(message);
        let (reading, worst_passage) = self.ngram.read(&text);
        let mut findings = signals::find(&case);
        findings.extend_from_slice(known);
        let scores = Scores {
            ngram: Some(sigmoid(reading.phishing)),
            url: worst_link(&case),
            ..Scores::default()
        };
        Ok(Draft {
            findings,
            text,
            worst_passage,
            reading,
            scores,
            urls: scored_urls(&case),
        })
    }

    fn second_reading(&self, draft: &mut Draft) -> anyhow::Result<()> {
        let Some(transformer) = &self.transformer else {
            return Ok(());
        };
        let [if_kinder, if_harsher] = [-1.0, 1.0].map(|direction| {
            let disagreed = draft
                .reading
                .shifted(direction * WORDING_DOUBT, direction * ASKING_DOUBT);
            self.verdict(&draft.findings, &disagreed)
        });
        if transformer.reads() == Reads::Doubtful && if_kinder == if_harsher {
            return Ok(());
        }
        match transformer.read_text(&draft.text, draft.worst_passage.clone()) {
            Ok(second) => {
                draft.scores.transformer = Some(sigmoid(second.phishing));
                draft.reading = draft.reading.blended_with(&second);
            }
            Err(TransformerError::Overloaded) => {
                draft.findings.push(Finding::new(Kind::Overloaded))
            }
            Err(fault) => return Err(fault.into()),
        }
        Ok(())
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
        let is_doubted = !case.has_brands_address();
        let is_senders = |link: &CaseLink| is_doubted && link.owner == Owner::Sender;
        let mut hosts = FxHashSet::default();
        let offered = case
            .links
            .iter()
            .enumerate()
            .filter(|(_, link)| link.is_offered());
        // On a shortener, a form or a file service, every link looks the same.
        let unknown = offered.clone().filter(|(_, link)| {
            matches!(
                link.owner,
                Owner::Stranger | Owner::Service(Service::FreeHosting | Service::Ipfs)
            )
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
        let links = chosen.iter().map(|&index| &case.links[index].link.url);
        let homes: Vec<Url> = links.clone().map(home_page).collect();
        let urls: Vec<&Url> = links
            .zip(&homes)
            .flat_map(|(link, home)| [link, home])
            .chain(&sender)
            .collect();
        let risks = model.score(&urls)?;
        let (pairs, rest) = risks.as_chunks();
        for (index, [whole, home]) in chosen.into_iter().zip(pairs) {
            // A path that reads like an article's must not clear a host that looks like phishing.
            let is_host_theirs = matches!(case.links[index].owner, Owner::Stranger | Owner::Sender);
            case.links[index].risk = Some(if is_host_theirs {
                whole.max(home - HOST_ALONE_DOUBT)
            } else {
                *whole
            });
        }
        case.sender_risk = rest.first().copied();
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

fn home_page(link: &Url) -> Url {
    link.join("/").unwrap_or_else(|_| link.clone())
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
